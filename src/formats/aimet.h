// Reads AIMET's encodings files, from the unnumbered version to 2.1.0. docs/quantisation.md lists their
// fields.
#pragma once

#include <optional>

#include "base/tensor.h"

namespace staffa {

// real = scale * (code + offset), for codes from 0 to `highest`.
struct StatedEncoding {
  std::string name;
  bool is_float = false;
  int64_t highest = 0;
  Floats scales;
  std::vector<double> offsets;  // One, or one for each scale.
  // How the scales lie. Without `axis` they go by output channel, and then by block of input channels.
  std::optional<int64_t> axis;
  Shape grid;
  int64_t block_size = 0;
  Floats channel_scales;  // For LPBQ: `scales` are then whole multiples of these, by output channel.
};

std::vector<StatedEncoding> read_aimet_encodings(std::string_view json);

}  // namespace staffa
