// Reshape, Transpose, Reshape becomes one Rearrange when it takes an image to an image.
// That copy works in any layout, where a transpose in six dimensions would pin the
// source's.
#include <algorithm>

#include "graph/uses.h"
#include "ops/movement.h"
#include "passes/passes.h"

namespace staffa {
namespace {

// Cuts runs of positions, in order, at the ends of a shape's axes.
class AxisCutter {
 public:
  explicit AxisCutter(const Shape& shape) : shape_(shape), left_(shape[0]) {}

  // Takes the outer part of a run of `size` > 1 that lies in one axis. Gives 0 when the two do not divide.
  int64_t take(int64_t size) {
    while (left_ == 1) left_ = shape_[++axis_];
    const int64_t part = std::min(size, left_);
    if (std::max(size, left_) % part != 0) return 0;
    left_ /= part;
    return part;
  }
  // Of the part that was taken last.
  int64_t axis() const { return axis_; }
  int64_t step() const { return left_; }

 private:
  const Shape& shape_;
  int64_t axis_ = 0;
  int64_t left_;
};

// Empty for any other change of shape.
std::string name_of_shuffle(const Shape& input, const Shape& output) {
  if (input.size() != 4 || output.size() != 4 || input[0] != output[0] || element_count(input) == 0) {
    return "";
  }
  if (input == output) return "ChannelShuffle";
  if (output[2] > input[2] && output[3] > input[3]) return "DepthToSpace";
  return output[2] < input[2] && output[3] < input[3] ? "SpaceToDepth" : "";
}

std::optional<Rearrangement> as_one_copy(const Shape& input, const Shape& split, const Ints& order,
                                         const Shape& output) {
  std::vector<std::vector<Rearrangement::Factor>> parts(split.size());
  AxisCutter from(input);
  for (size_t d = 0; d < split.size(); ++d) {
    for (int64_t size = split[d]; size > 1; size /= parts[d].back().size) {
      const int64_t part = from.take(size);
      if (part == 0) return std::nullopt;
      parts[d].push_back({.size = part, .from_axis = from.axis(), .step = from.step()});
    }
  }
  Rearrangement copy{.starts = Ints(input.size())};
  AxisCutter to(output);
  for (const int64_t d : order) {
    for (Rearrangement::Factor factor : parts[d]) {
      if (to.take(factor.size) != factor.size) return std::nullopt;
      factor.to_axis = to.axis();
      copy.factors.push_back(factor);
    }
  }
  return copy.factors.size() <= kMaxRank ? std::optional(copy) : std::nullopt;
}

bool moves_only_channels(const Rearrangement& copy) {
  return std::ranges::all_of(
      copy.factors, [](const Rearrangement::Factor& factor) { return factor.from_axis == factor.to_axis; });
}

}  // namespace

void recognize_shuffles(Graph& graph) {
  const Uses uses(graph);
  const auto producer = [&](const Node* reader, Op op) -> const Node* {
    if (reader == nullptr || uses.producer(reader->inputs[0]) < 0) return nullptr;
    const Node& node = graph.nodes[uses.producer(reader->inputs[0])];
    return node.op == op && graph.output(node).encoding == graph.output(*reader).encoding ? &node : nullptr;
  };
  for (Node& node : graph.nodes) {
    const Node* transpose = node.op == Op::kReshape ? producer(&node, Op::kTranspose) : nullptr;
    const Node* split = producer(transpose, Op::kReshape);
    if (split == nullptr) continue;
    const Shape& input = graph.input(*split, 0).shape;
    const std::string name = name_of_shuffle(input, graph.output(node).shape);
    if (name.empty()) continue;
    if (const auto copy = as_one_copy(input, graph.output(*split).shape, transpose_order(graph, *transpose),
                                      graph.output(node).shape);
        copy && (input != graph.output(node).shape || moves_only_channels(*copy))) {
      node = {.name = node.name,
              .op = Op::kRearrange,
              .inputs = {split->inputs[0]},
              .outputs = node.outputs,
              .parameters = *copy,
              .source_op = name};
    }
  }
  prune(graph);
}

}  // namespace staffa
