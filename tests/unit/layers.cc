#include "unit/layers.h"

#include <algorithm>
#include <numeric>

#include "formats/vocabulary.h"
#include "ops/fixed_point.h"
#include "ops/movement.h"

namespace staffa::testing {
namespace {

class LayerMaker {
 public:
  explicit LayerMaker(Random& random) : random_(random) {}

  ValueId input(const Shape& shape) {
    const std::string name = concat("x", graph().inputs.size());
    const ValueId id = graph().add_value({.name = name, .shape = shape, .encoding = activation_encoding()});
    graph().inputs.emplace_back(Port{.name = name, .value = id}).fix(shape);
    layer_.input_codes.push_back(codes(shape));
    return id;
  }

  ValueId input_or_constant(const Shape& shape) {
    if (!random_.one_in(4)) return input(shape);
    const Encoding encoding = activation_encoding();
    return graph().add_constant("", Tensor::from(Type::kUint8, shape, codes(shape)), encoding);
  }

  ValueId reals(int64_t count) {
    Floats values(count);
    for (float& value : values) value = random_.real(-2, 2);
    return graph().add_constant("", Tensor::from(Type::kFloat32, {count}, values));
  }

  ValueId sizes(const Ints& list) {
    return graph().add_constant("", Tensor::from(Type::kInt64, {std::ssize(list)}, list));
  }

  ValueId weights(const Shape& shape, const Encoding& encoding) {
    return graph().add_constant("", Tensor::from(encoding.storage_type(), shape, codes(shape)), encoding);
  }

  // Signed or unsigned; for the tensor or for each channel; with or without zero points.
  Layer conv(const Shape& input_shape, const Shape& weight_shape, const Attributes& attributes) && {
    const ValueId x = input(input_shape);
    const int64_t outputs = weight_shape[0];
    Encoding weights{.is_signed = random_.one_in(2), .axis = random_.one_in(3) ? -1 : 0};
    const bool symmetric = random_.one_in(2);
    for (int64_t c = 0; c < (weights.per_tensor() ? 1 : outputs); ++c) {
      weights.scales.push_back(random_.real(0.002F, 0.02F));
      weights.zero_points.push_back(
          static_cast<int32_t>(weights.lowest() + (symmetric ? 128 : zero_point())));
    }
    std::vector<ValueId> inputs = {x, this->weights(weight_shape, weights)};
    if (!random_.one_in(4)) {
      Encoding bias{.bits = 32, .is_signed = true, .axis = weights.axis};
      for (const float scale : weights.scales) {
        bias.scales.push_back(scale * graph().values[x].encoding->scale());
      }
      bias.zero_points.resize(bias.scales.size());
      inputs.push_back(graph().add_constant(
          "", Tensor::from(Type::kInt32, {outputs}, random_.integers<int32_t>(outputs, -9000, 9000)), bias));
    }
    return std::move(*this).finish("Conv", inputs, attributes);
  }

  Layer finish(const std::string& op, const std::vector<ValueId>& inputs,
               const Attributes& attributes = {}) && {
    const ValueId output = graph().add_value({.name = "y"});
    Node& node = graph().nodes.emplace_back(
        Node{.name = "layer", .op = operator_named(op), .inputs = inputs, .outputs = {output}});
    read_attributes(attributes, node);
    if (node.op == Op::kClip || (operator_of(node).takes_clamp && random_.one_in(3))) {
      node.limits = Clamp{.low = random_.one_in(2) ? 0.0F : -0.7F};
      if (random_.one_in(2)) node.limits->high = 1.3F;
    }
    graph().outputs.push_back({.name = "y", .value = output});
    return std::move(layer_);
  }

 private:
  Graph& graph() { return layer_.graph; }
  int64_t zero_point() { return random_.one_in(4) ? random_.among({0, 255}) : random_.between(0, 255); }
  Encoding activation_encoding() {
    return {.scales = {random_.real(0.005F, 0.05F)}, .zero_points = {static_cast<int32_t>(zero_point())}};
  }
  // Runs of extreme codes are what overflows a narrow intermediate.
  std::vector<uint8_t> codes(const Shape& shape) {
    if (!random_.one_in(8)) return random_.integers<uint8_t>(element_count(shape), 0, 255);
    std::vector<uint8_t> extremes(element_count(shape));
    for (uint8_t& code : extremes) code = random_.one_in(8) ? 0 : 255;
    return extremes;
  }

  Random& random_;
  Layer layer_;
};

// Around the widths of every vector and tile.
int64_t channels(Random& random) {
  return random.one_in(2) ? random.between(1, 20)
                          : random.among({31, 32, 33, 64, 65, 96, 127, 128, 129, 200, 261});
}

Shape small_shape(Random& random, int64_t least_rank, int64_t most_rank) {
  Shape shape = random.integers<int64_t>(random.between(least_rank, most_rank), 1, most_rank > 5 ? 3 : 5);
  const int64_t long_axis = random.between(0, std::ssize(shape) - 1);
  shape[long_axis] = channels(random);
  return shape;
}

struct RandomWindow {
  RandomWindow(Random& random, int64_t input_channels, bool is_pool)
      : input{random.among({1, 1, 2, 3}), input_channels} {
    const size_t rank = random.one_in(5) ? 1 : 2;
    Ints strides(rank);
    Ints dilations(rank);
    Ints pads(2 * rank);
    const bool padded = !random.one_in(4);
    for (size_t d = 0; d < rank; ++d) {
      kernel.push_back(random.among({1, 2, 3, 3, 5}));
      strides[d] = random.among({1, 1, 2, 3});
      dilations[d] = random.among({1, 1, 2, 3});
      // A pool's window must touch the input, and a convolution's need not.
      const int64_t most = padded ? kernel[d] + (is_pool ? -1 : 1) : 0;
      pads[d] = random.between(0, most);
      pads[rank + d] = random.between(0, most);
      input.push_back((kernel[d] - 1) * dilations[d] + random.between(1, input_channels < 8 ? 40 : 8));
    }
    attributes = {{"kernel_shape", kernel}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}};
  }

  Shape weights(int64_t outputs, int64_t inputs) const {
    Shape shape = kernel;
    shape.insert(shape.begin(), {outputs, inputs});
    return shape;
  }

  Shape input;
  Ints kernel;
  Attributes attributes;
};

Layer convolution(Random& random, int64_t groups, int64_t inputs, int64_t outputs) {
  RandomWindow window(random, groups * inputs, false);
  window.attributes.set("group", groups);
  return LayerMaker(random).conv(window.input, window.weights(groups * outputs, inputs), window.attributes);
}

Layer dense_conv(Random& random) {
  const int64_t inputs = random.among({1, 2, 3, 3, 4, 5, 8, 12, 17, 32, 36});
  return convolution(random, 1, inputs, channels(random));
}

Layer grouped_conv(Random& random) {
  const Ints sizes = {random.between(2, 4), random.between(1, 9), random.among({2, 3, 8, 32, 35, 64})};
  return convolution(random, sizes[0], sizes[1], sizes[2]);
}

Layer depthwise_conv(Random& random) { return convolution(random, channels(random) + 1, 1, 1); }

Layer fully_connected(Random& random) {
  Shape input = random.integers<int64_t>(random.between(0, 2), 1, 9);
  input.push_back(random.one_in(4) ? random.between(500, 1100) : channels(random));
  const Shape weights = {channels(random), input.back()};
  return LayerMaker(random).conv(input, weights, {{"channels_last", int64_t{1}}});
}

Layer pool(Random& random, const std::string& op) {
  RandomWindow window(random, channels(random), true);
  window.attributes.set("ceil_mode", random.between(0, 1));
  window.attributes.set("count_include_pad", random.between(0, 1));
  LayerMaker maker(random);
  const ValueId x = maker.input(window.input);
  return std::move(maker).finish(op, {x}, random.one_in(5) ? Attributes() : window.attributes);
}

Layer binary(Random& random, const std::string& op, bool broadcasts) {
  const Shape shape = small_shape(random, 1, 5);
  std::array shapes = {shape, shape};
  if (broadcasts) {
    for (size_t d = 0; d < shape.size(); ++d) {
      if (random.one_in(2)) shapes[random.between(0, 1)][d] = 1;
    }
    shapes[1].erase(shapes[1].begin(), shapes[1].begin() + random.between(0, std::ssize(shape)));
  }
  LayerMaker maker(random);
  const std::vector<ValueId> inputs = {maker.input(shapes[0]), maker.input_or_constant(shapes[1])};
  return std::move(maker).finish(op, inputs);
}

Layer matmul(Random& random) {
  const int64_t depth = channels(random);
  Shape a = {random.between(1, 3), 1, random.between(1, 30), depth};
  Shape b = {random.between(1, 3), depth, channels(random)};
  a.erase(a.begin(), a.begin() + random.between(0, 3));
  if (random.one_in(2)) b = random.one_in(4) ? Shape{depth} : Shape{depth, b[2]};
  LayerMaker maker(random);
  const std::vector<ValueId> inputs = {maker.input(a), maker.input(b)};
  return std::move(maker).finish("MatMul", inputs);
}

Layer unary(Random& random, const std::string& op, const Shape& shape, const Attributes& attributes) {
  LayerMaker maker(random);
  const ValueId x = maker.input(shape);
  return std::move(maker).finish(op, {x}, attributes);
}

Layer clip(Random& random) { return unary(random, "Clip", small_shape(random, 1, 4), {}); }

Layer along_axis(Random& random, const std::string& op) {
  const Shape shape = small_shape(random, 1, 4);
  return unary(random, op, shape, {{"axis", random.between(-std::ssize(shape), std::ssize(shape) - 1)}});
}

Layer transpose(Random& random) {
  const Shape shape = small_shape(random, 2, random.one_in(3) ? 9 : 4);
  Ints order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  for (size_t d = 1; d < order.size(); ++d) {
    std::swap(order[d], order[random.between(0, static_cast<int64_t>(d))]);
  }
  return unary(random, "Transpose", shape, {{"perm", order}});
}

Layer concatenation(Random& random) {
  Shape shape = small_shape(random, 1, 4);
  const int64_t axis = random.between(0, std::ssize(shape) - 1);
  LayerMaker maker(random);
  std::vector<ValueId> inputs = {maker.input(shape)};
  for (int64_t more = random.between(0, 3); more > 0; --more) {
    shape[axis] = random.one_in(4) ? channels(random) : random.between(0, 5);
    inputs.push_back(maker.input_or_constant(shape));
  }
  return std::move(maker).finish("Concat", inputs, {{"axis", axis}});
}

Layer activation(Random& random) {
  static const std::array<std::string, 8> kNames = {"Sigmoid", "Tanh",      "Swish",    "HardSwish",
                                                    "Gelu",    "LeakyRelu", "Softplus", "Abs"};
  const std::string& name = kNames[random.between(0, kNames.size() - 1)];
  return unary(random, name, small_shape(random, 1, 4), {});
}

// `lists` follow the input, as constants.
Layer with_sizes(Random& random, const std::string& op, const Shape& shape, const std::vector<Ints>& lists) {
  LayerMaker maker(random);
  std::vector<ValueId> inputs = {maker.input(shape)};
  for (const Ints& list : lists) inputs.push_back(maker.sizes(list));
  return std::move(maker).finish(op, inputs);
}

Layer slice(Random& random) {
  Shape shape = small_shape(random, 1, 5);
  shape[0] += 2;
  Ints starts;
  for (const int64_t size : shape) starts.push_back(random.between(starts.empty() ? 1 : 0, size - 1));
  return with_sizes(
      random, "Slice", shape,
      {starts, shape, first_integers(shape.size()), random.integers<int64_t>(std::ssize(shape), 1, 3)});
}

Layer tile(Random& random) {
  const Shape shape = small_shape(random, 1, 4);
  Ints repeats = random.integers<int64_t>(std::ssize(shape), 1, 3);
  ++repeats[0];
  return with_sizes(random, "Tile", shape, {repeats});
}

Layer pad(Random& random) {
  const Shape shape = small_shape(random, 1, 4);
  Ints pads = random.integers<int64_t>(2 * std::ssize(shape), 0, 1);
  ++pads[0];
  return with_sizes(random, "Pad", shape, {pads});
}

Layer depth_to_space(Random& random) {
  const int64_t block = random.between(2, 3);
  const Shape shape = {random.between(1, 2), block * block * random.among({1, 3, 8, 33}),
                       random.between(1, 9), random.between(1, 40)};
  return unary(random, "DepthToSpace", shape,
               {{"blocksize", block}, {"mode", random.one_in(2) ? "DCR" : "CRD"}});
}

// 3x3 with a stride of 1 or 2, on channels that do and do not fill vectors.
Layer common_depthwise_conv(Random& random) {
  const int64_t count = random.among({2, 8, 16, 24, 32, 58, 64, 96, 144, 160, 256});
  const Shape input = {random.between(1, 2), count, random.between(3, 20), random.between(3, 45)};
  const Attributes attributes = {{"group", count},
                                 {"strides", Ints(2, random.between(1, 2))},
                                 {"pads", random.integers<int64_t>(4, 0, 1)}};
  return LayerMaker(random).conv(input, {count, 1, 3, 3}, attributes);
}

// Enough pixels for several bands, and for stores that spill; or enough depth for narrow blocks.
Layer large_conv(Random& random) {
  const bool is_deep = random.one_in(6);
  const int64_t inputs = is_deep ? 2500 : random.among({1, 3, 8, 12, 16});
  const Shape input = {1, inputs, is_deep ? 3 : random.between(12, 50), is_deep ? 5 : random.between(12, 60)};
  const int64_t side = is_deep ? 1 : random.among({1, 1, 3});
  return LayerMaker(random).conv(
      input, {random.among({1, 3, 16, 24, 32, 48, 64, 80, 96, 112, 144, 192}), inputs, side, side}, {});
}

// With enough tiles for either size of tile to pay.
Layer winograd_conv(Random& random) {
  const int64_t inputs = random.among({40, 47, 64, 81});
  const Shape input = {random.between(1, 2), inputs, random.between(8, 17), random.between(8, 17)};
  const Shape weights = {random.among({48, 50, 64, 70, 145}), inputs, 3, 3};
  return LayerMaker(random).conv(input, weights, {{"pads", random.integers<int64_t>(4, 1, 2)}});
}

Layer large_transpose(Random& random) {
  Shape shape = {random.between(1, 3), random.among({2, 3, 12, 64, 85, 128, 300}), random.between(100, 700)};
  if (random.one_in(2)) std::swap(shape[1], shape[2]);
  return unary(random, "Transpose", shape, {{"perm", Ints{0, 2, 1}}});
}

Layer gather(Random& random) {
  const Shape shape = small_shape(random, 1, 4);
  const int64_t axis = random.between(0, std::ssize(shape) - 1);
  LayerMaker maker(random);
  const ValueId x = maker.input(shape);
  const ValueId indices =
      maker.sizes(random.integers<int64_t>(random.between(1, 9), -shape[axis], shape[axis] - 1));
  return std::move(maker).finish("Gather", {x, indices}, {{"axis", axis}});
}

// One axis, since each is rounded.
Layer resize(Random& random) {
  const Shape shape = small_shape(random, 1, 4);
  Ints sizes = shape;
  int64_t& size = sizes[random.between(0, std::ssize(shape) - 1)];
  size = size > 9 && random.one_in(2) ? size / 3 : size + random.between(1, 20);
  LayerMaker maker(random);
  const std::vector<ValueId> inputs = {maker.input(shape), kNoValue, kNoValue, maker.sizes(sizes)};
  return std::move(maker).finish("Resize", inputs, {{"mode", random.one_in(2) ? "linear" : "cubic"}});
}

Layer mean(Random& random) {
  const Shape shape = small_shape(random, 2, 4);
  return with_sizes(random, "ReduceMean", shape, {{random.between(0, std::ssize(shape) - 1)}});
}

Layer layer_norm(Random& random) {
  Shape shape = small_shape(random, 1, 3);
  shape.push_back(random.one_in(4) ? random.between(700, 1100) : channels(random));
  if (element_count(shape) > 20000) shape = {3, shape.back()};
  LayerMaker maker(random);
  std::vector<ValueId> inputs = {maker.input(shape)};
  for (int64_t more = random.between(0, 2); more > 0; --more) inputs.push_back(maker.reals(shape.back()));
  Attributes attributes = {{"uncentered", random.between(0, 1)},
                           {"epsilon", random.one_in(2) ? 1e-12F : 1e-3F}};
  if (inputs.size() == 1 && random.one_in(2)) {
    attributes.set("axis", int64_t{0});
    attributes.set("last_axis", random.between(0, 1) * (shape[0] * shape[1] < 9000 ? 1 : 0));
  }
  return std::move(maker).finish("LayerNorm", inputs, attributes);
}

// Many lines, which the DSP lays side by side.
Layer short_softmax(Random& random) {
  const Shape shape = {random.among({1, 3, 70}), random.among({2, 3, 16, 64, 65, 127}),
                       random.among({1, 4, 63, 64, 150})};
  return unary(random, "Softmax",
               {shape[0], shape[1], shape[0] > 3 ? std::min<int64_t>(shape[2], 4) : shape[2]},
               {{"axis", int64_t{1}}});
}

// Enough lines for several groups of them on each of the DSP's workers.
Layer many_softmaxes(Random& random) {
  return unary(random, "Softmax", {random.between(90, 150), random.among({65, 100, 128, 197})},
               {{"axis", int64_t{1}}});
}

// Enough codes to fill the DSP's pipelined loops, with or without a partial vector.
Shape long_shape(Random& random) { return {random.between(9, 30), random.among({128, 128, 256, 131})}; }

Layer long_sum(Random& random) {
  LayerMaker maker(random);
  const Shape shape = long_shape(random);
  const std::vector<ValueId> inputs = {maker.input(shape), maker.input(shape)};
  return std::move(maker).finish(random.among({0, 0, 1}) == 0 ? "Add" : "Sub", inputs);
}

Layer long_product(Random& random) {
  LayerMaker maker(random);
  const Shape shape = long_shape(random);
  const std::vector<ValueId> inputs = {maker.input(shape), maker.input(shape)};
  return std::move(maker).finish("Mul", inputs);
}

Layer aligned_layer_norm(Random& random) {
  const int64_t length = random.among({128, 384, 768});
  LayerMaker maker(random);
  const std::vector<ValueId> inputs = {maker.input({5, length}), maker.reals(length), maker.reals(length)};
  return std::move(maker).finish("LayerNorm", inputs, {{"uncentered", random.between(0, 1)}});
}

// The same layer with 16-bit weights, over about the same range.
Layer with_wide_weights(Layer layer, Random& random) {
  Value& weights = layer.graph.values[layer.graph.nodes[0].inputs[1]];
  Encoding encoding = encoding_of(weights);
  encoding.bits = 16;
  // The quantiser's weights have 128 there, which the short rescale needs.
  const int32_t low_byte = random.among({0, 128, 128, 128, 128, -1});
  for (float& scale : encoding.scales) scale /= 256;
  for (int32_t& zero_point : encoding.zero_points)
    zero_point = zero_point * 256 + static_cast<int32_t>(low_byte < 0 ? random.between(0, 255) : low_byte);
  std::vector<uint16_t> codes;
  for (const int32_t code : weights.constant->converted<int32_t>())
    codes.push_back(static_cast<uint16_t>(int64_t{code} * 256 + random.between(0, 255)));
  weights.type = encoding.storage_type();
  weights.constant = Tensor::from(weights.type, weights.shape, std::move(codes));
  weights.encoding = encoding;
  return layer;
}

template <Layer (*kMake)(Random&)>
Layer wide_weights(Random& random) {
  return with_wide_weights(kMake(random), random);
}

// Its weights have one scale, or one for each output channel.
Layer transposed_conv(Random& random) {
  const Shape input = {1, random.between(1, 20), random.between(1, 6), random.between(1, 6)};
  const Shape weights = {input[1], channels(random), random.between(2, 4), random.between(2, 4)};
  Encoding encoding{.is_signed = true, .axis = random.one_in(2) ? -1 : 1};
  encoding.zero_points.resize(encoding.per_tensor() ? 1 : weights[1]);
  while (encoding.scales.size() < encoding.zero_points.size())
    encoding.scales.push_back(random.real(0.002F, 0.02F));
  LayerMaker maker(random);
  const std::vector<ValueId> inputs = {maker.input(input), maker.weights(weights, encoding),
                                       maker.reals(weights[1])};
  return std::move(maker).finish("ConvTranspose", inputs, {{"strides", random.integers<int64_t>(2, 1, 2)}});
}

Layer volume_conv(Random& random) {
  const Ints kernel = random.integers<int64_t>(3, 1, 3);
  Shape input = {random.between(1, 2), random.between(1, 9)};
  Shape weights = {channels(random), input[1]};
  for (const int64_t size : kernel) {
    input.push_back(size + random.between(0, 4));
    weights.push_back(size);
  }
  const Attributes attributes = {{"strides", random.integers<int64_t>(3, 1, 2)},
                                 {"pads", random.integers<int64_t>(6, 0, 1)}};
  return LayerMaker(random).conv(input, weights, attributes);
}

}  // namespace

const std::vector<LayerKind>& layer_kinds() {
  static const std::vector<LayerKind> kKinds = {
      {"Conv", dense_conv, true, 120},
      {"GroupedConv", grouped_conv, true},
      {"DepthwiseConv", depthwise_conv, true},
      {"FullyConnected", fully_connected, true},
      {"MaxPool", [](Random& random) { return pool(random, "MaxPool"); }, true},
      {"AveragePool", [](Random& random) { return pool(random, "AveragePool"); }, true},
      {"Add", [](Random& random) { return binary(random, "Add", false); }, true},
      {"BroadcastAdd", [](Random& random) { return binary(random, "Add", true); }, true},
      {"Sub", [](Random& random) { return binary(random, "Sub", random.one_in(2)); }, true},
      {"MatMul", matmul, true},
      {"Clip", clip, true},
      {"Softmax", [](Random& random) { return along_axis(random, "Softmax"); }, true},
      {"Flatten", [](Random& random) { return along_axis(random, "Flatten"); }},
      {"Transpose", transpose, true, 120},
      {"Concat", concatenation, true},
      {"Mul", [](Random& random) { return binary(random, "Mul", random.one_in(2)); }, true},
      {"PRelu", [](Random& random) { return binary(random, "PRelu", true); }, true},
      {"CommonDepthwiseConv", common_depthwise_conv, true, 80},
      {"LargeConv", large_conv, true, 60},
      {"LargeTranspose", large_transpose, true},
      {"Gather", gather},
      {"Resize", resize, true},
      {"Mean", mean},
      {"Activation", activation},
      {"Slice", slice, true},
      {"Tile", tile},
      {"Pad", pad},
      {"DepthToSpace", depth_to_space, true},
      {"VolumeConv", volume_conv},
      {"WinogradConv", winograd_conv, true, 12},
      {"LayerNorm", layer_norm, true},
  };
  return kKinds;
}

std::vector<LayerKind> fixed_point_kinds() {
  std::vector<LayerKind> kinds = {
      {"ShortSoftmax", short_softmax, true, 30},
      {"ConvTranspose", transposed_conv, false, 12},
      {"ManySoftmaxes", many_softmaxes, true, 8},
      {"LongAdd", long_sum, true, 30},
      {"LongMul", long_product, true, 16},
      {"LongClip", [](Random& random) { return unary(random, "Clip", long_shape(random), {}); }, true, 16},
      {"AlignedLayerNorm", aligned_layer_norm, true, 16},
      {"WideWeightsConv", wide_weights<dense_conv>, true},
      {"WideWeightsGroupedConv", wide_weights<grouped_conv>, true, 20},
      {"WideWeightsDepthwiseConv", wide_weights<depthwise_conv>, true},
      {"WideWeightsCommonDepthwiseConv", wide_weights<common_depthwise_conv>, true, 20},
      {"WideWeightsFullyConnected", wide_weights<fully_connected>, true},
      {"WideWeightsLargeConv", wide_weights<large_conv>, true, 12},
      {"WideWeightsConvTranspose", wide_weights<transposed_conv>, false, 12},
      {"WideWeightsVolumeConv", wide_weights<volume_conv>, false, 12},
  };
  kinds.insert(kinds.begin(), layer_kinds().begin(), layer_kinds().end());
  return kinds;
}

LayerKind::OnTiles LayerKind::on_tiles() const {
  const auto is_any_of = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts,
                               [&](std::string_view part) { return name.find(part) != std::string::npos; });
  };
  if (is_any_of({"Conv", "FullyConnected", "MatMul"})) return kOnTheUnit;
  return is_any_of({"Pool", "Add", "Sub", "Mul", "PRelu", "Activation", "Clip", "Concat", "Mean"})
             ? kSometimes
             : kNever;
}

bool widen(Layer& layer, Random& random) {
  Graph& graph = layer.graph;
  bool is_any_wide = false;
  for (const ValueId id : data_inputs(graph.nodes[0])) {
    if (random.one_in(3)) continue;
    is_any_wide = true;
    Value& value = graph.values[id];
    const auto port = std::ranges::find(graph.inputs, id, &Port::value);
    const CodeBytes narrow = value.constant ? value.constant->converted<uint8_t>()
                                            : layer.input_codes[port - graph.inputs.begin()];
    // The extreme codes stay extreme.
    const auto widened = [&](int32_t code) {
      return static_cast<uint16_t>(code * 256 + (code % 255 == 0 ? code : random.between(0, 255)));
    };
    std::vector<uint16_t> codes(narrow.size());
    std::ranges::transform(narrow, codes.begin(), widened);
    const Tensor wide = Tensor::from(Type::kUint16, value.shape, codes);
    value.encoding = {.bits = 16,
                      .scales = {value.encoding->scale() / 256},
                      .zero_points = {widened(value.encoding->zero_point())}};
    if (value.constant) {
      value.type = Type::kUint16;
      value.constant = wide;
    } else {
      layer.input_codes[port - graph.inputs.begin()].assign(wide.elements<uint8_t>().begin(),
                                                            wide.elements<uint8_t>().end());
    }
  }
  return is_any_wide;
}

std::string describe(const Layer& layer) {
  const Node& node = layer.graph.nodes[0];
  std::string text(name_of(node.op));
  for (const ValueId id : node.inputs) {
    text += id != kNoValue ? concat(" ", layer.graph.values[id].shape) : "";
  }
  const Attributes attributes = attributes_of(node);
  for (const auto& [name, value] : attributes.entries()) {
    if (const auto* list = std::get_if<Ints>(&value)) text += concat(" ", name, "=", *list);
    if (const auto* number = std::get_if<int64_t>(&value)) text += concat(" ", name, "=", *number);
  }
  return text;
}

}  // namespace staffa::testing
