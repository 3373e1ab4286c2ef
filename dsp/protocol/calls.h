// The FastRPC methods of the skel. Each takes its request as the first input buffer and gives a Reply in
// the first output buffer, so that our statuses are never mistaken for the transport's.
#pragma once

#include "protocol/commands.h"

namespace staffa::dsp {

// Raise it with any change to this folder that an older skel would misread.
constexpr uint32_t kProtocolVersion = 1;

enum class Method : uint32_t {
  kOpen = 0,  // FastRPC itself sends these two.
  kClose = 1,
  kHello = 2,   // HelloRequest. Every release keeps this call as it is.
  kLoad = 3,    // LoadRequest and the commands.
  kRun = 4,     // RunRequest and the input region; the output region follows the Reply.
  kUnload = 5,  // UnloadRequest.
};

constexpr uint32_t pack_scalars(Method method, uint32_t inputs, uint32_t outputs) {
  return static_cast<uint32_t>(method) << 24 | inputs << 16 | outputs << 8;
}

enum class Status : uint32_t {
  kUnanswered,  // So that a reply that was never written is no success.
  kOk,
  kWrongVersion,
  kBadRequest,
  kBadCommand,
  kNoMemory,
  kNotMapped,
  kNoWorkers,
  kNoHvx,
};

// `value` is the skel's protocol version after kHello, the program's number after kLoad, and the index of
// the command with kBadCommand.
struct Reply {
  Status status;
  uint32_t value;
  uint32_t workers;
};

struct HelloRequest {
  uint32_t protocol_version;
};

struct LoadRequest {
  int32_t constants_fd;
  int32_t arena_fd;
  uint32_t region_bytes[kRegionCount];
};

// An inference runs every command. A profile runs a layer's at a time.
struct RunRequest {
  uint32_t program;
  uint32_t first_command;
  uint32_t command_count;
};

struct UnloadRequest {
  uint32_t program;
};

}  // namespace staffa::dsp
