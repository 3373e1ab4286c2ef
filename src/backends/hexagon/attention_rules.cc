// The rule for fused attention.
#include "backends/hexagon/rule_table.h"
#include "backends/hexagon/rules.h"
#include "ops/fused_attention.h"

namespace staffa::hexagon {
namespace {

void compile_attention(ProgramBuilder& builder, const Node& node) {
  static_assert(dsp::Attention::kMostKeys == FixedAttention::kMostKeys &&
                dsp::Attention::kDeepest == FixedAttention::kDeepest &&
                dsp::Attention::kBiasZeroPoint == FixedAttention::kBiasZeroPoint &&
                dsp::Attention::kLargestLogit == FixedAttention::kLargestLogit &&
                dsp::Attention::kTotalDrop == FixedAttention::kTotalDrop);
  const Graph& graph = builder.graph();
  const AttentionShape shape = AttentionShape::of(graph, node);
  const auto& fixed = node.parameters.as<FixedAttention>();
  const auto place_of = [&](size_t input) { return builder.place_of(node.inputs[input]); };
  const auto rows_of = [&](const AttentionShape::Rows& rows) {
    return dsp::Attention::Rows{operand_at(place_of(rows.input), graph.input(node, rows.input)),
                                narrow(rows.depth), narrow(rows.head_stride), narrow(rows.stride)};
  };
  dsp::Attention command{.queries = operand_at(place_of(0), graph.input(node, 0)),
                         .keys = rows_of(shape.keys),
                         .values = rows_of(shape.values),
                         .heads = narrow(shape.heads),
                         .rows = narrow(shape.rows),
                         .most_keys = narrow(shape.most_keys),
                         .fresh = narrow(shape.fresh),
                         .causal_queries = narrow(shape.causal_queries),
                         .past = narrow(shape.past),
                         .multiplier = fixed.multiplier,
                         .exponent = fixed.exponent,
                         .numerator_low = static_cast<uint32_t>(fixed.numerator),
                         .numerator_high = static_cast<uint32_t>(fixed.numerator >> 32),
                         .output_shift = fixed.output_shift,
                         .codes = to_dsp(fixed.output)};
  std::ranges::copy(WideSoftmax::kPolynomial, command.polynomial);
  for (size_t which = 0; shape.has_caches && which < 2; ++which) {
    const dsp::Ref cache = place_of(AttentionShape::kKeyCache + which);
    if (cache.region != dsp::Region::kKeptState) {
      fail(Status::kUnsupported,
           "another runtime uses its cache too; list one runtime that takes the whole model");
    }
    command.length = place_of(AttentionShape::kLength);
    builder.emit(dsp::AppendRows{place_of(AttentionShape::kKeys + which), cache, command.length,
                                 command.fresh, narrow(shape.row_bytes[which]), command.most_keys});
  }
  if (!shape.bias_offsets.empty()) {
    command.bias_count = narrow(element_count(graph.input(node, AttentionShape::kBias).shape));
    command.bias = place_of(AttentionShape::kBias);
    std::ranges::transform(
        shape.bias_offsets,
        builder.add_constant<uint32_t>(std::ssize(shape.bias_offsets), command.bias_offsets).begin(), narrow);
  }
  command.output = builder.place_output(node);
  builder.emit(command);
}

}  // namespace

Rules attention_rules() { return {{Op::kFixedAttention, compile_attention}}; }

}  // namespace staffa::hexagon
