#include "quantize/presets.h"

#include <cmath>
#include <utility>

#include "base/arithmetic.h"
#include "formats/aimet.h"
#include "ops/linear_quantization.h"
#include "ops/operator.h"
#include "quantize/uses.h"

namespace staffa {
namespace {

// The layers that have a constant as their weights.
struct WeightUse {
  std::vector<Node*> layers;
  size_t output_axis = 0;
  size_t input_axis = 1;
};

WeightUse find_weight_use(Graph& graph, ValueId id) {
  WeightUse use;
  const size_t rank = graph.values[id].shape.size();
  std::map<ValueId, bool> is_transposed = {{id, false}};
  for (Node& node : graph.nodes) {
    if ((node.op == Op::kIdentity || (node.op == Op::kTranspose && rank == 2)) &&
        is_transposed.contains(node.inputs[0])) {
      is_transposed[node.outputs[0]] = is_transposed[node.inputs[0]] != (node.op == Op::kTranspose);
    }
    const bool is_layer =
        node.op == Op::kConv || node.op == Op::kConvTranspose || (node.op == Op::kMatMul && rank == 2);
    if (!is_layer || rank < 2 || !node.has_input(1) || !is_transposed.contains(node.inputs[1])) continue;
    use.layers.push_back(&node);
    use.output_axis = (node.op != Op::kConv) != is_transposed[node.inputs[1]] ? 1 : 0;
    use.input_axis = 1 - use.output_axis;
  }
  return use;
}

// Finds the stated scale of each element of a constant.
class ScaleFinder {
 public:
  ScaleFinder(const StatedEncoding& stated, const Shape& shape, const WeightUse& use)
      : shape_(shape), strides_(shape.size()), spans_(shape.size(), 1) {
    int64_t count = 1;
    const auto vary_along = [&](size_t axis, int64_t span) {
      if (axis >= shape.size()) return;
      strides_[axis] = count;
      spans_[axis] = std::max<int64_t>(span, 1);
      count *= ceil_div(shape[axis], spans_[axis]);
    };
    if (stated.scales.size() == 1) return;
    const size_t axis = stated.axis && !shape.empty() ? normalize_axis(*stated.axis, shape.size()) : 0;
    if (!stated.axis) {
      if (stated.block_size > 0) vary_along(use.input_axis, stated.block_size);
      vary_along(use.output_axis, 1);
    } else if (stated.grid.size() != shape.size()) {
      vary_along(axis, stated.block_size);
    }
    for (size_t d = shape.size(); stated.grid.size() == shape.size() && d-- > 0;) {
      if (stated.grid[d] > 1) vary_along(d, d == axis ? stated.block_size : 1);
    }
    if (count != std::ssize(stated.scales)) {
      fail(Status::kInvalidArgument, "it has ", stated.scales.size(), " scales, where its shape, ", shape,
           ", needs ", count);
    }
  }

  int64_t operator()(int64_t element) const {
    int64_t index = 0;
    for (size_t d = shape_.size(); d-- > 0; element /= shape_[d])
      index += element % shape_[d] / spans_[d] * strides_[d];
    return index;
  }

  bool varies_only_along(size_t axis) const {
    return std::ranges::count(strides_, 0) + (strides_[axis] != 0 ? 1 : 0) == std::ssize(strides_) &&
           spans_[axis] == 1;
  }

 private:
  Shape shape_;
  Shape strides_;
  Shape spans_;
};

double offset_of(const StatedEncoding& stated, int64_t index) {
  return stated.offsets[stated.offsets.size() > 1 ? index : 0];
}

bool has_whole_offsets(const StatedEncoding& stated) {
  return std::ranges::all_of(stated.offsets, [](double offset) { return offset == std::floor(offset); });
}

// Nothing unless an activation's codes can hold it.
std::optional<Encoding> as_activation(const StatedEncoding& stated) {
  if (stated.scales.size() > 1 || !stated.channel_scales.empty() || !has_whole_offsets(stated) ||
      stated.highest > UINT16_MAX)
    return std::nullopt;
  return Encoding{.bits = stated.highest > UINT8_MAX ? 16 : 8,
                  .scales = stated.scales,
                  .zero_points = {static_cast<int32_t>(-stated.offsets[0])}};
}

class ConstantRounder {
 public:
  ConstantRounder(const StatedEncoding& stated, const Tensor& constant, const WeightUse& use)
      : stated_(stated),
        shape_(constant.shape()),
        axis_(use.output_axis),
        channels_(shape_.empty() ? AxisSplit{1, 1, 1} : AxisSplit::around(shape_, axis_)),
        index_of_(stated, shape_, use),
        reals_(constant.converted<float>()) {
    if (stated.channel_scales.size() > 1 && std::ssize(stated.channel_scales) != channels_.length) {
      fail(Status::kInvalidArgument, "it has ", stated.channel_scales.size(), " scales for ",
           channels_.length, " output channels");
    }
    for (int64_t i = 0; i < std::ssize(reals_); ++i) {
      const int64_t index = index_of_(i);
      const double offset = offset_of(stated, index);
      const double fraction = offset - std::floor(offset);
      const float scale = stated.scales[index] * channel_scale(i);
      const double steps = static_cast<double>(round_to_int(reals_[i] / scale - fraction)) + fraction;
      reals_[i] =
          static_cast<float>(std::clamp(steps, offset, offset + static_cast<double>(stated.highest))) * scale;
    }
  }

  Tensor reals() const { return Tensor::from(Type::kFloat32, shape_, reals_); }

  // As bytes with a scale for each output channel, where those hold the same values. Blocks whose scales are
  // whole multiples, and half steps, are finer steps around the middle code.
  bool store_as_weights(Value& value) const {
    const bool has_multiples = !stated_.channel_scales.empty();
    if (stated_.highest > UINT8_MAX || (!has_multiples && !index_of_.varies_only_along(axis_))) return false;
    const bool is_plain = !has_multiples && has_whole_offsets(stated_);
    Encoding encoding{.axis = static_cast<int>(axis_)};
    for (int64_t first = 0; first < channels_.length * channels_.inner; first += channels_.inner) {
      encoding.scales.push_back(has_multiples ? channel_scale(first)
                                              : stated_.scales[index_of_(first)] / (is_plain ? 1.0F : 2.0F));
      encoding.zero_points.push_back(is_plain ? static_cast<int32_t>(-offset_of(stated_, index_of_(first)))
                                              : 128);
    }
    std::vector<uint8_t> codes(reals_.size());
    for (int64_t i = 0; i < std::ssize(codes); ++i) {
      const double code =
          double{reals_[i]} / encoding.scales[channel_of(i)] + encoding.zero_points[channel_of(i)];
      codes[i] = static_cast<uint8_t>(round_to_int(code));
      if (std::abs(codes[i] - code) > 1e-3) return false;
    }
    value = {value.name, Type::kUint8, shape_, encoding,
             Tensor::from(Type::kUint8, shape_, std::move(codes))};
    return true;
  }

 private:
  int64_t channel_of(int64_t element) const { return element / channels_.inner % channels_.length; }
  float channel_scale(int64_t element) const {
    const Floats& scales = stated_.channel_scales;
    return scales.empty() ? 1 : scales[scales.size() > 1 ? channel_of(element) : 0];
  }

  const StatedEncoding& stated_;
  Shape shape_;
  size_t axis_;
  AxisSplit channels_;
  ScaleFinder index_of_;
  Floats reals_;
};

// False when its layer must stay in float32.
bool apply_to_constant(Graph& graph, ValueId id, const StatedEncoding& stated) {
  Value& value = graph.values[id];
  const WeightUse use = find_weight_use(graph, id);
  if (!stated.is_float && value.constant->count() > 0) {
    const ConstantRounder rounder(stated, *value.constant, use);
    if (!use.layers.empty() && rounder.store_as_weights(value)) return true;
    value.constant = rounder.reals();
    if (const std::optional<Encoding> encoding = as_activation(stated); encoding && use.layers.empty()) {
      value = {value.name, encoding->storage_type(), value.shape, encoding,
               quantize(*value.constant, *encoding)};
    }
  }
  for (Node* layer : use.layers) {
    (layer->op == Op::kMatMul ? layer->parameters.edit<MatMulParameters>().keeps_weights
                              : layer->parameters.edit<ConvParameters>().keeps_weights) = true;
  }
  return use.layers.empty();
}

// As in a QDQ model, a node does the rounding, so it holds beside a float32 layer too. A Clip before it keeps
// to fewer codes than a byte or two have.
void round_activation(Graph& graph, ValueId id, const Encoding& encoding, int64_t highest) {
  graph.values[id].encoding = encoding;
  const Value value = graph.values[id];
  const ValueId unrounded = insert_node_before(
      graph, id, {.name = value.name, .op = Op::kRoundToCodes, .parameters = rounding_to(encoding)});
  graph.values[unrounded] = value;
  if (highest == encoding.highest()) return;
  const Node clip{
      .name = value.name,
      .op = Op::kClip,
      .limits = Clamp{.high = static_cast<float>(highest - encoding.zero_point()) * encoding.scale()}};
  const ValueId unlimited = insert_node_before(graph, unrounded, clip);
  graph.values[unlimited].encoding = encoding;
}

bool apply_to_activation(Graph& graph, ValueId id, const StatedEncoding& stated) {
  if (stated.is_float) return false;
  const std::optional<Encoding> encoding = as_activation(stated);
  if (!encoding)
    fail(Status::kUnsupported, "an activation takes one scale, a whole zero point, and up to 16 bits");
  round_activation(graph, id, *encoding, stated.highest);
  return true;
}

void warn_of(const std::vector<std::string>& names, std::string_view what,
             std::vector<std::string>& warnings) {
  constexpr size_t kMostListed = 20;
  if (names.empty()) return;
  const std::vector listed(names.begin(),
                           names.begin() + static_cast<int64_t>(std::min(names.size(), kMostListed)));
  warnings.push_back(
      concat(what, ": ", join(listed, ", "),
             names.size() > kMostListed ? concat(" and ", names.size() - kMostListed, " more") : ""));
}

}  // namespace

Graph apply_encodings(const Model& model, std::string_view json, std::set<std::string>& kept_in_float,
                      std::vector<std::string>& warnings) {
  ModelFile file = model.contents();
  Graph& graph = file.graph = model.source();
  std::map<std::string, ValueId> by_name;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) by_name.emplace(graph.values[id].name, id);
  for (const Port& port : graph.outputs) by_name.emplace(port.name, port.value);
  std::vector<std::string> unmatched;
  std::vector<std::string> in_float;
  const auto apply = [&](const StatedEncoding& stated) {
    const auto found = by_name.find(stated.name);
    if (stated.name.empty() || found == by_name.end() || graph.values[found->second].type != Type::kFloat32) {
      return unmatched.push_back(quote(stated.name));
    }
    if ((graph.values[found->second].constant ? apply_to_constant : apply_to_activation)(graph, found->second,
                                                                                         stated))
      return;
    kept_in_float.insert(graph.values[found->second].name);
    in_float.push_back(quote(stated.name));
  };
  with_context([] { return "the encodings"; },
               [&] {
                 for (const StatedEncoding& stated : read_aimet_encodings(json))
                   with_context([&] { return "tensor " + quote(stated.name); }, [&] { apply(stated); });
               });
  warn_of(unmatched, "these encodings match no float32 tensor of the model, and are not used", warnings);
  warn_of(in_float,
          "the encodings of these tensors have no fixed-point form, so their layers run in float32, and not "
          "on dsp",
          warnings);
  std::vector<std::string> outputs;
  for (const Port& port : model.graph().outputs) outputs.push_back(port.name);
  return Model(std::move(file), outputs).graph();
}

}  // namespace staffa
