// MaxPool and AveragePool, with ONNX's attributes. Without "kernel_shape" they cover all positions.
// With "sum", AveragePool does not divide. MaxPoolIndices gives the second output of ONNX's MaxPool.
// FixedAveragePool has the table "rescale", which holds the divisor too: an entry for each output position.
#pragma once

#include "ops/fixed_point.h"
#include "ops/window.h"

namespace staffa {

Window pool_window(const Graph& graph, const Node& node);

enum class Divisor : uint8_t { kTapsInside, kTapsWithPadding, kOne };
Divisor divisor_of(const Node& node);

// What the sum of the window at (y, x) is divided by; at least 1.
int64_t average_divisor(const Window& window, Divisor divisor, int64_t y, int64_t x);

struct FixedAveragePool {
  static FixedAveragePool of(const Graph& graph, const Node& node);

  Window window;
  int32_t input_zero_point;
  std::span<const Rescale> rescale;
  OutputCodes output;
  int32_t drop;  // The bits that each 16-bit term loses, so that a large window's sum fits.
};

}  // namespace staffa
