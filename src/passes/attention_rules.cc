// The integer form of fused attention.
#include <cmath>
#include <numbers>

#include "base/arithmetic.h"
#include "ops/fused_attention.h"
#include "passes/fixed_point_rules.h"

namespace staffa {
namespace {

bool lower_fused_attention(const Graph& graph, Node& node) {
  // The weights add up to more than 2^13, so the numerator over them fits in 31 bits.
  constexpr int kNumeratorBits = 44;
  const AttentionShape shape = AttentionShape::of(graph, node);
  const Encoding& queries = encoding_of(graph.input(node, AttentionShape::kQueries));
  const Encoding& keys = encoding_of(graph.input(node, shape.keys.input));
  const Encoding& values = encoding_of(graph.input(node, shape.values.input));
  FixedAttention fixed{node.parameters.as<FusedAttentionParameters>(), queries.zero_point(),
                       keys.zero_point(), values.zero_point()};

  const double logit_steps =
      double{queries.scale()} * keys.scale() * fixed.scale * std::numbers::log2e * 65536;
  const double mantissa = std::frexp(logit_steps, &fixed.exponent);
  fixed.multiplier = static_cast<int32_t>(
      std::clamp<int64_t>(round_to_int(mantissa * power_of_two(31)), -INT32_MAX, INT32_MAX));

  // A sum of values is halved before it is rescaled.
  const double ratio = 2 * double{values.scale()} / encoding_of(graph.output(node)).scale();
  int size = 0;
  std::frexp(ratio, &size);
  fixed.output_shift = std::min(kNumeratorBits - 31 - size, 24);
  if (fixed.output_shift < 0 || !std::isfinite(logit_steps) || shape.most_keys > FixedAttention::kMostKeys ||
      shape.keys.depth > FixedAttention::kDeepest)
    return false;
  fixed.numerator = round_to_int(ratio * power_of_two(31 + fixed.output_shift));
  fixed.output = OutputCodes::of(graph, node);
  node.become(Op::kFixedAttention, std::move(fixed));
  return true;
}

}  // namespace

Lowerings attention_lowerings() { return {{Op::kFusedAttention, lower_fused_attention}}; }

}  // namespace staffa
