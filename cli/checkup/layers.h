// The layers of `staffa doctor --thorough`. Between them they reach every kind of kernel on each runtime.
#pragma once

#include "checkup/trial.h"

namespace staffa::cli {

struct ImageSize {
  Trial::Sizes shape() const { return {1, channels, height, width}; }

  int64_t channels;
  int64_t height;
  int64_t width;
};

struct CheckedLayer {
  enum Where : uint8_t { kEverywhere, kNotInHalves, kInFloats, kInFloatsOnDsp, kAsEncoded, kOnGpu };

  std::string_view name;
  void (*build)(Trial& trial, const ImageSize& size);
  Where where = kEverywhere;
  // Of a float kernel that rounds its operands to fewer bits, as a share of the largest result.
  double rounding = 0;
};

std::vector<CheckedLayer> feedforward_layers();
std::vector<CheckedLayer> sequence_layers();

// Layers of a size that real networks have, and one with almost no work.
std::vector<std::pair<CheckedLayer, ImageSize>> timed_layers();

}  // namespace staffa::cli
