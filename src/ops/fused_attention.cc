#include "ops/fused_attention.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "base/strided.h"

namespace staffa {
namespace {

std::vector<TensorInfo> infer_fused_attention(const Graph& graph, const Node& node) {
  const AttentionShape shape = AttentionShape::of(graph, node);
  return {{Type::kFloat32, {shape.heads, shape.rows, shape.values.depth}}};
}

int64_t fused_attention_depth(const Graph& graph, const Node& node) {
  const AttentionShape shape = AttentionShape::of(graph, node);
  const int64_t keys = shape.has_caches ? shape.fresh : shape.most_keys;
  return keys + keys * shape.keys.depth / std::max<int64_t>(shape.values.depth, 1);
}

Kernel prepare_fused_attention(const Graph& graph, const Node& node) {
  const AttentionShape shape = AttentionShape::of(graph, node);
  const double scale = node.parameters.as<FusedAttentionParameters>().scale;
  return [=, scratch = make_scratch<double>(shape.most_keys)](const Operands& operands) {
    const int64_t before = shape.append(operands);
    for (int64_t unit = 0; unit < shape.heads * shape.rows; ++unit) {
      const auto row_of = [&](const AttentionShape::Rows& rows, int64_t key) {
        return operands.in<float>(rows.input) + unit / shape.rows * rows.head_stride + key * rows.stride;
      };
      const float* query = operands.in<float>(0) + unit * shape.keys.depth;
      const std::span scores(scratch->data(), shape.visible(unit % shape.rows, before));
      for (int64_t key = 0; key < std::ssize(scores); ++key) {
        double sum = 0;
        for (int64_t i = 0; i < shape.keys.depth; ++i) sum += double{query[i]} * row_of(shape.keys, key)[i];
        const float bias = shape.bias_offsets.empty()
                               ? 0
                               : operands.in<float>(AttentionShape::kBias)[shape.bias_offsets[unit] + key];
        scores[key] = sum * scale + bias;
      }
      const double largest = std::ranges::max(scores);
      double total = 0;
      for (double& score : scores) total += score = std::exp(score - largest);
      for (int64_t i = 0; i < shape.values.depth; ++i) {
        double sum = 0;
        for (int64_t key = 0; key < std::ssize(scores); ++key)
          sum += scores[key] * row_of(shape.values, key)[i];
        // A query that sees no key gives zeros.
        operands.out<float>()[unit * shape.values.depth + i] =
            largest == -INFINITY ? 0 : static_cast<float>(sum / total);
      }
    }
  };
}

Kernel prepare_fixed_attention(const Graph& graph, const Node& node) {
  const AttentionShape shape = AttentionShape::of(graph, node);
  const CodeWidths widths(graph, node);
  const bool wide_keys = encoding_of(graph.input(node, shape.keys.input)).is_wide();
  const bool wide_values = encoding_of(graph.input(node, shape.values.input)).is_wide();
  return
      [=, attention = node.parameters.as<FixedAttention>(), query = make_scratch<int16_t>(shape.keys.depth),
       scratch = make_scratch<int32_t>(shape.most_keys)](const Operands& operands) {
        const int64_t before = shape.append(operands);
        for (int64_t unit = 0; unit < shape.heads * shape.rows; ++unit) {
          const auto row_of = [&](const AttentionShape::Rows& rows, bool is_wide, int64_t key) {
            return CodesIn{operands.in<uint8_t>(rows.input), is_wide} +
                   (unit / shape.rows * rows.head_stride + key * rows.stride);
          };
          const FixedAttention::Logits logit =
              attention.logits(shift_query(attention, widths.in(operands) + unit * shape.keys.depth, *query));
          const std::span line(scratch->data(), shape.visible(unit % shape.rows, before));
          for (int64_t key = 0; key < std::ssize(line); ++key) {
            const CodesIn codes = row_of(shape.keys, wide_keys, key);
            int32_t score = 0;
            for (int64_t i = 0; i < shape.keys.depth; ++i)
              score += (*query)[i] * (codes[i] - attention.key_zero_point);
            line[key] = logit(score);
            if (shape.bias_offsets.empty()) continue;
            line[key] = FixedAttention::biased(
                line[key], operands.in<uint16_t>(AttentionShape::kBias)[shape.bias_offsets[unit] + key]);
          }
          const int32_t largest = std::ranges::max(line);
          int32_t total = 0;
          for (int32_t& item : line)
            total += (item = FixedAttention::power(largest - item)) >> FixedAttention::kTotalDrop;
          const int32_t factor = FixedAttention::weight_factor(total, std::ssize(line));
          uint32_t weights = 0;
          for (int32_t& item : line) weights += item = multiply_q31(item, factor);
          for (int64_t i = 0; i < shape.values.depth; ++i) {
            uint32_t sum = 0;
            for (int64_t key = 0; key < std::ssize(line); ++key)
              sum += static_cast<uint32_t>(line[key]) * row_of(shape.values, wide_values, key)[i];
            widths.out(operands).set(unit * shape.values.depth + i,
                                     attention.code(sum, weights, attention.mean_factor(weights)));
          }
        }
      };
}

Ints bias_offsets_for(const Shape& bias, Shape scores) {
  Shape strides = broadcast_strides(bias, scores);
  require(bias.back() == scores.back(), "its bias has shape ", bias, ", and its scores ", scores);
  scores.pop_back();
  Ints offsets = {0};
  for (size_t axis = 0; axis < scores.size(); ++axis) {
    for (const int64_t outer : std::exchange(offsets, {})) {
      for (int64_t i = 0; i < scores[axis]; ++i) offsets.push_back(outer + i * strides[axis]);
    }
  }
  return offsets;
}

}  // namespace

AttentionShape AttentionShape::of(const Graph& graph, const Node& node) {
  const auto& p = node.parameters.as<FusedAttentionParameters>();
  const Shape& queries = graph.input(node, kQueries).shape;
  const Shape& bias = graph.input(node, kBias).shape;
  AttentionShape shape{.heads = queries[0],
                       .rows = queries[1],
                       .has_caches = node.has_input(kLength),
                       .most_keys = p.scores.back(),
                       .causal_queries = p.causal_queries,
                       .past = p.past,
                       .bias_offsets = bias.empty() ? Ints() : bias_offsets_for(bias, p.scores)};
  for (const int which : {0, 1}) {
    const Value& given = graph.input(node, kKeys + which);
    const int64_t width = given.shape.back();
    Rows& rows = which == 0 ? shape.keys : shape.values;
    rows = {static_cast<Input>(kKeys + which), width, shape.most_keys * width, width};
    if (!shape.has_caches) continue;
    rows = {static_cast<Input>(kKeyCache + which), width / shape.heads, width / shape.heads, width};
    shape.fresh = given.shape[0];
    shape.row_bytes[which] = width * size_of(given.type);
    // What it wrote into a converted copy would be lost.
    if (std::ranges::count(graph.inputs, node.inputs[rows.input], &Port::value) == 0 ||
        graph.input(node, rows.input).type != given.type) {
      fail(Status::kUnsupported,
           "it cannot use its cache in the form in which the session holds it; list one ",
           "runtime that takes the whole model, or a float32 one first");
    }
  }
  return shape;
}

int64_t AttentionShape::append(const Operands& operands) const {
  if (!has_caches) return past;
  const int64_t length = *operands.in<int32_t>(kLength);
  if (length < 0 || length + fresh > most_keys)
    fail(Status::kInternal, "its caches have no room after row ", length);
  for (const int which : {0, 1}) {
    std::copy_n(
        operands.in<std::byte>(kKeys + which), fresh * row_bytes[which],
        const_cast<std::byte*>(operands.in<std::byte>(kKeyCache + which)) + length * row_bytes[which]);
  }
  return length;
}

Encoding FixedAttention::bias_encoding() {
  return {.bits = 16, .scales = {std::numbers::ln2_v<float> / 256}, .zero_points = {kBiasZeroPoint}};
}

int32_t shift_query(const FixedAttention& attention, CodesIn query, std::span<int16_t> steps) {
  const auto depth = std::ssize(steps);
  int32_t sizes = 0;
  for (int64_t i = 0; i < depth; ++i) sizes += std::abs(query[i] - attention.query_zero_point);
  const int32_t shift = FixedAttention::query_shift(sizes, depth);
  for (int64_t i = 0; i < depth; ++i)
    steps[i] = static_cast<int16_t>(rounded_shift(query[i] - attention.query_zero_point, shift));
  return shift;
}

std::vector<Operator> fused_attention_operators() {
  constexpr size_t kActivations = AttentionShape::kLength;
  return {{.op = Op::kFusedAttention,
           .infer = infer_fused_attention,
           .prepare = prepare_fused_attention,
           .depth = fused_attention_depth,
           .data_inputs = kActivations,
           .is_part = true},
          {.op = Op::kFixedAttention,
           .prepare = prepare_fixed_attention,
           .depth = fused_attention_depth,
           .data_inputs = kActivations}};
}

}  // namespace staffa
