#include "formats/layer_model.h"

#include <algorithm>

#include "formats/onnx/import.h"
#include "formats/short_layers.h"
#include "graph/uses.h"

namespace staffa {
namespace {

void attach_encodings(Graph& graph, const std::map<std::string, Encoding>& encodings) {
  for (Value& value : graph.values) {
    const auto stated = encodings.find(value.name);
    if (stated != encodings.end() && !value.constant && value.type == Type::kFloat32)
      value.encoding = stated->second;
  }
  const Uses index(graph);

  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const ValueId id = node->inputs[0];
    const std::optional<Encoding>& output = graph.output(*node).encoding;
    if (!output || index.count(id) != 1 || index.producer(id) < 0) continue;
    Value& input = graph.values[id];
    const Operator& producer = operator_of(graph.nodes[index.producer(id)]);
    // The activation can then be fused, which saves a pass and a rounding.
    if (node->op == Op::kClip && node->limits && producer.takes_clamp) input.encoding.reset();
    // What a layer only rearranges at its end is already its result.
    if (input.name.empty() && operator_of(*node).only_selects && !producer.only_selects)
      input.encoding = output;
  }
}

}  // namespace

void LayerModel::add_layer(std::string name, std::string type, std::vector<std::string> inputs,
                           std::vector<std::string> outputs, std::function<Values(NodeLowering&)> rule) {
  source.graph.nodes.push_back({.name = std::move(name),
                                .op_type = std::move(type),
                                .inputs = std::move(inputs),
                                .outputs = std::move(outputs),
                                .rule = std::move(rule)});
}

void LayerModel::output_what_is_not_read() {
  std::set<std::string> read;
  for (const onnx::SourceNode& node : source.graph.nodes) read.insert(node.inputs.begin(), node.inputs.end());
  for (const onnx::SourceNode& node : source.graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (!node.inputs.empty() && !read.contains(name)) source.graph.outputs.push_back({.name = name});
    }
  }
}

ModelFile LayerModel::import() && {
  source.opset = onnx::kNewestOpset;
  source.manual = "docs/formats.md";
  ModelFile file = onnx::import_model(source, options.outputs, options.user_operators);
  attach_encodings(file.graph, encodings);
  state_short_rescale(file.graph, 0);
  file.stated_shapes = std::move(shapes);
  return file;
}

ValueId masked_slice(NodeLowering& n, ValueId x, Ints begin, Ints end, Ints steps, SliceMasks masks) {
  require(begin.size() <= kMaxRank && end.size() == begin.size() && steps.size() == begin.size(),
          "its starts ", begin, ", ends ", end, " and strides ", steps, " do not go together");
  Ints dropped;
  for (size_t axis = 0; axis < begin.size(); ++axis) {
    const auto is_in = [&](uint32_t mask) { return (mask >> axis & 1) != 0; };
    if (is_in(masks.begin)) begin[axis] = steps[axis] > 0 ? 0 : -1;
    if (is_in(masks.end)) end[axis] = steps[axis] > 0 ? INT64_MAX : INT64_MIN;
    if (!is_in(masks.shrink)) continue;
    end[axis] = begin[axis] == -1 ? INT64_MAX : begin[axis] + 1;
    steps[axis] = 1;
    dropped.push_back(static_cast<int64_t>(axis));
  }
  x = n.emit(Op::kSlice, {x, n.ints(begin), n.ints(end), kNoValue, n.ints(steps)});
  return dropped.empty() ? x : n.squeeze(x, dropped);
}

ValueId clip_to(NodeLowering& n, ValueId x, float low, float high) {
  if (n.type(x) != Type::kFloat32) n.refuse("it is supported on float32, not on ", n.type(x));
  return n.emit(Op::kClip, {x}, {{"min", low}, {"max", high}});
}

}  // namespace staffa
