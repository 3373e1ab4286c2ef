#include "ops/movement.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/arithmetic.h"
#include "base/strided.h"
#include "ops/emitter.h"
#include "ops/families.h"

namespace staffa {
namespace {

std::vector<TensorInfo> infer_transpose(const Graph& graph, const Node& node) {
  const Value& input = graph.input(node, 0);
  return {{input.real_type(), permuted(input.shape, transpose_order(graph, node))}};
}

StridedSource transpose_source(const Graph& graph, const Node& node) {
  return {graph.output(node).shape,
          permuted(dense_strides(graph.input(node, 0).shape), transpose_order(graph, node))};
}

Values expand_move_axis(Emitter& e) {
  const size_t rank = e.rank(e.input(0));
  const auto from = static_cast<int64_t>(normalize_axis(e.parameters<MoveAxisParameters>().from, rank));
  Ints order = first_integers(rank);
  std::erase(order, from);
  order.insert(
      order.begin() + static_cast<int64_t>(normalize_axis(e.parameters<MoveAxisParameters>().to, rank)),
      from);
  return {e.transpose(e.input(0), order)};
}

std::vector<TensorInfo> infer_rearrange(const Graph& graph, const Node& node) {
  const Value& input = graph.input(node, 0);
  const auto& copy = node.parameters.as<Rearrangement>();
  require_rank(input, copy.starts.size());
  Shape shape(input.shape.size(), 1);
  Ints lowest = copy.starts;
  Ints highest = copy.starts;
  for (const auto& [to_axis, size, from_axis, step] : copy.factors) {
    require(size >= 0, "it would give an axis the size ", size);
    shape[to_axis] = checked_mul(shape[to_axis], size);
    int64_t& limit = (step < 0 ? lowest : highest)[from_axis];
    limit = checked_add(limit, checked_mul(size - 1, step));
  }
  for (size_t d = 0; d < shape.size() && element_count(shape) > 0; ++d) {
    require(lowest[d] >= 0 && highest[d] < input.shape[d], "it reads outside its input of shape ",
            input.shape);
  }
  if (std::ranges::count_if(copy.factors, [](const auto& factor) { return factor.size > 1; }) >
      int64_t{kMaxRank}) {
    fail(Status::kUnsupported, "it walks more than ", kMaxRank, " axes at once");
  }
  return {{input.real_type(), shape}};
}

StridedSource rearrange_source(const Graph& graph, const Node& node) {
  Rearrangement copy = node.parameters.as<Rearrangement>();
  std::ranges::stable_sort(copy.factors, {}, &Rearrangement::Factor::to_axis);
  const Shape strides = dense_strides(graph.input(node, 0).shape);
  StridedSource source{
      .offset = std::inner_product(strides.begin(), strides.end(), copy.starts.begin(), int64_t{0})};
  for (const Rearrangement::Factor& factor : copy.factors) {
    if (factor.size == 1) continue;
    source.sizes.push_back(factor.size);
    source.strides.push_back(factor.step * strides[factor.from_axis]);
  }
  return source;
}

Kernel prepare_strided_copy(const Graph& graph, const Node& node) {
  const int64_t size = size_of(graph.output(node).type);
  const StridedSource source = operator_of(node).source(graph, node);
  const StridedCopy copy(source.sizes, scaled(source.strides, size),
                         scaled(dense_strides(source.sizes), size), size);
  return [copy, offset = source.offset * size](const Operands& operands) {
    copy(operands.in<std::byte>(0) + offset, operands.out<std::byte>());
  };
}

std::vector<TensorInfo> infer_concat(const Graph& graph, const Node& node) {
  const Value& first = graph.input(node, 0);
  const size_t axis = axis_of(graph, node);
  Shape shape = first.shape;
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    const Value& part = graph.input(node, i);
    require_same_type(first, part);
    Shape others = part.shape;
    if (axis < others.size()) others[axis] = first.shape[axis];
    require(others == first.shape, "it cannot join ", first.shape, " and ", part.shape, " along axis ", axis);
    shape[axis] = checked_add(shape[axis], part.shape[axis]);
  }
  return {{first.real_type(), shape}};
}

Kernel prepare_concat(const Graph& graph, const Node& node) {
  return [concat = ConcatRows::of(graph, node)](const Operands& operands) {
    auto* output = operands.out<std::byte>();
    for (int64_t row = 0; row < concat.rows; ++row) {
      for (size_t i = 0; i < concat.row_bytes.size(); ++i) {
        output =
            std::copy_n(operands.in<std::byte>(i) + row * concat.row_bytes[i], concat.row_bytes[i], output);
      }
    }
  };
}

}  // namespace

Ints transpose_order(const Graph& graph, const Node& node) {
  const Shape& shape = graph.input(node, 0).shape;
  Ints reversed(shape.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  Ints order = node.parameters.as<TransposeParameters>().order.value_or(reversed);
  require(std::ranges::is_permutation(order, reversed), "'perm' is ", order, ", but its input has shape ",
          shape);
  return order;
}

Shape permuted(const Shape& shape, const Ints& order) {
  Shape result;
  for (const int64_t axis : order) result.push_back(shape[axis]);
  return result;
}

Ints first_integers(size_t count) {
  Ints list(count);
  std::iota(list.begin(), list.end(), 0);
  return list;
}

Rearrangement Rearrangement::whole(const Shape& shape) {
  Rearrangement copy{.starts = Ints(shape.size())};
  for (int64_t d = 0; d < std::ssize(shape); ++d) copy.factors.push_back({d, shape[d], d, 1});
  return copy;
}

Rearrangement Rearrangement::renumbered(const Ints& new_places) const {
  Rearrangement copy = *this;
  for (size_t d = 0; d < starts.size(); ++d) copy.starts[new_places[d]] = starts[d];
  for (Factor& factor : copy.factors) {
    factor.to_axis = new_places[factor.to_axis];
    factor.from_axis = new_places[factor.from_axis];
  }
  return copy;
}

ValueId Rearrangement::emit(Emitter& emitter, ValueId x) const {
  return *this == whole(emitter.shape(x)) ? x : emitter.emit(Op::kRearrange, {x}, *this);
}

Kernel prepare_alias(const Graph& graph, const Node& node) {
  return [bytes = graph.output(node).bytes()](const Operands& operands) {
    // The memory plan puts both at one address where it can.
    if (operands.out<std::byte>() != operands.in<std::byte>(0)) {
      std::memcpy(operands.out<std::byte>(), operands.in<std::byte>(0), bytes);
    }
  };
}

ConcatRows ConcatRows::of(const Graph& graph, const Node& node) {
  const size_t axis = axis_of(graph, node);
  ConcatRows concat{.rows = element_count(std::span(graph.output(node).shape).first(axis))};
  for (const ValueId id : node.inputs) {
    const Value& part = graph.values[id];
    concat.row_bytes.push_back(element_count(std::span(part.shape).subspan(axis)) * size_of(part.type));
  }
  return concat;
}

std::vector<Operator> movement_operators() {
  return {{.op = Op::kTranspose,
           .infer = infer_transpose,
           .prepare = prepare_strided_copy,
           .source = transpose_source,
           .only_selects = true},
          {.op = Op::kMoveAxis, .expand = expand_move_axis, .only_selects = true},
          {.op = Op::kRearrange,
           .infer = infer_rearrange,
           .prepare = prepare_strided_copy,
           .source = rearrange_source,
           .layout = LayoutRule::kRearranges,
           .only_selects = true},
          {.op = Op::kConcat,
           .infer = infer_concat,
           .prepare = prepare_concat,
           .data_inputs = Operator::kEveryInput,
           .layout = LayoutRule::kAlongAxis,
           .only_selects = true}};
}

}  // namespace staffa
