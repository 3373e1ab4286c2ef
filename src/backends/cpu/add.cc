// Add for operands of one shape, as in a residual connection.
#include "backends/cpu/kernels.h"
#include "base/arithmetic.h"
#include "ops/clamp.h"
#include "ops/elementwise.h"

namespace staffa::cpu {
namespace {

template <typename T, typename Combine>
HostKernel pairwise(int64_t count, Workers& workers, Combine combine) {
  static constexpr int64_t kTaskElements = 1 << 15;
  return {[=, &workers](const Operands& operands) {
    workers.run(ceil_div(count, kTaskElements), [&](int64_t task, std::byte*) {
      const int64_t first = task * kTaskElements;
      const T* a = operands.in<T>(0) + first;
      std::transform(a, a + std::min(kTaskElements, count - first), operands.in<T>(1) + first,
                     operands.out<T>() + first, combine);
    });
  }};
}

}  // namespace

std::optional<HostKernel> add_kernel(const Graph& graph, const Node& node, Workers& workers) {
  const bool is_float_add = node.op == "Add" && graph.output(node).type == Type::kFloat32;
  if (!is_float_add && node.op != "FixedAdd") return std::nullopt;
  if (graph.input(node, 0).shape != graph.input(node, 1).shape) return std::nullopt;
  const int64_t count = element_count(graph.output(node).shape);
  if (!is_float_add) return pairwise<uint8_t>(count, workers, FixedAdd::of(graph, node));
  return pairwise<float>(count, workers,
                         [clamp = Clamp::of(node)](float a, float b) { return clamp(a + b); });
}

}  // namespace staffa::cpu
