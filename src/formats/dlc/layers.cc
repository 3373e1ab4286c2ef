#include "formats/dlc/layers.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace staffa::dlc {

std::vector<Dimension> fixed_dimensions(const Shape& shape) {
  std::vector<Dimension> dimensions;
  dimensions.reserve(shape.size());
  for (const int64_t size : shape) dimensions.push_back({size});
  return dimensions;
}

void add_step(Encoding& encoding, float scale, double offset) {
  require(std::abs(offset) <= INT32_MAX && offset == std::floor(offset), "an encoding has the offset ",
          offset);
  encoding.scales.push_back(scale);
  encoding.zero_points.push_back(static_cast<int32_t>(-offset));
}

ValueId convolve_pixels(NodeLowering& n, ValueId weights, ValueId bias, Attributes window) {
  window.set("channels_last", int64_t{1});
  window.set("rank", int64_t{4});
  return n.emit(Op::kConv, {n.input(0), n.transpose(weights, {3, 2, 0, 1}), bias}, window);
}

ValueId pool_pixels(NodeLowering& n, Op op, Attributes window) {
  window.set("channels_last", int64_t{1});
  return n.emit(op, {n.input(0)}, window);
}

ValueId resize_pixels(NodeLowering& n, const Shape& output, const std::string& mode,
                      const std::string& transform) {
  require(output.size() == 4, "its output has shape ", output);
  return n.as_onnx("Resize", {n.input(0), kNoValue, kNoValue, n.ints({output[1], output[2]})},
                   {{"axes", Ints{1, 2}},
                    {"mode", mode},
                    {"nearest_mode", "floor"},
                    {"coordinate_transformation_mode", transform}});
}

ValueId reshape_as_stored(NodeLowering& n, ValueId x, const Shape& input, Shape output) {
  if (!input.empty() && output.size() > 1 && input[0] == output[0]) output[0] = 0;
  return n.regroup(x, output);
}

// An operator that wants channels last takes them to come first in the model, so its images are turned on the
// way in and out. Those transposes cancel with its own.
void add_user_layer(LayerModel& model, onnx::SourceNode node) {
  const udo::Definition* definition = model.options.user_operators.find(node.op_type);
  if (definition == nullptr) {
    return model.add_layer(node.name, node.op_type, node.inputs, node.outputs,
                           [package = node.domain](NodeLowering& n) -> Values {
                             n.refuse("it is an operator of the package ", quote(package),
                                      "; name that one's registration library with --udo");
                           });
  }
  const auto turn = [&](std::string& name, const std::vector<udo::Declaration>& declared, size_t index,
                        bool is_input) {
    Shape shape = model.shapes[name];
    const udo::Declaration own =
        declared.empty() ? udo::Declaration() : declared[std::min(index, declared.size() - 1)];
    if (!own.is_static && !std::ranges::is_sorted(udo::axis_order(own.layout, shape.size()))) {
      std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
      const std::string stored = std::exchange(name, concat(node.name, is_input ? "/in" : "/out", index));
      if (model.encodings.contains(stored)) model.encodings[name] = model.encodings[stored];
      model.add_layer(
          node.name, node.op_type, {is_input ? stored : name}, {is_input ? name : stored},
          [=](NodeLowering& n) {
            return Values{is_input ? n.move_axis(n.input(0), -1, 1) : n.move_axis(n.input(0), 1, -1)};
          });
    }
    model.source.graph.declared[name] = {.name = name, .dimensions = fixed_dimensions(shape)};
  };
  for (size_t i = 0; i < node.inputs.size(); ++i) turn(node.inputs[i], definition->inputs, i, true);
  for (size_t i = 0; i < node.outputs.size(); ++i) turn(node.outputs[i], definition->outputs, i, false);
  model.source.graph.nodes.push_back(std::move(node));
}

}  // namespace staffa::dlc
