// Activations, arithmetic that broadcasts, and conversions to and from codes.
#include "backends/cpu/epilogue.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/walk_pieces.h"
#include "ops/binary.h"

namespace staffa::cpu {
namespace {

template <typename From, typename To, typename Convert>
HostKernel unary(const Value& output, Workers& workers, Convert convert) {
  return {[=, &workers, count = element_count(output.shape)](const Operands& operands) {
            workers.run_ranges(count, 1, [&](int64_t first, int64_t end, std::byte*) {
              convert(operands.in<From>(0) + first, operands.out<To>() + first, end - first);
            });
          },
          "elementwise"};
}

template <typename T>
HostKernel activate(const Value& output, Workers& workers, Activation activation) {
  return unary<T, T>(output, workers, [=](const T* from, T* to, int64_t count) {
    activation(reinterpret_cast<const std::byte*>(from), reinterpret_cast<std::byte*>(to), count);
  });
}

template <typename From, typename To>
HostKernel convert(const Value& codes, Workers& workers,
                   void (*kernel)(const From*, To*, int64_t, float, int32_t)) {
  return unary<From, To>(
      codes, workers,
      [=, scale = encoding_of(codes).scale(), zero_point = encoding_of(codes).zero_point()](
          const From* from, To* to, int64_t count) { kernel(from, to, count, scale, zero_point); });
}

template <typename T, typename Function, typename Settings>
HostKernel binary(const Graph& graph, const Node& node, Workers& workers, Function function,
                  Settings settings) {
  return {[=, &workers, walk = broadcast_walk<2>(graph, node)](const Operands& operands) {
            const auto steps = walk.row().strides;
            for_each_piece(walk, workers, [&](const auto& offsets, int64_t index, int64_t count) {
              function({operands.in<T>(0) + offsets[0], steps[0], operands.in<T>(1) + offsets[1], steps[1],
                        operands.out<T>() + index, count},
                       settings);
            });
          },
          "elementwise"};
}

}  // namespace

std::optional<HostKernel> elementwise_kernel(const Graph& graph, const Node& node, Workers& workers) {
  const Microkernels& kernels = workers.kernels();
  const Value& output = graph.output(node);
  const bool is_float = output.type == Type::kFloat32;
  if (const std::optional<Activation> activation = Activation::of(graph, node, kernels)) {
    return is_float ? activate<float>(output, workers, *activation)
                    : activate<uint8_t>(output, workers, *activation);
  }
  if (const Combine combine = kernels.find_combine(node.op); combine != nullptr && is_float) {
    return binary<float>(graph, node, workers, combine, node.clamp());
  }
  if (node.op == Op::kFixedAdd) {
    return binary<uint8_t>(graph, node, workers, kernels.add_codes, node.parameters.as<FixedAdd>());
  }
  if (node.op == Op::kFixedMul) {
    return binary<uint8_t>(graph, node, workers, kernels.multiply_codes, node.parameters.as<FixedMul>());
  }
  if (node.op == Op::kQuantize) return convert(output, workers, kernels.quantize);
  if (node.op == Op::kDequantize) return convert(graph.input(node, 0), workers, kernels.dequantize);
  return std::nullopt;
}

}  // namespace staffa::cpu
