// Estimates of the packets, over all workers, that the rules for dense tensors take. They come from the
// kernels' loops, and serve to choose each node's layout.
#pragma once

#include "backends/hexagon/rules.h"

namespace staffa::hexagon {

// For starting a command on every worker, and for the join after it.
constexpr double kCommandPackets = 450;

struct ConvOutline {
  Window window;
  int64_t outputs;
  int64_t groups;
  bool has_zero_points;  // Its weights do.
};

double dense_conv_packets(const ConvOutline& conv, const CodeWidths& widths);
double dense_conv_packets(const Graph& graph, const Node& node);
double dense_max_pool_packets(const Window& window, int64_t code_bytes);
double dense_move_packets(const Graph& graph, const Node& node);
// Strides are in bytes.
double copy_packets(const Shape& from_strides, const Shape& to_strides, const Shape& shape);

// For 128 codes of an element-wise operator, in any layout.
double elementwise_packets(const Graph& graph, const Node& node);
// For all of them, with the copies of operands that broadcast.
double dense_elementwise_packets(const Graph& graph, const Node& node);

}  // namespace staffa::hexagon
