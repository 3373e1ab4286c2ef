// The product of two activations. The right-hand one is packed in every run, unless it is one constant
// matrix.
#include "ops/matmul.h"

#include "backends/cpu/kernels.h"
#include "backends/cpu/panels.h"
#include "ops/clamp.h"

namespace staffa::cpu {
namespace {

constexpr int64_t kBandRows = 4 * kTileRows;

// `from_a` and `from_b` turn an element into an operand; `finish` turns a sum into an element.
template <typename Element, typename Operand, typename Convert, typename Finish>
HostKernel make(const Graph& graph, const Node& node, Workers& workers, Convert from_a, Convert from_b,
                Finish finish) {
  using Result = decltype(finish(typename Panels<Operand>::Sum{}));
  const MatMulShape shape = MatMulShape::of(graph, node);
  const auto pack = [=](Panels<Operand>& panels, const Element* b) {
    panels.pack([&](int64_t k, int64_t column) { return from_b(b[k * shape.columns + column]); });
  };
  const Value& right = graph.input(node, 1);
  const bool is_constant = right.constant && right.shape.size() == 2;
  const auto repacked = is_constant ? nullptr : std::make_shared<Panels<Operand>>(shape.depth, shape.columns);
  const std::shared_ptr<const Panels<Operand>> panels =
      !is_constant ? repacked : workers.packed(right, {}, [&] {
        Panels<Operand> made(shape.depth, shape.columns);
        pack(made, right.constant->elements<Element>().data());
        return made;
      });
  const int64_t stride = panels->padded_depth();
  workers.reserve_scratch(kBandRows * stride * int64_t{sizeof(Operand)});
  const auto multiply = [=, &workers](const Element* a, const Element* b, Result* output) {
    if (repacked != nullptr) pack(*repacked, b);
    workers.run(ceil_div(shape.rows, kBandRows), [&](int64_t band, std::byte* scratch) {
      const int64_t first = band * kBandRows;
      const int64_t rows = std::min(kBandRows, shape.rows - first);
      auto* left = reinterpret_cast<Operand*>(scratch);
      for (int64_t row = 0; row < rows; ++row) {
        const Element* source = a + (first + row) * shape.depth;
        std::transform(source, source + shape.depth, left + row * stride, from_a);
      }
      for (int64_t p = 0; p < panels->count(); ++p) {
        panels->multiply(left, stride, rows, p, [&](int64_t row, int64_t column, auto sums) {
          std::ranges::transform(sums, output + (first + row) * shape.columns + column, finish);
        });
      }
    });
  };
  return {[=](const Operands& operands) {
            shape.for_each_matrix([&](int64_t a, int64_t b, int64_t output) {
              multiply(operands.in<Element>(0) + a, operands.in<Element>(1) + b,
                       operands.out<Result>() + output);
            });
          },
          panels->bytes()};
}

}  // namespace

std::optional<HostKernel> matmul_kernel(const Graph& graph, const Node& node, Workers& workers) {
  if (node.op == "MatMul" && graph.output(node).type == Type::kFloat32) {
    return make<float, float>(graph, node, workers, std::identity(), std::identity(), Clamp::of(node));
  }
  if (node.op == "IntegerMatMul") {
    return make<int16_t, int16_t>(graph, node, workers, std::identity(), std::identity(),
                                  [](int32_t sum) { return sum; });
  }
  if (node.op != "FixedMatMul") return std::nullopt;
  const FixedMatMul matmul = FixedMatMul::of(graph, node);
  const auto steps_from = [](int32_t zero_point) {
    return [=](uint8_t code) { return static_cast<int16_t>(code - zero_point); };
  };
  return make<uint8_t, int16_t>(
      graph, node, workers, steps_from(matmul.a_zero_point), steps_from(matmul.b_zero_point),
      [rescale = matmul.rescale, codes = matmul.output](int32_t sum) { return codes(rescale(sum)); });
}

}  // namespace staffa::cpu
