#include "ops/curve.h"

namespace staffa {

Curve Curve::of(const Graph& graph, const Node& node) {
  return {lowered_number(node, "first"),         lowered_number(node, "last"),
          lowered_number(node, "stretch"),       lowered_table<Segment>(node, "segments"),
          lowered_number(node, "fraction_bits"), lowered_number(node, "slope"),
          lowered_number(node, "slope_bits"),    OutputCodes::of(graph, node)};
}

ScaleChannels ScaleChannels::of(const Graph& graph, const Node& node) {
  return {lowered_table<Factor>(node, "factors"), lowered_number(node, "least_shift"),
          OutputCodes::of(graph, node)};
}

}  // namespace staffa
