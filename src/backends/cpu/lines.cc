// The operators that work along lines: Softmax, LayerNorm and resampling.
#include "backends/cpu/kernels.h"

namespace staffa::cpu {
namespace {

// Lines that are worked on side by side, at a time.
constexpr int64_t kSideBySide = 4 * kSpareChannels;

// A node's input as [outer, length, inner], and its output as the same with another length.
struct LineLayout {
  LineLayout(const Graph& graph, const Node& node, const AxisSplit& input)
      : split(input),
        input_bytes(size_of(graph.input(node, 0).type)),
        output_bytes(size_of(graph.output(node).type)),
        positions(element_count(graph.output(node).shape) / input.lines()) {}

  // With a row for each element of a line.
  RowsIn input(const Operands& operands, int64_t outer) const {
    return RowsIn{operands.in<std::byte>(0), split.inner * input_bytes}.from_row(outer * split.length);
  }
  RowsOut output(const Operands& operands, int64_t outer) const {
    return RowsOut{operands.out<std::byte>(), split.inner * output_bytes}.from_row(outer * positions);
  }
  Lines lines(RowsIn from, RowsOut to, int64_t count, std::byte* scratch) const {
    return {from, to, positions, count, input_bytes, output_bytes, reinterpret_cast<int32_t*>(scratch)};
  }

  AxisSplit split;
  int64_t input_bytes;
  int64_t output_bytes;
  int64_t positions;
};

// In these four, `work(operands, lines)` runs the kernel, which needs `scratch` bytes.
template <typename Work>
HostKernel one_by_one(const LineLayout& layout, int64_t scratch_bytes, Workers& workers, Work work) {
  workers.reserve_scratch(scratch_bytes);
  const auto run = [=, &workers](const Operands& operands) {
    workers.run_ranges(layout.split.outer, layout.split.length,
                       [&](int64_t first, int64_t end, std::byte* scratch) {
                         for (int64_t line = first; line < end; ++line) {
                           work(operands, layout.lines({layout.input(operands, line).data},
                                                       {layout.output(operands, line).data}, 1, scratch));
                         }
                       });
  };
  return {run, "lines"};
}

// Calls `visit(input, output, count, scratch)` for groups of lines that lie side by side.
template <typename Visit>
void for_each_group(const LineLayout& layout, int64_t most, const Operands& operands, Workers& workers,
                    const Visit& visit) {
  const int64_t groups = ceil_div(layout.split.inner, most);
  workers.run_ranges(layout.split.outer * groups, layout.positions * std::min(most, layout.split.inner),
                     [&](int64_t first, int64_t end, std::byte* scratch) {
                       for (int64_t group = first; group < end; ++group) {
                         const int64_t line = group % groups * most;
                         visit(layout.input(operands, group / groups) + line * layout.input_bytes,
                               layout.output(operands, group / groups) + line * layout.output_bytes,
                               std::min(most, layout.split.inner - line), scratch);
                       }
                     });
}

template <typename Work>
HostKernel side_by_side(const LineLayout& layout, int64_t scratch_bytes, Workers& workers, Work work) {
  workers.reserve_scratch(scratch_bytes);
  const int64_t most =
      std::max(round_up(ceil_div(layout.split.lines(), workers.wanted_tasks()), kSpareChannels), kSideBySide);
  const auto run = [=, &workers](const Operands& operands) {
    for_each_group(layout, most, operands, workers,
                   [&](RowsIn input, RowsOut output, int64_t count, std::byte* scratch) {
                     work(operands, layout.lines(input, output, count, scratch));
                   });
  };
  return {run, "lines"};
}

// Lines that lie side by side are transposed, so that each one's elements follow each other.
template <typename Work>
HostKernel turned_apart(const LineLayout& layout, Workers& workers, Work work) {
  const int64_t length = layout.split.length;
  const int64_t most = std::min(kMostLanes, layout.split.inner);
  ScratchLayout parts;
  parts.add(most * length * layout.input_bytes);
  const int64_t results_at = parts.add(most * length * layout.output_bytes);
  workers.reserve_scratch(parts.size());
  const auto run = [=, &workers](const Operands& operands) {
    for_each_group(
        layout, most, operands, workers,
        [&](RowsIn input, RowsOut output, int64_t count, std::byte* scratch) {
          const RowsOut lines{scratch, length * layout.input_bytes};
          const RowsOut results{scratch + results_at, length * layout.output_bytes};
          workers.kernels().transpose[layout.input_bytes](input, length, count, lines);
          for (int64_t line = 0; line < count; ++line) {
            work(operands,
                 layout.lines({lines.from_row(line).data}, {results.from_row(line).data}, 1, nullptr));
          }
          workers.kernels().transpose[layout.output_bytes](results.to_read(), count, length, output);
        });
  };
  return {run, "lines"};
}

// Where few lines lie side by side, those of many places on the outer axes are transposed so that they do.
template <typename Work>
HostKernel turned_together(const LineLayout& layout, int64_t scratch_bytes, Workers& workers, Work work) {
  const int64_t inner = layout.split.inner;
  const int64_t inputs = layout.split.length * inner;
  const int64_t outputs = layout.positions * inner;
  const int64_t most =
      std::min(inputs + outputs < kSideBySide ? kSideBySide : kSpareChannels, layout.split.outer);
  ScratchLayout parts;
  parts.add(scratch_bytes);
  const int64_t turned_at = parts.add(checked_mul(most, inputs * layout.input_bytes));
  const int64_t results_at = parts.add(checked_mul(most, outputs * layout.output_bytes));
  workers.reserve_scratch(parts.size());
  const auto run = [=, &workers](const Operands& operands) {
    workers.run_ranges(
        ceil_div(layout.split.outer, most), most * outputs,
        [&](int64_t first, int64_t end, std::byte* scratch) {
          for (int64_t outer = first * most; outer < end * most; outer += most) {
            const int64_t count = std::min(most, layout.split.outer - outer);
            const RowsOut turned{scratch + turned_at, count * layout.input_bytes};
            const RowsOut results{scratch + results_at, count * layout.output_bytes};
            workers.kernels().transpose[layout.input_bytes](
                {layout.input(operands, outer).data, inputs * layout.input_bytes}, count, inputs, turned);
            work(operands, layout.lines({turned.data, turned.pitch * inner},
                                        {results.data, results.pitch * inner}, count * inner, scratch));
            workers.kernels().transpose[layout.output_bytes](
                results.to_read(), outputs, count,
                {layout.output(operands, outer).data, outputs * layout.output_bytes});
          }
        });
  };
  return {run, "lines"};
}

template <typename Settings>
auto work_of(LineKernel kernel, Settings settings) {
  return [=](const Operands&, const Lines& lines) { kernel(lines, &settings); };
}

template <typename Settings>
HostKernel softmax(const LineLayout& layout, LineKernel kernel, const Settings& settings, Workers& workers) {
  const AxisSplit& split = layout.split;
  const bool is_long = split.inner == 1 && (split.length >= kSpareChannels || split.outer < kMostLanes);
  const int64_t words = is_long ? split.length + kSpareChannels : split.length * kSpareChannels;
  const int64_t scratch_bytes = layout.input_bytes < 4 ? words * 4 : 0;
  const auto work = work_of(kernel, settings);
  if (is_long) return one_by_one(layout, scratch_bytes, workers, work);
  return split.inner < kMostLanes ? turned_together(layout, scratch_bytes, workers, work)
                                  : side_by_side(layout, scratch_bytes, workers, work);
}

template <typename Work>
HostKernel layer_norm(const LineLayout& layout, Workers& workers, const Work& work) {
  return layout.split.inner == 1 ? one_by_one(layout, 0, workers, work) : turned_apart(layout, workers, work);
}

HostKernel resample(const Graph& graph, const Node& node, LineKernel kernel, const Resampling& settings,
                    Workers& workers) {
  const LineLayout layout(graph, node, AxisSplit::around(graph.input(node, 0).shape, axis_of(graph, node)));
  const auto work = work_of(kernel, settings);
  const bool fills_vectors =
      layout.split.inner >= (layout.input_bytes < 4 ? 2 : 1) * workers.kernels().lanes / 2;
  return fills_vectors ? side_by_side(layout, 0, workers, work) : turned_together(layout, 0, workers, work);
}

}  // namespace

std::optional<HostKernel> line_kernel(const Graph& graph, const Node& node, Workers& workers) {
  const Microkernels& kernels = workers.kernels();
  const auto& p = node.parameters;
  switch (node.op) {
    case Op::kSoftmax:
      return softmax({graph, node, softmax_split(graph, node)}, kernels.softmax, 0, workers);
    case Op::kWideSoftmax:
      return softmax({graph, node, p.as<WideSoftmax>().split}, kernels.wide_softmax, p.as<WideSoftmax>(),
                     workers);
    case Op::kFixedSoftmax:
      if (p.as<FixedSoftmax>().split.length > WideSoftmax::kLongest) return std::nullopt;
      return softmax({graph, node, p.as<FixedSoftmax>().split}, kernels.narrow_softmax, p.as<FixedSoftmax>(),
                     workers);
    case Op::kFixedLayerNorm:
      return layer_norm({graph, node, p.as<FixedLayerNorm>().split}, workers,
                        work_of(kernels.normalize_codes, p.as<FixedLayerNorm>()));
    case Op::kLayerNorm:
      return layer_norm({graph, node, layer_norm_split(graph, node)}, workers,
                        [kernel = kernels.normalize, norm = p.as<LayerNormParameters>()](
                            const Operands& operands, const Lines& line) {
                          const Normalization settings{operands.in<float>(1), operands.in<float>(2),
                                                       norm.epsilon, !norm.is_uncentered};
                          kernel(line, &settings);
                        });
    case Op::kResample: {
      const auto& mix = p.as<ResampleParameters>();
      return resample(graph, node, kernels.resample, {mix.sources.data(), mix.weights.data(), mix.taps},
                      workers);
    }
    case Op::kFixedResample: {
      const auto& mix = p.as<FixedResampleParameters>();
      return resample(
          graph, node, kernels.resample_codes,
          {mix.sources.data(), mix.shares.data(), mix.taps, encoding_of(graph.input(node, 0)).zero_point(),
           mix.rescale, OutputCodes::of(graph, node)},
          workers);
    }
    default:
      return std::nullopt;
  }
}

}  // namespace staffa::cpu
