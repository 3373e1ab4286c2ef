// Attention as one kernel, in which only a band of the scores ever exists. It serves an AttentionCore, and
// the MatMul, scaling, masking, Softmax and MatMul that exporters write in its place.
#include "ops/attention.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/matrices.h"
#include "ops/normalization.h"

namespace staffa::cpu {
namespace {

constexpr int64_t kQueryRows = 4 * kTileRows;

// Arithmetic between the scores and a tensor that broadcasts to them.
struct Adjustment {
  // That tensor is input `its_other` of the node, and comes first only as input 0.
  Adjustment(const Graph& graph, const Node& its_node, size_t its_other, Shape scores,
             BlockKernel its_combine)
      : node(&its_node),
        combine(its_combine),
        settings{.clamp = its_node.clamp()},
        other(its_other),
        shape(std::move(scores)),
        strides(broadcast_strides(graph.input(its_node, other).shape, shape)) {}

  void apply(const Operands& operands, int64_t row, float* scores) const {
    const float* operand = operands.of(*node).in<float>(other);
    for (size_t axis = shape.size() - 1; axis-- > 0; row /= shape[axis]) {
      operand += row % shape[axis] * strides[axis];
    }
    Block block{
        {rows_in(scores, 0)}, {rows_in(operand, 0), 4, strides.back() == 0}, rows_out(scores, 0), 4, 1,
        shape.back()};
    if (other == 0) std::swap(block.a, block.b);
    combine(block, &settings);
  }

  const Node* node;
  BlockKernel combine;
  FloatSettings settings;
  size_t other;
  Shape shape;
  Shape strides;
};

struct Factor {
  // It multiplies a matrix of shape `left` by input `its_right` of the node.
  Factor(const Graph& graph, const Shape& left, const Node& its_node, size_t its_right,
         const Microkernels& kernels)
      : node(&its_node),
        right(its_right),
        shape(MatMulShape::of(left, graph.input(its_node, right).shape)),
        offsets(matrix_offsets(shape)),
        panels(kernels, kernels.floats, 1, shape.depth, shape.columns),
        clamp(its_node.clamp()) {}

  void pack(const Operands& operands, int64_t matrix, std::byte* packed) const {
    for (int64_t panel = 0; panel < panels.count(); ++panel) {
      pack_float_panel(panels, panel, operands.of(*node).in<float>(right) + offsets[matrix][1], shape.depth,
                       shape.columns, packed + panels.offset(panel));
    }
  }

  void multiply(const float* left, int64_t count, const std::byte* packed, float* output) const {
    Product product{.rows = rows_in(left, shape.depth), .row_count = count, .clamp = clamp, .next = packed};
    for (int64_t panel = 0; panel < panels.count(); ++panel) {
      product.columns = panels.columns(panel);
      product.sums = rows_out(output + panels.first_column(panel), shape.columns);
      panels.multiply(product, panel, packed + panels.offset(panel));
    }
  }

  const Node* node;
  size_t right;
  MatMulShape shape;
  std::vector<std::array<int64_t, 2>> offsets;
  Panels panels;
  Clamp clamp;
};

HostKernel make(const Factor& keys, const std::vector<Adjustment>& adjustments, const Factor& values,
                Workers& workers) {
  const int64_t rows = keys.shape.rows;
  const int64_t length = keys.shape.columns;
  const int64_t heads = std::ssize(keys.offsets);
  const int64_t stretches = std::min(ceil_div(workers.wanted_tasks(), heads), ceil_div(rows, kQueryRows));
  ScratchLayout layout;
  const int64_t keys_at = layout.add(keys.panels.bytes());
  const int64_t values_at = layout.add(values.panels.bytes());
  const int64_t scores_at = layout.add(kQueryRows * length * 4);
  workers.reserve_scratch(layout.size());
  const auto run = [=, &workers](const Operands& operands) {
    workers.run(heads * stretches, [&](int64_t task, std::byte* scratch) {
      const int64_t head = task / stretches;
      keys.pack(operands, head, scratch + keys_at);
      values.pack(operands, head, scratch + values_at);
      auto* scores = reinterpret_cast<float*>(scratch + scores_at);
      const int64_t end = rows * (task % stretches + 1) / stretches;
      for (int64_t first = rows * (task % stretches) / stretches; first < end; first += kQueryRows) {
        const int64_t count = std::min(kQueryRows, end - first);
        keys.multiply(operands.in<float>(0) + keys.offsets[head][0] + first * keys.shape.depth, count,
                      scratch + keys_at, scores);
        for (int64_t row = 0; row < count; ++row) {
          float* line = scores + row * length;
          for (const Adjustment& adjustment : adjustments) {
            adjustment.apply(operands, head * rows + first + row, line);
          }
          softmax_of(workers.kernels(), line, length);
        }
        values.multiply(
            scores, count, scratch + values_at,
            operands.of(*values.node).out<float>() + (head * rows + first) * values.shape.columns);
      }
    });
  };
  return {run, "attention"};
}

}  // namespace

HostKernel attention_kernel(const Graph& graph, const Node& core, Workers& workers) {
  const Factor keys(graph, graph.input(core, 0).shape, core, 1, workers.kernels());
  std::vector<Adjustment> bias;
  if (core.has_input(3)) {
    bias.emplace_back(graph, core, 3, core.parameters.as<AttentionCoreParameters>().scores,
                      workers.kernels().find_float_kernel(Op::kAdd));
  }
  return make(keys, bias, {graph, keys.shape.output, core, 2, workers.kernels()}, workers);
}

void fuse_attention(Fusion& fusion, const Node& node, Workers& workers) {
  const Graph& graph = fusion.graph();
  const auto is_product = [&](const Node& matmul) {
    return matmul.op == Op::kMatMul && graph.output(matmul).type == Type::kFloat32 &&
           graph.output(matmul).bytes() > 0 && graph.input(matmul, 0).bytes() > 0 &&
           graph.input(matmul, 0).shape.size() > 1 && graph.input(matmul, 1).shape.size() > 1;
  };
  if (!is_product(node)) return;
  const Value& scores = graph.output(node);
  const auto keeps_lines = [&](const Node& next) {
    const Value& output = graph.output(next);
    return output.type == Type::kFloat32 && output.bytes() == scores.bytes() && !output.shape.empty() &&
           output.shape.back() == scores.shape.back();
  };
  const auto is_alias = [&](const Node& next) { return operator_of(next).is_alias && keeps_lines(next); };
  const auto adjusts = [&](const Node& next) {
    return is_one_of(next.op, Op::kAdd, Op::kSub, Op::kMul, Op::kDiv) && keeps_lines(next);
  };
  const auto normalizes = [&](const Node& next) {
    return next.op == Op::kSoftmax && softmax_split(graph, next).inner == 1 &&
           softmax_split(graph, next).length == scores.shape.back();
  };
  Chain chain(fusion, node);
  std::vector<Adjustment> adjustments;
  while (chain.extend_if(is_alias) || chain.extend_if(adjusts)) {
    if (const BlockKernel combine = workers.kernels().find_float_kernel(chain.last().op))
      adjustments.emplace_back(graph, chain.last(), chain.other_input(), chain.result().shape, combine);
  }
  if (!chain.extend_if(normalizes)) return;
  while (chain.extend_if(is_alias)) continue;
  if (!chain.extend_if(is_product) || chain.other_input() != 1) return;
  const Factor keys(graph, graph.input(node, 0).shape, node, 1, workers.kernels());
  const Factor values(graph, graph.input(chain.last(), 0).shape, chain.last(), 1, workers.kernels());
  if (values.shape.rows != keys.shape.rows || values.offsets.size() != keys.offsets.size()) return;
  fusion.take(chain.nodes(), make(keys, adjustments, values, workers));
}

}  // namespace staffa::cpu
