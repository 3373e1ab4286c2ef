// The rules for a language model's cache of halves, and for the rows of float32 round it.
#include <cmath>
#include <numbers>

#include "backends/hexagon/rule_table.h"
#include "base/arithmetic.h"
#include "ops/float_rows.h"
#include "ops/half_cache.h"

namespace staffa::hexagon {
namespace {

dsp::HalfRows half_rows(ProgramBuilder& builder, ValueId cache, const HalfView& view) {
  // The stride of an axis of size one may be anything.
  const auto stride = [&](size_t axis) { return view.shape[axis] > 1 ? narrow(2 * view.strides[axis]) : 0; };
  return {builder.place_of(cache) + narrow(2 * view.offset),
          narrow(view.shape[HalfView::kBatch]),
          narrow(view.shape[HalfView::kHeads]),
          narrow(view.shape[HalfView::kRows]),
          narrow(view.shape[HalfView::kLength]),
          stride(HalfView::kBatch),
          stride(HalfView::kHeads),
          stride(HalfView::kRows)};
}

dsp::MaskRows mask_rows_of(const Graph& graph, const Node& node, size_t input) {
  if (!node.has_input(input)) return {1, 1, 1};
  const Shape& shape = graph.input(node, input).shape;
  return {narrow(shape[0]), narrow(shape[1]), narrow(shape[2])};
}

void compile_stored_halves(ProgramBuilder& builder, const Node& node) {
  const Graph& graph = builder.graph();
  const dsp::HalfRows cache =
      half_rows(builder, node.inputs[kStoredCacheInput], node.parameters.as<HalfView>());
  builder.emit(dsp::StoreHalves{builder.place_of(node.inputs[0]), narrow(graph.input(node, 0).shape[0]),
                                cache.length, builder.place_of(node.inputs[1]),
                                graph.input(node, 1).type == Type::kInt64, cache.start, cache.count,
                                cache.row_stride, builder.place_result(node)});
}

void compile_taken_rows(ProgramBuilder& builder, const Node& node) {
  const Shape& shape = builder.graph().input(node, 0).shape;
  builder.emit(dsp::TakeRows{builder.place_of(node.inputs[0]), narrow(shape[0]), narrow(shape[1]),
                             builder.place_of(node.inputs[1]), narrow(builder.graph().output(node).shape[0]),
                             builder.place_result(node)});
}

void compile_rotated_pairs(ProgramBuilder& builder, const Node& node) {
  const Value& x = builder.graph().input(node, 0);
  const int64_t pairs = builder.graph().input(node, 1).shape[2];
  const auto& p = node.parameters.as<RotatePairsParameters>();
  const dsp::Ref input = builder.place_of(node.inputs[0]);
  const dsp::Ref output = builder.place_result(node);
  if (2 * pairs < x.shape[3]) builder.emit_copy(input, {1}, output, {1}, {x.bytes()});
  if (pairs == 0) return;
  builder.emit(dsp::RotatePairs{input, builder.place_of(node.inputs[1]), output, narrow(x.shape[0]),
                                narrow(x.shape[1]), narrow(x.shape[2]), narrow(x.shape[3]), narrow(p.first),
                                narrow(pairs), p.is_interleaved});
}

void compile_masked_softmax(ProgramBuilder& builder, const Node& node) {
  const Graph& graph = builder.graph();
  const Shape& shape = graph.input(node, 0).shape;
  const bool has_mask = node.has_input(1);
  builder.emit(dsp::MaskedSoftmax{
      builder.place_of(node.inputs[0]), builder.place_result(node), narrow(shape[0]), narrow(shape[1]),
      narrow(shape[2]), narrow(shape[3]), node.parameters.as<MaskedSoftmaxParameters>().scale,
      has_mask ? builder.place_of(node.inputs[1]) : dsp::Ref{},
      has_mask ? narrow(size_of(graph.input(node, 1).type)) : 0, mask_rows_of(graph, node, 1)});
}

void compile_half_product(ProgramBuilder& builder, const Node& node) {
  const Shape& shape = builder.graph().input(node, 0).shape;
  builder.emit(dsp::HalfProduct{
      builder.place_of(node.inputs[0]), narrow(shape[0]), narrow(shape[1]), narrow(shape[2]),
      half_rows(builder, node.inputs[1], node.parameters.as<HalfView>()), builder.place_output(node)});
}

// All the layers that have one mask share its fixed-point form.
dsp::FixedMask fixed_mask_for(ProgramBuilder& builder, const Node& node, int64_t rows) {
  const int64_t positions = attended_positions(builder.graph(), node);
  const int64_t chunks = rows * ceil_div(positions, int64_t{dsp::kHalfLanes});
  const int64_t term_bytes = chunks * 2 * dsp::kVectorBytes;
  const auto mask_at = [&](dsp::Ref start) {
    return dsp::FixedMask{start, start + narrow(term_bytes), narrow(positions)};
  };
  const int64_t bytes = term_bytes + chunks * int64_t{sizeof(uint64_t)};
  if (!node.has_input(kHalfMaskInput)) {
    const dsp::FixedMask mask = mask_at(builder.scratch(bytes));
    builder.emit(dsp::MakeMask{.rows = 1, .mask = mask});
    return mask;
  }
  const ValueId halves = node.inputs[kHalfMaskInput];
  if (const PlacedTensor* made = builder.find(halves, Format::kFixedMask)) return mask_at(made->start);
  const dsp::FixedMask mask = mask_at(builder.place_in_arena(halves, Format::kFixedMask, bytes));
  builder.emit(dsp::MakeMask{builder.place_of(halves), 1, narrow(rows), mask});
  return mask;
}

// Each block converts its keys and values anew, so blocks are as large as lets the workers have equal shares.
uint32_t block_rows_for(int64_t queries, int64_t matrices, int64_t workers) {
  // What a block costs beside its queries, in queries.
  constexpr int64_t kBlockCost = 8;
  const auto cost_of = [&](int64_t rows) {
    return ceil_div(matrices * ceil_div(queries, rows), workers) * (rows + kBlockCost);
  };
  int64_t best = 1;
  for (int64_t rows = 2; rows <= std::min<int64_t>(queries, dsp::HalfAttention::kMostBlockRows); ++rows) {
    if (cost_of(rows) < cost_of(best)) best = rows;
  }
  return narrow(best);
}

void compile_half_attention(ProgramBuilder& builder, const Node& node) {
  const Shape& shape = builder.graph().input(node, 0).shape;
  const auto& [keys, values, scale] = node.parameters.as<HalfAttentionParameters>();
  const dsp::MaskRows rows = mask_rows_of(builder.graph(), node, kHalfMaskInput);
  const bool has_places = node.has_input(kHalfPlacesInput);
  const int64_t key_heads = keys.shape[HalfView::kHeads];
  int exponent = 0;
  const double factor = std::frexp(scale * std::numbers::log2e, &exponent);
  builder.emit(dsp::HalfAttention{
      .queries = builder.place_of(node.inputs[0]),
      .output = builder.place_result(node),
      .batch = narrow(shape[0]),
      .tokens = narrow(shape[1]),
      .heads = narrow(shape[2]),
      .keys = half_rows(builder, node.inputs[kHalfKeysInput], keys),
      .values = half_rows(builder, node.inputs[kHalfValuesInput], values),
      .mask = fixed_mask_for(builder, node, int64_t{rows.batch} * rows.heads * rows.tokens),
      .mask_rows = rows,
      .places = has_places ? builder.place_of(node.inputs[kHalfPlacesInput]) : dsp::Ref{},
      .has_places = has_places,
      .factor = static_cast<int32_t>(std::ldexp(factor, 31)),
      .exponent = exponent,
      .block_rows =
          block_rows_for(shape[1] * shape[2] / key_heads, shape[0] * key_heads, builder.target().hvx_units)});
}

Refusal needs_short_heads(const Graph& graph, const Node& node) {
  const auto& [keys, values, scale] = node.parameters.as<HalfAttentionParameters>();
  if (std::max(keys.shape.back(), values.shape.back()) > dsp::HalfRows::kLongest)
    return concat("its heads are longer than ", dsp::HalfRows::kLongest);
  if (!std::isnormal(scale) || scale < 0) return concat("its scale is ", scale);
  if (attended_positions(graph, node) == 0) return "it has no positions";
  return needs_floats(graph, node);
}

Refusal needs_short_rows(const Graph& graph, const Node& node) {
  if (graph.output(node).shape.back() <= dsp::MaskedSoftmax::kLongest) return needs_floats(graph, node);
  return concat("its rows are longer than ", dsp::MaskedSoftmax::kLongest);
}

}  // namespace

Rules cache_rules() {
  return {{Op::kHalfAttention, compile_half_attention, needs_short_heads, Verdict::kEager},
          {Op::kHalfMatMul, compile_half_product, needs_floats, Verdict::kEager},
          {Op::kMaskedSoftmax, compile_masked_softmax, needs_short_rows, Verdict::kEager},
          {Op::kRotatePairs, compile_rotated_pairs, needs_floats, Verdict::kEager},
          {Op::kStoreHalves, compile_stored_halves, [](const Graph&, const Node&) { return Refusal(); },
           Verdict::kEager},
          {Op::kTakeRows, compile_taken_rows, needs_floats, Verdict::kEager}};
}

}  // namespace staffa::hexagon
