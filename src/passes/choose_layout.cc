#include <algorithm>
#include <numeric>
#include <utility>

#include "base/strided.h"
#include "ops/movement.h"
#include "passes/passes.h"

namespace staffa {
namespace {

// The order that moves axis 1 to the end, and the one that moves it back.
Ints to_channels_last(size_t rank) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Ints to_channels_first(size_t rank) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

// A node that runs channels-last writes a twin of its output. The original is transposed back from the
// twin, and pruned if nothing needs it.
class LayoutChooser {
 public:
  explicit LayoutChooser(Graph& graph)
      : graph_(graph), twins_(graph.values.size(), kNoValue), made_channels_last_(graph.values.size()) {}

  void add(Node node) {
    if (!runs_channels_last(node)) return graph_.nodes.push_back(std::move(node));
    const ValueId original = node.outputs[0];
    const size_t rank = graph_.values[original].shape.size();
    const size_t count = data_inputs(node).size();
    for (size_t i = 0; i < count; ++i) node.inputs[i] = channels_last(node.inputs[i], rank, node.name);
    const LayoutRule rule = operator_of(node).layout;
    if (rule == LayoutRule::kChannelsLast) node.parameters.edit<WindowParameters>().channels_last = true;
    if (rule == LayoutRule::kAlongAxis) {
      int64_t& axis = node.parameters.edit<AxisParameters>().axis;
      axis = to_channels_first(rank)[normalize_axis(axis, rank)];
    }
    if (rule == LayoutRule::kRearranges)
      node.parameters = node.parameters.as<Rearrangement>().renumbered(to_channels_first(rank));
    node.outputs[0] = twins_[original] = add_twin(original, rank);
    made_channels_last_[original] = true;
    const std::string name = node.name;
    graph_.nodes.push_back(std::move(node));
    add_transpose(name, twins_[original], original, to_channels_first(rank));
  }

 private:
  bool runs_channels_last(Node& node) const {
    const LayoutRule rule = operator_of(node).layout;
    const size_t rank = graph_.output(node).shape.size();
    if (rule == LayoutRule::kChannelsLast) {
      if (rank <= 2) node.parameters.edit<WindowParameters>().channels_last = true;
      return !has_channels_last(node);
    }
    const auto* softmax = node.parameters.find<SoftmaxParameters>();
    if (rule == LayoutRule::kAsGiven || (softmax != nullptr && softmax->flattens)) return false;
    return std::ranges::any_of(data_inputs(node), [&](ValueId id) {
      return made_channels_last_[id] && graph_.values[id].shape.size() == rank;
    });
  }

  // A value like `id`, widened to `rank` as broadcasting would, with its channels last.
  ValueId add_twin(ValueId id, size_t rank) {
    const ValueId twin = add_widened(id, rank);
    Shape& shape = graph_.values[twin].shape;
    shape = permuted(shape, to_channels_last(rank));
    return twin;
  }

  ValueId add_widened(ValueId id, size_t rank) {
    const Value& source = graph_.values[id];
    Value value{.name = source.name, .type = source.real_type(), .shape = source.shape};
    if (source.encoding && source.encoding->per_tensor()) value.encoding = source.encoding;
    value.shape.insert(value.shape.begin(), rank - value.shape.size(), 1);
    return graph_.add_value(std::move(value));
  }

  ValueId channels_last(ValueId id, size_t rank, const std::string& reader) {
    if (element_count(graph_.values[id].shape) == 1 && graph_.values[id].shape.size() < rank) return id;
    const bool same_rank = graph_.values[id].shape.size() == rank;
    if (same_rank && twins_[id] != kNoValue) return twins_[id];
    const ValueId twin = add_twin(id, rank);
    if (same_rank) twins_[id] = twin;
    if (transpose_constant(id, graph_.values[twin])) return twin;
    ValueId source = id;
    if (!same_rank) {
      source = add_widened(id, rank);
      graph_.nodes.push_back({.name = reader, .op = Op::kReshape, .inputs = {id}, .outputs = {source}});
    }
    add_transpose(reader, source, twin, to_channels_last(rank));
    return twin;
  }

  bool transpose_constant(ValueId id, Value& twin) const {
    const Value& source = graph_.values[id];
    if (!source.constant || source.encoding != twin.encoding) return false;
    const size_t rank = twin.shape.size();
    const int64_t size = size_of(source.type);
    const Shape strides = broadcast_strides(source.shape, permuted(twin.shape, to_channels_first(rank)));
    std::vector<std::byte> bytes(source.bytes());
    StridedCopy(twin.shape, scaled(permuted(strides, to_channels_last(rank)), size),
                scaled(dense_strides(twin.shape), size), size)(source.constant->bytes().data(), bytes.data());
    twin.type = source.type;
    twin.constant = Tensor::from(source.type, twin.shape, std::move(bytes));
    return true;
  }

  void add_transpose(const std::string& name, ValueId from, ValueId to, const Ints& order) {
    graph_.nodes.push_back({.name = name,
                            .op = Op::kTranspose,
                            .inputs = {from},
                            .outputs = {to},
                            .parameters = TransposeParameters{order},
                            .is_conversion = true});
  }

  Graph& graph_;
  std::vector<ValueId> twins_;
  std::vector<bool> made_channels_last_;
};

}  // namespace

void choose_layout(Graph& graph) {
  LayoutChooser chooser(graph);
  for (Node& node : std::exchange(graph.nodes, {})) chooser.add(std::move(node));
  prune(graph);
}

}  // namespace staffa
