#include "checkup/layers.h"

namespace staffa::cli {
namespace {

using Sizes = Trial::Sizes;
using Size = const ImageSize&;

struct ConvForm {
  int64_t outputs;
  int64_t side = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t groups = 1;
};

std::string conv(Trial& t, const std::string& x, int64_t channels, const ConvForm& form) {
  return t.node(
      "Conv",
      {x, t.weights({form.outputs, channels / form.groups, form.side, form.side}), t.weights({form.outputs})},
      {{"group", form.groups},
       {"strides", Sizes(2, form.stride)},
       {"dilations", Sizes(2, form.dilation)},
       {"pads", Sizes(4, form.side / 2)}});
}

void lone_conv(Trial& t, Size s, const ConvForm& form) { conv(t, t.input(s.shape()), s.channels, form); }
void dense_3x3(Trial& t, Size s) { lone_conv(t, s, {s.channels, 3}); }
void pointwise(Trial& t, Size s) { lone_conv(t, s, {2 * s.channels}); }
void depthwise(Trial& t, Size s) { lone_conv(t, s, {s.channels, 3, 1, 1, s.channels}); }

void fully_connected(Trial& t, Size s) {
  const int64_t depth = s.channels * s.height;
  t.node("Gemm", {t.input({1, depth}), t.weights({s.channels * s.width, depth})}, {{"transB", int64_t{1}}});
}

// Its inner tensors are large enough for the CPU to take them a few rows at a time.
void inverted_residual(Trial& t, Size s) {
  const int64_t wide = 4 * s.channels;
  const std::string x = t.input({1, s.channels / 4, 4 * s.height, 4 * s.width});
  const std::string expanded = t.node("Relu", {conv(t, x, s.channels / 4, {wide})});
  t.node("Add", {conv(t, conv(t, expanded, wide, {wide, 3, 1, 1, wide}), wide, {s.channels / 4}), x});
}

std::string rows(Trial& t, Size s) { return t.input({s.height, s.channels * 3}); }

void pool(Trial& t, Size s, const std::string& op) {
  t.node(op, {t.input(s.shape())},
         {{"kernel_shape", Sizes{3, 3}}, {"strides", Sizes{2, 2}}, {"pads", Sizes(4, 1)}});
}

// On the DSP, pools have other kernels when they work on the matrix unit's tiles.
void pools_after_convolutions(Trial& t, Size s) {
  const std::string pooled = t.node("MaxPool", {conv(t, t.input(s.shape()), s.channels, {s.channels, 3})},
                                    {{"kernel_shape", Sizes{3, 3}}, {"pads", Sizes(4, 1)}});
  t.node("GlobalAveragePool", {conv(t, pooled, s.channels, {s.channels, 3})});
}

void attention(Trial& t, Size s) {
  const std::string scores =
      t.node("MatMul", {t.input({2, s.height, s.channels}), t.input({2, s.channels, s.width})});
  t.node("MatMul", {t.node("Softmax", {scores}), t.input({2, s.width, s.channels})});
}

std::string encoded_conv(Trial& t, const std::string& x, const Sizes& weights, int weight_bits,
                         int64_t groups = 1) {
  return t.encoded(t.node("Conv", {x, t.encoded(t.weights(weights), weight_bits, 1)}, {{"group", groups}}),
                   16, 4);
}

void wide_weights(Trial& t, Size s) {
  std::string x = t.encoded(t.input(s.shape()), 8, 1);
  x = encoded_conv(t, x, {s.channels, s.channels, 1, 1}, 16);
  x = encoded_conv(t, x, {s.channels, 1, 3, 3}, 16, s.channels);
  encoded_conv(t, x, {s.channels, s.channels, 1, 1}, 16);
}

// 16 bits go into the activation, and 8 come out of a factor for each channel.
void scaled_activation(Trial& t, Size s) {
  std::string x = encoded_conv(t, t.encoded(t.input(s.shape()), 8, 1), {s.channels, 1, 3, 3}, 8, s.channels);
  x = t.encoded(t.node("HardSwish", {x}), 16, 4);
  t.encoded(t.node("Mul", {x, t.encoded(t.weights({s.channels, 1, 1}), 16, 2)}), 8, 2);
}

// On HVX, so few channels on so many pixels are planar.
Sizes thin_image(Size s) { return {1, 3, 3 * s.height, 3 * s.width}; }

void light_block(Trial& t, Size s) {
  constexpr int64_t kChannels = 6;
  std::string x = conv(t, t.input(thin_image(s)), 3, {kChannels, 3});
  x = conv(t, t.node("PRelu", {x, t.weights({kChannels, 1, 1})}), kChannels, {kChannels, 3, 1, 1, kChannels});
  conv(t, t.node("Mul", {x, t.node("GlobalAveragePool", {x})}), kChannels, {3});
}

void light_scaled_activation(Trial& t, Size s) {
  std::string x = encoded_conv(t, t.encoded(t.input(thin_image(s)), 8, 1), {6, 3, 3, 3}, 8);
  x = t.encoded(t.node("HardSwish", {x}), 16, 4);
  encoded_conv(t, t.encoded(t.node("Mul", {x, t.encoded(t.weights({6, 1, 1}), 16, 2)}), 8, 2), {3, 6, 1, 1},
               8);
}

// These two are the smallest that the GPU takes by Winograd's method, whose tiles are larger where weights
// may be halves.
void large_winograd_tiles(Trial& t, Size s) { dense_3x3(t, {64, s.height + 8, s.width + 12}); }
void small_winograd_tiles(Trial& t, Size s) {
  constexpr int64_t kChannels = 128;
  // An output channel whose weights would be subnormal as halves keeps them all in float32.
  const std::string weights = t.node(
      "Concat", {t.weights({kChannels - 1, kChannels, 3, 3}), t.weights({1, kChannels, 3, 3}, 0x1p-20F)},
      {{"axis", int64_t{0}}});
  t.node("Conv", {t.input({1, kChannels, s.height, s.width}), weights}, {{"pads", Sizes(4, 1)}});
}

void byte_weights(Trial& t, Size s) {
  t.node("Conv", {t.input(s.shape()), t.encoded(t.weights({s.channels, s.channels, 2, 2}), 8, 1)});
}

void top_places(Trial& t, Size s) { t.node("TopK", {rows(t, s), t.integers({s.width})}); }

void choice(Trial& t, Size s) {
  const std::string a = rows(t, s);
  const std::string b = rows(t, s);
  t.node("Where", {t.node("Less", {a, b}), a, b});
}

void scatter(Trial& t, Size s) {
  const std::string places = t.node("Unsqueeze", {t.integers({7, 0, -1}), t.integers({1})});
  t.node("ScatterND", {rows(t, s), places, t.input({3, 3 * s.channels})});
}

void sum(Trial& t, Size s) { t.node("Add", {t.input(s.shape()), t.input(s.shape())}); }

}  // namespace

std::vector<CheckedLayer> feedforward_layers() {
  using enum CheckedLayer::Where;
  return {
      {"convolution 3x3", dense_3x3},
      {"convolution 3x3 on a small image",
       [](Trial& t, Size s) { dense_3x3(t, {s.channels, s.height / 2, s.width / 2}); }},
      {"convolution 1x1", pointwise},
      {"first convolution",
       [](Trial& t, Size s) { lone_conv(t, {3, 2 * s.height, 2 * s.width}, {s.channels, 5, 2}); }},
      {"grouped, dilated convolution",
       [](Trial& t, Size s) {
         lone_conv(t, {2 * s.channels, s.height, s.width}, {2 * s.width, 3, 1, 2, 2});
       }},
      {"depthwise", depthwise},
      {"strided depthwise", [](Trial& t, Size s) { lone_conv(t, s, {s.channels, 5, 2, 1, s.channels}); }},
      {"inverted residual", inverted_residual},
      {"block of few channels", light_block},
      {"fully connected", fully_connected},
      {"matrix product",
       [](Trial& t, Size s) {
         t.node("MatMul", {t.input({2, s.height, s.channels}), t.input({2, s.channels, s.width})});
       }},
      {"one-row matrix product",
       [](Trial& t, Size s) {
         t.node("MatMul", {t.input({1, 3 * s.channels}), t.input({3 * s.channels, s.width})});
       },
       kOnGpu},
      {"Winograd's large tiles", large_winograd_tiles, kOnGpu},
      {"Winograd's small tiles", small_winograd_tiles, kOnGpu},
      {"8-bit weights", byte_weights, kOnGpu},
      {"one row by 8-bit weights", [](Trial& t, Size s) { byte_weights(t, {s.channels, 2, 2}); }, kOnGpu},
      {"unaligned slice",
       [](Trial& t, Size s) {
         t.node("Tanh", {t.node("Slice", {rows(t, s), t.integers({1}), t.integers({65}), t.integers({1})})});
       },
       kOnGpu},
      {"tall matrix product",
       [](Trial& t, Size s) {
         t.node("MatMul",
                {t.input({1, s.height * s.width, s.channels}), t.input({1, s.channels, s.channels})});
       }},
      {"attention", attention},
      {"max pool", [](Trial& t, Size s) { pool(t, s, "MaxPool"); }},
      {"average pool", [](Trial& t, Size s) { pool(t, s, "AveragePool"); }},
      {"global average pool", [](Trial& t, Size s) { t.node("GlobalAveragePool", {t.input(s.shape())}); }},
      {"pools after convolutions", pools_after_convolutions},
      {"sum", sum},
      {"broadcast product",
       [](Trial& t, Size s) { t.node("Mul", {t.input(s.shape()), t.input({1, s.channels, 1, 1})}); }},
      {"activation", [](Trial& t, Size s) { t.node("Sigmoid", {t.input(s.shape())}); }},
      {"leaky ReLU", [](Trial& t, Size s) { t.node("LeakyRelu", {t.input(s.shape())}); }},
      {"reciprocal", [](Trial& t, Size s) { t.node("Reciprocal", {t.input(s.shape())}); }},
      {"softmax", [](Trial& t, Size s) { t.node("Softmax", {rows(t, s)}); }},
      {"layer norm",
       [](Trial& t, Size s) { t.node("LayerNormalization", {rows(t, s), t.weights({3 * s.channels})}); }},
      {"argmax",
       [](Trial& t, Size s) { t.node("ArgMax", {t.node("Tanh", {rows(t, s)})}, {{"axis", int64_t{1}}}); },
       kNotInHalves},
      {"top places", top_places},
      {"choice", choice},
      {"quotient", [](Trial& t, Size s) { t.node("Div", {rows(t, s), t.node("Exp", {rows(t, s)})}); }},
      {"running sum", [](Trial& t, Size s) { t.node("CumSum", {rows(t, s), t.integers({0})}); }},
      {"scatter", scatter},
      {"grid sample",
       [](Trial& t, Size s) {
         t.node("GridSample", {t.input({1, s.channels, 3, 4}), t.input({1, s.height, s.width, 2})});
       }},
      {"gather", [](Trial& t, Size s) { t.node("Gather", {rows(t, s), t.integers({7, 0, 3, 3, -1})}); }},
      {"linear resize",
       [](Trial& t, Size s) {
         t.node("Resize", {t.input(s.shape()), "", "", t.integers({1, s.channels, 2 * s.height, s.height})},
                {{"mode", "linear"}});
       }},
      {"transpose",
       [](Trial& t, Size s) {
         t.node("Tanh",
                {t.node("Transpose", {t.node("Tanh", {t.input(s.shape())})}, {{"perm", Sizes{0, 3, 1, 2}}})});
       }},
      {"concat",
       [](Trial& t, Size s) {
         t.node("Tanh",
                {t.node("Concat", {rows(t, s), t.input({s.height, s.width})}, {{"axis", int64_t{1}}})});
       }},
      {"short softmax",
       [](Trial& t, Size s) {
         t.node("Softmax", {t.input({1, s.height, 3 * s.channels})}, {{"axis", int64_t{1}}});
       }},
      {"weights in blocks", [](Trial& t, Size s) { t.block_product(rows(t, s), s.width, 3 * s.channels); },
       kInFloats},
      {"16-bit weights", wide_weights, kAsEncoded},
      {"scaled activation", scaled_activation, kAsEncoded},
      {"scaled activation of few channels", light_scaled_activation, kAsEncoded},
      {"reduction", [](Trial& t, Size s) { t.node("ReduceMax", {t.input(s.shape()), t.integers({1, 3})}); },
       kInFloats},
      {"float gate",
       [](Trial& t, Size s) {
         t.node("Mul", {t.node("Gelu", {rows(t, s)}, {{"approximate", "tanh"}}), rows(t, s)});
       },
       kInFloatsOnDsp},
      {"float RMS norm",
       [](Trial& t, Size s) { t.node("RMSNormalization", {rows(t, s), t.weights({3 * s.channels})}); },
       kInFloatsOnDsp},
      {"4-bit block product",
       [](Trial& t, Size s) { t.packed_product(rows(t, s), 4 * s.width, 3 * s.channels, 4); },
       kInFloatsOnDsp},
      {"8-bit block product",
       [](Trial& t, Size s) { t.packed_product(rows(t, s), 4 * s.width, 3 * s.channels, 8); },
       kInFloatsOnDsp},
  };
}

std::vector<std::pair<CheckedLayer, ImageSize>> timed_layers() {
  return {{{"empty call", sum}, {1, 1, 2}},
          {{"convolution 3x3", dense_3x3}, {64, 56, 56}},
          {{"convolution 1x1", pointwise}, {256, 28, 28}},
          {{"depthwise", depthwise}, {128, 56, 56}},
          {{"fully connected", fully_connected}, {256, 8, 4}}};
}

}  // namespace staffa::cli
