// The operators that work along lines: Softmax, LayerNorm and resampling.
#include "backends/cpu/kernels.h"
#include "ops/normalization.h"

namespace staffa::cpu {
namespace {

// `line(operands, index)` writes `size` elements.
template <typename Line>
HostKernel for_each_line(int64_t lines, int64_t size, Workers& workers, Line line) {
  return {[=, &workers](const Operands& operands) {
            workers.run_ranges(lines, size, [&](int64_t first, int64_t end, std::byte*) {
              for (int64_t index = first; index < end; ++index) line(operands, index);
            });
          },
          "lines"};
}

std::optional<HostKernel> softmax(const AxisSplit& split, Workers& workers) {
  if (split.inner != 1) return std::nullopt;
  return for_each_line(
      split.outer, split.length, workers,
      [size = split.length, kernel = workers.kernels().softmax](const Operands& operands, int64_t line) {
        kernel(operands.in<float>(0) + line * size, operands.out<float>() + line * size, size);
      });
}

std::optional<HostKernel> layer_norm(const Graph& graph, const Node& node, Workers& workers) {
  const AxisSplit split = layer_norm_split(graph, node);
  if (split.inner != 1) return std::nullopt;
  return for_each_line(
      split.outer, split.length, workers,
      [size = split.length, kernel = workers.kernels().normalize,
       p = node.parameters.as<LayerNormParameters>()](const Operands& operands, int64_t line) {
        kernel(operands.in<float>(0) + line * size, operands.out<float>() + line * size, size,
               {operands.in<float>(1), operands.in<float>(2), p.epsilon, !p.is_uncentered});
      });
}

std::optional<HostKernel> resample(const Graph& graph, const Node& node, Workers& workers) {
  const AxisSplit split = AxisSplit::around(graph.input(node, 0).shape, axis_of(graph, node));
  if (split.inner < 4) return std::nullopt;
  const auto& p = node.parameters.as<ResampleParameters>();
  return for_each_line(
      split.outer * p.positions(), split.inner, workers,
      [split, length = p.positions(), taps = p.taps, kernel = workers.kernels().mix_floats,
       places = p.sources.data(), weights = p.weights.data()](const Operands& operands, int64_t line) {
        const int64_t entry = line % length * taps;
        kernel(operands.in<float>(0) + line / length * split.length * split.inner, places + entry,
               weights + entry, taps, operands.out<float>() + line * split.inner, split.inner);
      });
}

template <typename Normalization>
HostKernel normalize_codes(const Graph& graph, const Node& node, Workers& workers) {
  const auto& rule = node.parameters.as<Normalization>();
  return for_each_line(rule.split.lines(), rule.split.length, workers,
                       [rule, widths = CodeWidths(graph, node)](const Operands& operands, int64_t line) {
                         const int64_t start = rule.split.start(line);
                         run_line(rule, widths.in(operands) + start, widths.out(operands) + start);
                       });
}

}  // namespace

std::optional<HostKernel> line_kernel(const Graph& graph, const Node& node, Workers& workers) {
  if (node.op == Op::kSoftmax) return softmax(softmax_split(graph, node), workers);
  if (node.op == Op::kLayerNorm) return layer_norm(graph, node, workers);
  if (node.op == Op::kWideSoftmax) return normalize_codes<WideSoftmax>(graph, node, workers);
  if (node.op == Op::kFixedLayerNorm) return normalize_codes<FixedLayerNorm>(graph, node, workers);
  if (node.op == Op::kResample) return resample(graph, node, workers);
  return std::nullopt;
}

}  // namespace staffa::cpu
