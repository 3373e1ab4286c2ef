// MaxPool and AveragePool. MaxPoolIndices gives the second output of ONNX's MaxPool. FixedAveragePool works
// on codes.
#pragma once

#include "ops/fixed_point.h"
#include "ops/window.h"

namespace staffa {

Window pool_window(const Graph& graph, const Node& node);

enum class Divisor : uint8_t { kTapsInside, kTapsWithPadding, kOne };
Divisor divisor_of(const Node& node);

// What the sum of the window at (y, x) is divided by; at least 1.
int64_t average_divisor(const Window& window, Divisor divisor, int64_t y, int64_t x);

struct FixedPoolParameters : PoolParameters {
  std::vector<Rescale> rescale;  // For each output position. It holds the divisor too.
  int32_t drop = 0;              // The bits that each 16-bit term loses, so that a large window's sum fits.
};

struct FixedAveragePool {
  static FixedAveragePool of(const Graph& graph, const Node& node);

  Window window;
  int32_t input_zero_point;
  std::span<const Rescale> rescale;
  OutputCodes output;
  int32_t drop;
};

}  // namespace staffa
