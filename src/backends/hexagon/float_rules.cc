// The rules for nodes on float32. They serve models whose weights alone are quantised.
#include <algorithm>
#include <numbers>

#include "backends/hexagon/rules.h"
#include "ops/block_product.h"
#include "ops/normalization.h"
#include "ops/packed_product.h"
#include "ops/unary.h"

namespace staffa::hexagon {
namespace {

using Function = dsp::FloatPairs::Function;

// Writes commands whose operands and results have `count` numbers.
class FloatChain {
 public:
  FloatChain(ProgramBuilder& builder, int64_t count) : builder_(builder), count_(narrow(count)) {}

  dsp::Ref temporary() { return builder_.scratch(count_ * int64_t{sizeof(float)}); }
  // `b` is repeated for each run of `period`.
  dsp::Ref pairs(Function function, dsp::Ref a, dsp::Ref b, dsp::Ref output, int64_t period = 0) {
    const uint32_t length = period > 0 ? narrow(period) : count_;
    return emit({a, b, output, count_ / length, length, 1, function});
  }
  dsp::Ref with_number(Function function, dsp::Ref a, float b, dsp::Ref output) {
    dsp::Ref place{};
    std::ranges::fill(builder_.add_constant<float>(kLanes, place), b);
    return emit({a, place, output, 1, count_, 0, function});
  }

 private:
  dsp::Ref emit(const dsp::FloatPairs& command) {
    builder_.emit(command);
    return command.output;
  }

  ProgramBuilder& builder_;
  uint32_t count_;
};

// Whether an operand of `shape` is one run that the output repeats. A short one would leave lanes empty.
bool is_repeated_run(const Shape& shape, const Shape& output) {
  const auto first = std::ranges::find_if(shape, [](int64_t size) { return size != 1; });
  return element_count(shape) >= kLanes &&
         std::equal(first, shape.end(), output.end() - (shape.end() - first));
}

float epsilon_of(const Node& node) { return node.parameters.as<LayerNormParameters>().epsilon; }

void emit_product(ProgramBuilder& builder, ValueId x, const PackedProduct& product, dsp::Ref weights,
                  dsp::Ref output) {
  static_assert(PackedLayout::kDeepest == dsp::BlockRows::kDeepest &&
                PackedLayout::kBlock == dsp::kBlockLength);
  const auto& [layout, count, is_wide] = product;
  dsp::BlockRows rows{.count = narrow(count), .depth = narrow(layout.depth), .is_wide = is_wide};
  const Format format = is_wide ? Format::kWideBlocks : Format::kBlocks;
  if (const PlacedTensor* made = builder.find(x, format)) {
    rows.place = made->start;
  } else {
    rows.place = builder.place_in_arena(x, format, count * rows.row_bytes());
    builder.emit(dsp::MakeBlocks{builder.place_of(x), rows});
  }
  builder.emit(dsp::BlockProduct{
      rows, weights, output, narrow(layout.rows), {narrow(layout.bits), layout.has_offsets}});
}

void compile_float_pairs(ProgramBuilder& builder, const Node& node) {
  const Graph& graph = builder.graph();
  const Shape& shape = graph.output(node).shape;
  const Function function = node.op == Op::kAdd
                                ? Function::kAdd
                                : (node.op == Op::kSub ? Function::kSubtract : Function::kMultiply);
  const bool swaps =
      function != Function::kSubtract && graph.input(node, 0).bytes() < graph.input(node, 1).bytes();
  const size_t second = swaps ? 0 : 1;
  const Value& b = graph.input(node, second);
  const dsp::Ref a = operand_like_output(builder, node, 1 - second);
  FloatChain chain(builder, element_count(shape));
  if (b.constant && b.constant->count() == 1) {
    chain.with_number(function, a, b.constant->elements<float>()[0], builder.place_result(node));
    return;
  }
  const bool repeats = is_repeated_run(b.shape, shape);
  const dsp::Ref place =
      repeats ? builder.place_of(node.inputs[second]) : operand_like_output(builder, node, second);
  chain.pairs(function, a, place, builder.place_result(node), repeats ? element_count(b.shape) : 0);
}

// Each is x * sigmoid(a polynomial of x).
void compile_gate(ProgramBuilder& builder, const Node& node) {
  using enum Function;
  FloatChain chain(builder, element_count(builder.graph().output(node).shape));
  const dsp::Ref x = builder.place_of(node.inputs[0]);
  dsp::Ref gate = x;
  if (node.op == Op::kTanhGelu) {
    constexpr float kSlope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
    gate = chain.pairs(kMultiply, x, x, chain.temporary());
    gate = chain.with_number(kMultiply, gate, 0.044715F * kSlope, chain.temporary());
    gate = chain.with_number(kAdd, gate, kSlope, chain.temporary());
    gate = chain.pairs(kMultiply, gate, x, chain.temporary());
  } else if (const float alpha = BoundUnary::of(node).alpha; alpha != 1) {
    gate = chain.with_number(kMultiply, x, alpha, chain.temporary());
  }
  chain.pairs(kGate, x, gate, builder.place_result(node));
}

void compile_rms_norm(ProgramBuilder& builder, const Node& node) {
  const AxisSplit split = layer_norm_split(builder.graph(), node);
  const Tensor* constant = builder.graph().constant_input(node, 1);
  const bool scales =
      node.has_input(1) &&
      (constant == nullptr || std::ranges::count(constant->elements<float>(), 1) != constant->count());
  builder.emit(dsp::RmsNorm{builder.place_of(node.inputs[0]), builder.place_result(node), narrow(split.outer),
                            narrow(split.length), 1 / static_cast<float>(split.length), epsilon_of(node),
                            scales ? builder.place_of(node.inputs[1]) : dsp::Ref{}, scales});
}

bool is_rms_norm(const Graph& graph, const Node& node) {
  if (!node.parameters.as<LayerNormParameters>().is_uncentered || node.has_input(2)) return false;
  const AxisSplit split = layer_norm_split(graph, node);
  return split.inner == 1 && split.length <= dsp::RmsNorm::kLongest && epsilon_of(node) >= 0 &&
         epsilon_of(node) < 0x1p100F;
}

void compile_gated_product(ProgramBuilder& builder, const Node& node) {
  builder.emit(dsp::GatedProduct{builder.place_of(node.inputs[0]), builder.place_of(node.inputs[1]),
                                 builder.place_result(node),
                                 narrow(element_count(builder.graph().output(node).shape))});
}

void compile_packed_product(ProgramBuilder& builder, const Node& node) {
  const dsp::Ref weights = builder.place_of(node.inputs[1]);
  emit_product(builder, node.inputs[0], PackedProduct::of(builder.graph(), node), weights,
               builder.place_result(node));
}

void compile_block_product(ProgramBuilder& builder, const Node& node) {
  constexpr int64_t kAllowsBytes = 4;
  const BlockWeights weights(builder.graph(), node);
  const PackedLayout layout = weights.layout();
  const Shape& shape = builder.graph().output(node).shape;
  const PackedProduct product{layout, element_count(shape) / layout.rows,
                              node.parameters.as<BlockMatMulParameters>().accuracy_level != kAllowsBytes};
  const dsp::Ref packed = builder.add_weights(
      node, {}, layout.bytes(), [&](std::span<std::byte> bytes) { weights.pack(bytes.data()); });
  if (!node.has_input(kBlockBiasInput))
    return emit_product(builder, node.inputs[0], product, packed, builder.place_result(node));

  FloatChain chain(builder, element_count(shape));
  const dsp::Ref sums = chain.temporary();
  emit_product(builder, node.inputs[0], product, packed, sums);
  const bool repeats = is_repeated_run({layout.rows}, shape);
  const dsp::Ref bias = repeats ? builder.place_of(node.inputs[kBlockBiasInput])
                                : operand_like_output(builder, node, kBlockBiasInput);
  chain.pairs(Function::kAdd, sums, bias, builder.place_result(node), repeats ? layout.rows : 0);
}

Refusal needs_rms_norm(const Graph& graph, const Node& node) {
  return is_rms_norm(graph, node) ? std::nullopt : needs_codes(graph, node);
}

void compile_floats(ProgramBuilder& builder, const Node& node) {
  const bool encodes = node.op == Op::kQuantize;
  const Value& coded = encodes ? builder.graph().output(node) : builder.graph().input(node, 0);
  const Encoding& encoding = encoding_of(coded);
  const dsp::Ref input = builder.place_of(node.inputs[0]);
  const dsp::Ref output = builder.place_output(node);
  builder.emit(dsp::Floats{encodes ? output : input, encodes ? input : output,
                           narrow(element_count(coded.shape)), encoding.is_wide(), encodes, encoding.scale(),
                           1 / encoding.scale(), encoding.zero_point()});
}

// Beyond these, the DSP's way of dividing would overflow.
Refusal needs_ordinary_scale(const Graph& graph, const Node& node) {
  const float scale =
      encoding_of(node.op == Op::kQuantize ? graph.output(node) : graph.input(node, 0)).scale();
  return scale > 0x1p-60F && scale < 0x1p60F ? Refusal() : concat("its scale is ", scale);
}

}  // namespace

Rules float_rules() {
  return {{Op::kBlockMatMul, compile_block_product, needs_floats, Verdict::kEager},
          {Op::kPackedMatMul, compile_packed_product, needs_floats, Verdict::kEager},
          {Op::kGatedProduct, compile_gated_product, needs_floats, Verdict::kEager},
          {Op::kAdd, compile_float_pairs, needs_floats, Verdict::kReluctant},
          {Op::kDequantize, compile_floats, needs_ordinary_scale, Verdict::kReluctant},
          {Op::kLayerNorm, compile_rms_norm, needs_rms_norm, Verdict::kReluctant},
          {Op::kMul, compile_float_pairs, needs_floats, Verdict::kReluctant},
          {Op::kQuantize, compile_floats, needs_ordinary_scale, Verdict::kReluctant},
          {Op::kSub, compile_float_pairs, needs_floats, Verdict::kReluctant},
          {Op::kSwish, compile_gate, needs_floats, Verdict::kReluctant},
          {Op::kTanhGelu, compile_gate, needs_floats, Verdict::kReluctant}};
}

}  // namespace staffa::hexagon
