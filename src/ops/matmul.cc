#include "ops/matmul.h"

#include "ops/families.h"

namespace staffa {
namespace {

std::vector<TensorInfo> infer(const Graph& graph, const Node& node) {
  const Value& a = graph.input(node, 0);
  require_same_type(a, graph.input(node, 1));
  if (node.limits) require_float(a);
  if (const auto rank = node.parameters.as<MatMulParameters>().rank) require_rank(a, *rank);
  return {{a.real_type(), MatMulShape::of(graph, node).output}};
}

std::vector<TensorInfo> infer_integer(const Graph& graph, const Node& node) {
  require_type(graph.input(node, 0), Type::kInt16);
  return {{Type::kInt32, infer(graph, node)[0].shape}};
}

// Sets each output to `finish` of the sum of its `product`s.
template <typename T, typename Product, typename Finish>
Kernel multiplying(const MatMulShape& shape, Product product, Finish finish) {
  using Sum = decltype(product(T{}, T{}));
  return [=, sums = make_scratch<Sum>(shape.columns)](const Operands& operands) {
    shape.for_each_matrix([&](int64_t a_offset, int64_t b_offset, int64_t output_offset) {
      const T* a = operands.in<T>(0) + a_offset;
      auto* output = operands.out<decltype(finish(Sum{}))>() + output_offset;
      for (int64_t m = 0; m < shape.rows; ++m) {
        std::ranges::fill(*sums, 0);
        const T* b = operands.in<T>(1) + b_offset;
        for (const T left : std::span(a + m * shape.depth, shape.depth)) {
          for (Sum& sum : *sums) sum += product(left, *b++);
        }
        output = std::ranges::transform(*sums, output, finish).out;
      }
    });
  };
}

// Integers wrap.
template <typename T, typename Result = T>
Kernel multiplying_as(const MatMulShape& shape) {
  using Sum = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
  return multiplying<T>(
      shape, [](T a, T b) { return static_cast<Sum>(a) * static_cast<Sum>(b); },
      [](Sum sum) { return static_cast<Result>(sum); });
}

Kernel prepare_plain(const Graph& graph, const Node& node) {
  const MatMulShape shape = MatMulShape::of(graph, node);
  const Type type = graph.output(node).type;
  if (type == Type::kFloat64) return multiplying_as<double>(shape);
  if (is_integer(type) && size_of(type) == 4) return multiplying_as<uint32_t>(shape);
  if (is_integer(type) && size_of(type) == 8) return multiplying_as<uint64_t>(shape);
  if (type != Type::kFloat32) fail(Status::kUnsupported, "it is not supported on ", type);
  return multiplying<float>(
      shape, [](double a, double b) { return a * b; },
      [clamp = node.clamp()](double sum) { return clamp(static_cast<float>(sum)); });
}

Kernel prepare_integer(const Graph& graph, const Node& node) {
  return multiplying_as<int16_t, int32_t>(MatMulShape::of(graph, node));
}

Kernel prepare_fixed(const Graph& graph, const Node& node) {
  return [matmul = FixedMatMul::of(graph, node), widths = CodeWidths(graph, node)](const Operands& operands) {
    const MatMulShape& shape = matmul.shape;
    shape.for_each_matrix([&](int64_t a_offset, int64_t b_offset, int64_t output_offset) {
      for (int64_t i = 0; i < shape.rows * shape.columns; ++i) {
        const CodesIn a = widths.in(operands, 0) + (a_offset + i / shape.columns * shape.depth);
        const CodesIn b = widths.in(operands, 1) + (b_offset + i % shape.columns);
        int64_t sum = 0;
        for (int64_t k = 0; k < shape.depth; ++k) {
          sum += int64_t{a[k] - matmul.a_zero_point} * (b[k * shape.columns] - matmul.b_zero_point);
        }
        widths.out(operands).set(output_offset + i, matmul.code(sum));
      }
    });
  };
}

int64_t depth(const Graph& graph, const Node& node) { return graph.input(node, 0).shape.back(); }

}  // namespace

Shape batch_axes(const Shape& operand) {
  return {operand.begin(), operand.end() - std::min<int64_t>(std::ssize(operand), 2)};
}

MatMulShape MatMulShape::of(const Shape& a, const Shape& b) {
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
          .rescale = node.parameters.as<FixedMatMulParameters>().rescale,
          .output = OutputCodes::of(graph, node),
          .drop = node.parameters.as<FixedMatMulParameters>().drop};
}

std::vector<Operator> matmul_operators() {
  return {{.op = Op::kMatMul,
           .infer = infer,
           .prepare = prepare_plain,
           .depth = depth,
           .data_inputs = 2,
           .takes_clamp = true},
          {.op = Op::kIntegerMatMul,
           .infer = infer_integer,
           .prepare = prepare_integer,
           .depth = depth,
           .data_inputs = 2},
          {.op = Op::kFixedMatMul, .prepare = prepare_fixed, .depth = depth, .data_inputs = 2}};
}

}  // namespace staffa
