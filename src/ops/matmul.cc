#include "ops/matmul.h"

#include "ops/clamp.h"

namespace staffa {
namespace {

std::vector<TensorInfo> infer(const Graph& graph, const Node& node) {
  require_float(graph.input(node, 0));
  require_float(graph.input(node, 1));
  return {{Type::kFloat32, MatMulShape::of(graph, node).output}};
}

// Sets each output to `finish` of the sum of its `product`s.
template <typename T, typename Product, typename Finish>
void multiply(const MatMulShape& shape, const Operands& operands, const Product& product,
              const Finish& finish) {
  shape.for_each_matrix([&](int64_t a_offset, int64_t b_offset, int64_t output_offset) {
    const T* a = operands.in<T>(0) + a_offset;
    const T* b = operands.in<T>(1) + b_offset;
    T* output = operands.out<T>() + output_offset;
    for (int64_t m = 0; m < shape.rows; ++m) {
      for (int64_t n = 0; n < shape.columns; ++n) {
        decltype(product(T{}, T{})) sum = 0;
        for (int64_t k = 0; k < shape.depth; ++k) {
          sum += product(a[m * shape.depth + k], b[k * shape.columns + n]);
        }
        output[m * shape.columns + n] = finish(sum);
      }
    }
  });
}

Kernel prepare_float(const Graph& graph, const Node& node) {
  return [shape = MatMulShape::of(graph, node), clamp = Clamp::of(node)](const Operands& operands) {
    multiply<float>(
        shape, operands, [](double a, double b) { return a * b; },
        [&](double sum) { return clamp(static_cast<float>(sum)); });
  };
}

Kernel prepare_fixed(const Graph& graph, const Node& node) {
  return [matmul = FixedMatMul::of(graph, node)](const Operands& operands) {
    multiply<uint8_t>(
        matmul.shape, operands,
        [&](int32_t a, int32_t b) { return (a - matmul.a_zero_point) * (b - matmul.b_zero_point); },
        [&](int32_t sum) { return matmul.output(matmul.rescale(sum)); });
  };
}

int64_t depth(const Graph& graph, const Node& node) { return graph.input(node, 0).shape.back(); }

}  // namespace

Shape batch_axes(const Shape& operand) {
  return {operand.begin(), operand.end() - std::min<int64_t>(std::ssize(operand), 2)};
}

MatMulShape MatMulShape::of(const Graph& graph, const Node& node) {
  const Shape& a = graph.input(node, 0).shape;
  const Shape& b = graph.input(node, 1).shape;
  require(!a.empty() && !b.empty() && a.back() == b[b.size() > 1 ? b.size() - 2 : 0],
          "it cannot multiply shapes ", a, " and ", b);
  const Shape batch = broadcast_shapes(batch_axes(a), batch_axes(b));
  MatMulShape shape{
      .rows = a.size() > 1 ? a[a.size() - 2] : 1,
      .depth = a.back(),
      .columns = b.size() > 1 ? b.back() : 1,
      .batch = batch,
      .batches = {batch, {broadcast_strides(batch_axes(a), batch), broadcast_strides(batch_axes(b), batch)}},
      .output = batch};
  if (a.size() > 1) shape.output.push_back(shape.rows);
  if (b.size() > 1) shape.output.push_back(shape.columns);
  return shape;
}

FixedMatMul FixedMatMul::of(const Graph& graph, const Node& node) {
  return {.shape = MatMulShape::of(graph, node),
          .a_zero_point = encoding_of(graph.input(node, 0)).zero_point(),
          .b_zero_point = encoding_of(graph.input(node, 1)).zero_point(),
          .rescale = lowered_table<Rescale>(node, "rescale")[0],
          .output = OutputCodes::of(graph, node)};
}

std::vector<Operator> matmul_operators() {
  return {{.name = "MatMul",
           .infer = infer,
           .prepare = prepare_float,
           .depth = depth,
           .data_inputs = 2,
           .takes_clamp = true},
          {.name = "FixedMatMul", .prepare = prepare_fixed, .depth = depth, .data_inputs = 2}};
}

}  // namespace staffa
