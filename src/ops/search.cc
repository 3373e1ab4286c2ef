// Operators that find elements, and give int64 positions. NaN counts as larger than any number.
//
// TopIndices(x, k) gives the places of the k largest, or else smallest, along an axis.
//
// Two have results whose size depends on the data. They pad them, and give the count as their last output:
// FindTrue(x) gives the coordinates of a bool tensor's true elements, as [rank, count].
// FindUnique(x) compares the slices along axis 0, and gives ONNX Unique's indices, inverse indices and
// counts.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/families.h"

namespace staffa {
namespace {

// Whether the element at one index is less than that at another.
using Less = bool (*)(const std::byte* data, int64_t a, int64_t b);

Less less_for(Type type) {
  return visit_arithmetic(bool_as_byte(type), []<typename T>(T) -> Less {
    return [](const std::byte* data, int64_t a, int64_t b) {
      const T x = reinterpret_cast<const T*>(data)[a];
      const T y = reinterpret_cast<const T*>(data)[b];
      return x < y || (std::isnan(y) && !std::isnan(x));
    };
  });
}

std::vector<TensorInfo> infer_top(const Graph& graph, const Node& node) {
  Shape shape = graph.input(node, 0).shape;
  int64_t& length = shape[axis_of(graph, node)];
  const Ints k = sizes_in(graph.input(node, 1));
  require(k.size() == 1 && k[0] >= 0 && k[0] <= length, "it cannot take the top ", k, " of ", length);
  length = k[0];
  return {{Type::kInt64, shape}};
}

Kernel prepare_top(const Graph& graph, const Node& node) {
  const AxisSplit from = AxisSplit::around(graph.input(node, 0).shape, axis_of(graph, node));
  return [from, to = AxisSplit::around(graph.output(node).shape, axis_of(graph, node)),
          less = less_for(graph.input(node, 0).type), p = node.parameters.as<TopIndicesParameters>(),
          order = make_scratch<int64_t>(from.length)](const Operands& operands) {
    const auto* data = operands.in<std::byte>(0);
    for (int64_t line = 0; line < from.lines(); ++line) {
      const auto below = [&, start = from.start(line)](int64_t a, int64_t b) {
        return less(data, start + a * from.inner, start + b * from.inner);
      };
      std::iota(order->begin(), order->end(), 0);
      std::ranges::partial_sort(*order, order->begin() + to.length, [&](int64_t a, int64_t b) {
        if (below(a, b)) return !p.finds_largest;
        if (below(b, a)) return p.finds_largest;
        return p.prefers_last ? a > b : a < b;
      });
      for (int64_t i = 0; i < to.length; ++i) {
        operands.out<int64_t>()[to.start(line) + i * to.inner] = (*order)[i];
      }
    }
  };
}

std::vector<TensorInfo> infer_find_true(const Graph& graph, const Node& node) {
  const Value& input = graph.input(node, 0);
  require_type(input, Type::kBool);
  // NumPy and ONNX Runtime treat a scalar as a list of one.
  return {{Type::kInt64, {std::max<int64_t>(std::ssize(input.shape), 1), element_count(input.shape)}},
          {Type::kInt64, {1}}};
}

Kernel prepare_find_true(const Graph& graph, const Node& node) {
  Shape shape = graph.input(node, 0).shape;
  if (shape.empty()) shape = {1};
  return [shape, strides = dense_strides(shape), count = element_count(shape)](const Operands& operands) {
    int64_t& found = *operands.out<int64_t>(1) = 0;
    for (int64_t i = 0; i < count; ++i) {
      if (operands.in<uint8_t>(0)[i] == 0) continue;
      for (size_t d = 0; d < shape.size(); ++d) {
        operands.out<int64_t>()[d * count + found] = i / strides[d] % shape[d];
      }
      ++found;
    }
  };
}

std::vector<TensorInfo> infer_unique(const Graph& graph, const Node& node) {
  const TensorInfo list{Type::kInt64,
                        {graph.input(node, 0).shape[normalize_axis(0, graph.input(node, 0).shape.size())]}};
  return {list, list, list, {Type::kInt64, {1}}};
}

Kernel prepare_unique(const Graph& graph, const Node& node) {
  const AxisSplit split = AxisSplit::around(graph.input(node, 0).shape, 0);
  return [split, less = less_for(graph.input(node, 0).type),
          sorted = node.parameters.as<FindUniqueParameters>().is_sorted,
          scratch = make_scratch<int64_t>(split.length)](const Operands& operands) {
    const auto compare = [&, data = operands.in<std::byte>(0)](int64_t a, int64_t b) {
      for (int64_t i = 0; i < split.inner; ++i) {
        if (less(data, a * split.inner + i, b * split.inner + i)) return -1;
        if (less(data, b * split.inner + i, a * split.inner + i)) return 1;
      }
      return 0;
    };
    std::vector<int64_t>& order = *scratch;
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order,
                      [&](int64_t a, int64_t b) { return std::pair(compare(a, b), a) < std::pair(0, b); });

    auto* firsts = operands.out<int64_t>(0);
    auto* inverse = operands.out<int64_t>(1);
    auto* counts = operands.out<int64_t>(2);
    int64_t& found = *operands.out<int64_t>(3) = 0;
    for (const int64_t slice : order) {
      if (found == 0 || compare(firsts[found - 1], slice) != 0) firsts[found++] = slice;
      inverse[slice] = firsts[found - 1];
    }
    if (!sorted) std::sort(firsts, firsts + found);
    // `order` now maps the first slice of each kind to its place in the result.
    for (int64_t i = 0; i < found; ++i) counts[order[firsts[i]] = i] = 0;
    for (int64_t i = 0; i < split.length; ++i) ++counts[inverse[i] = order[inverse[i]]];
  };
}

}  // namespace

std::vector<Operator> search_operators() {
  return {{.op = Op::kTopIndices,
           .infer = infer_top,
           .prepare = prepare_top,
           .size_inputs = inputs_at(1),
           .layout = LayoutRule::kAlongAxis},
          {.op = Op::kFindTrue, .infer = infer_find_true, .prepare = prepare_find_true},
          {.op = Op::kFindUnique, .infer = infer_unique, .prepare = prepare_unique}};
}

}  // namespace staffa
