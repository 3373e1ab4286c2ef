// The real skel under the emulator, with the regions that `sound_commands.h` needs.
#pragma once

#include <gtest/gtest.h>

#include "backends/hexagon/shared_buffer.h"
#include "support/sound_commands.h"

namespace staffa::testing {

class Skel : public ::testing::Test {
 protected:
  dsp::Reply load(const std::vector<Command>& commands, const dsp::MappedBuffer& its_arena) {
    dsp::LoadRequest request{mapped_constants.for_skel(), its_arena};
    for (const dsp::Ref start : {kArena, kInput, kOutput})
      request.region_bytes[dsp::index_of(start.region)] = kRegionBytes;
    request.region_bytes[dsp::index_of(Region::kConstants)] = kConstantBytes;
    request.region_bytes[dsp::index_of(Region::kFast)] = kFastBytes;
    request.region_bytes[dsp::index_of(Region::kTiles)] = tile_bytes;
    if (tile_bytes > 0) request.vtcm = kVtcm;
    return connection.call(dsp::Method::kLoad, {{&request, sizeof(request)},
                                                {commands.data(), commands.size() * sizeof(Command)}});
  }
  dsp::Reply load(const std::vector<Command>& commands) { return load(commands, mapped_arena.for_skel()); }
  dsp::Reply reply_to(const dsp::RunRequest& request, size_t output_bytes = kRegionBytes) {
    return connection.call(dsp::Method::kRun, {{&request, sizeof(request)}, input.argument()},
                           {{output.data(), output_bytes}});
  }
  dsp::Status run(const dsp::RunRequest& request, size_t output_bytes = kRegionBytes) {
    return reply_to(request, output_bytes).status;
  }
  dsp::Status unload(uint32_t program) {
    return connection.call(dsp::Method::kUnload, {{&program, sizeof(program)}}).status;
  }

  static constexpr dsp::VtcmRequest kVtcm{dsp::VtcmRequest::kSmallPage, dsp::VtcmRequest::kSmallPage};

  uint32_t tile_bytes = 0;  // With any, a program needs the matrix unit.
  hexagon::Connection connection;
  hexagon::SharedBuffer constants{connection.rpc(), kConstantBytes + dsp::kVectorBytes};
  hexagon::SharedBuffer arena{connection.rpc(), kRegionBytes + kFastBytes};
  hexagon::SharedBuffer input{connection.rpc(), kRegionBytes};
  hexagon::SharedBuffer output{connection.rpc(), kRegionBytes};
  hexagon::Mapping mapped_constants{connection, constants};
  hexagon::Mapping mapped_arena{connection, arena};
};

}  // namespace staffa::testing
