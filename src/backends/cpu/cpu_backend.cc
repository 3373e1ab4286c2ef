#include "backends/cpu/cpu_backend.h"

#include "backends/cpu/kernels.h"

namespace staffa {
namespace {

void take_node(cpu::Fusion& fusion, const Node& node, cpu::Workers& workers) {
  const auto try_each = [&](std::initializer_list<decltype(&cpu::pool_kernel)> makers) {
    for (const auto make : makers) {
      if (fusion.is_taken(node)) return;
      if (auto kernel = make(fusion.graph(), node, workers)) fusion.take({&node}, std::move(*kernel));
    }
  };
  if (node.op == Op::kAttentionCore)
    return fusion.take({&node}, cpu::attention_kernel(fusion.graph(), node, workers));
  if (is_one_of(node.op, Op::kFusedAttention, Op::kFixedAttention))
    return try_each({cpu::fused_attention_kernel});
  if (is_one_of(node.op, Op::kRecurrent, Op::kFixedRecurrent)) return try_each({cpu::recurrent_kernel});
  for (const auto fuse : {cpu::fuse_layers, cpu::fuse_attention, cpu::fuse_copies}) {
    if (!fusion.is_taken(node)) fuse(fusion, node, workers);
  }
  try_each({cpu::matmul_kernel, cpu::pool_kernel, cpu::broadcast_kernel, cpu::line_kernel});
}

}  // namespace

bool CpuBackend::claims(const Graph& graph, const Node& node) const {
  return node.op == Op::kAttentionCore && workers_.kernels().lanes > 0 &&
         graph.output(node).type == Type::kFloat32 &&
         std::ranges::all_of(data_inputs(node), [&](ValueId id) { return graph.values[id].bytes() > 0; });
}

std::vector<HostKernel> CpuBackend::make_fast_kernels(const Subgraph& subgraph) {
  cpu::Fusion fusion(subgraph);
  for (const Node& node : subgraph.nodes) {
    if (workers_.kernels().lanes == 0 || writes_nothing(subgraph.graph, node)) continue;
    with_context([&] { return describe(node); }, [&] { take_node(fusion, node, workers_); });
  }
  return std::move(fusion).kernels();
}

}  // namespace staffa
