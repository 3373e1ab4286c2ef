// Fused attention, a query at a time. It reads keys and values where they lie, which suits a cache.
#include <cmath>

#include "backends/cpu/kernels.h"
#include "backends/cpu/matrices.h"
#include "backends/cpu/simd/attention.h"

namespace staffa::cpu {
namespace {

// What one query reads.
struct QueryTask {
  int64_t unit;  // Its place among the rows of all heads.
  HeadRows keys;
  HeadRows values;
};

HostKernel for_each_query(const Graph& graph, const Node& node, const AttentionShape& shape, Workers& workers,
                          const auto& attend) {
  const int64_t key_bytes = size_of(graph.input(node, shape.keys.input).type);
  const int64_t value_bytes = size_of(graph.input(node, shape.values.input).type);
  const auto run = [=, &workers](const Operands& operands) {
    const int64_t before = shape.append(operands);
    const int64_t work = shape.visible(shape.rows - 1, before) * shape.keys.depth;
    workers.run_ranges(shape.heads * shape.rows, work, [&](int64_t first, int64_t end, std::byte* scratch) {
      for (int64_t unit = first; unit < end; ++unit) {
        const auto head_of = [&](const AttentionShape::Rows& rows, int64_t bytes) {
          return HeadRows{operands.in<std::byte>(rows.input) + unit / shape.rows * rows.head_stride * bytes,
                          rows.stride, shape.visible(unit % shape.rows, before), rows.depth};
        };
        attend(operands, QueryTask{unit, head_of(shape.keys, key_bytes), head_of(shape.values, value_bytes)},
               scratch);
      }
    });
  };
  return {run, "fused attention"};
}

template <typename T>
const T* bias_of(const AttentionShape& shape, const Operands& operands, int64_t unit) {
  return shape.bias_offsets.empty() ? nullptr
                                    : operands.in<T>(AttentionShape::kBias) + shape.bias_offsets[unit];
}

HostKernel attention_on_floats(const Graph& graph, const Node& node, Workers& workers) {
  const AttentionShape shape = AttentionShape::of(graph, node);
  const float scale = node.parameters.as<FusedAttentionParameters>().scale;
  workers.reserve_scratch(shape.most_keys * int64_t{sizeof(float)});
  const Microkernels& kernels = workers.kernels();
  return for_each_query(graph, node, shape, workers,
                        [=, &kernels](const Operands& operands, const QueryTask& task, std::byte* scratch) {
                          const std::span scores(reinterpret_cast<float*>(scratch), task.keys.count);
                          kernels.attention->score_floats(
                              operands.in<float>(0) + task.unit * task.keys.length, task.keys, scores.data());
                          for (float& score : scores) score *= scale;
                          if (const auto* bias = bias_of<float>(shape, operands, task.unit)) {
                            for (float& score : scores) score += *bias++;
                          }
                          float* output = operands.out<float>() + task.unit * task.values.length;
                          if (std::ranges::all_of(scores, [](float score) { return score == -INFINITY; })) {
                            std::fill_n(output, task.values.length, 0.0F);
                            return;
                          }
                          softmax_of(kernels, scores.data(), task.keys.count);
                          kernels.attention->mix_floats(scores.data(), task.values, output);
                        });
}

HostKernel attention_on_codes(const Graph& graph, const Node& node, Workers& workers) {
  const AttentionShape shape = AttentionShape::of(graph, node);
  const CodeWidths widths(graph, node);
  const bool wide_keys = encoding_of(graph.input(node, shape.keys.input)).is_wide();
  const bool wide_values = encoding_of(graph.input(node, shape.values.input)).is_wide();
  ScratchLayout layout;
  const int64_t query_at = layout.add(shape.keys.depth * 2);
  const int64_t line_at = layout.add(shape.most_keys * 4);
  const int64_t sums_at = layout.add(shape.values.depth * 4);
  workers.reserve_scratch(layout.size());
  return for_each_query(
      graph, node, shape, workers,
      [=, &kernels = *workers.kernels().attention, attention = node.parameters.as<FixedAttention>()](
          const Operands& operands, const QueryTask& task, std::byte* scratch) {
        const std::span query(reinterpret_cast<int16_t*>(scratch + query_at), task.keys.length);
        auto* line = reinterpret_cast<uint32_t*>(scratch + line_at);
        auto* sums = reinterpret_cast<uint32_t*>(scratch + sums_at);
        const int32_t shift =
            shift_query(attention, widths.in(operands) + task.unit * task.keys.length, query);
        int32_t offset = 0;
        for (const int16_t step : query) offset += step * attention.key_zero_point;
        kernels.score_codes(query.data(), task.keys, wide_keys, line);
        const uint32_t weights = kernels.weigh(
            attention, shift, offset, bias_of<uint16_t>(shape, operands, task.unit), line, task.keys.count);
        kernels.mix_codes(line, task.values, wide_values, sums);
        const int32_t factor = attention.mean_factor(weights);
        const CodesOut output = widths.out(operands) + task.unit * task.values.length;
        for (int64_t i = 0; i < task.values.length; ++i)
          output.set(i, attention.code(sums[i], weights, factor));
      });
}

}  // namespace

std::optional<HostKernel> fused_attention_kernel(const Graph& graph, const Node& node, Workers& workers) {
  return (node.op == Op::kFixedAttention ? attention_on_codes : attention_on_floats)(graph, node, workers);
}

}  // namespace staffa::cpu
