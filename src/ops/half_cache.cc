#include "ops/half_cache.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/convert.h"
#include "ops/families.h"
#include "ops/float_rows.h"

namespace staffa {
namespace {

// Its rows must lie in the cache, and serve `batch` times `heads` matrices.
void check_half_view(const HalfView& view, const Value& cache, int64_t batch, int64_t heads) {
  require_type(cache, Type::kUint16);
  require(view.shape.size() == 4 && view.strides.size() == 3 && view.offset >= 0 &&
              std::ranges::min(view.shape) > 0 && std::ranges::min(view.strides) >= 0,
          "a view of the cache needs four sizes above zero, and three strides and an offset that are not "
          "negative");
  int64_t end = checked_add(view.offset, view.shape[HalfView::kLength]);
  for (size_t axis = 0; axis < view.strides.size(); ++axis)
    end = checked_add(end, checked_mul(view.shape[axis] - 1, view.strides[axis]));
  require(end <= element_count(cache.shape), "its view ends at element ", end, ", but ", quote(cache.name),
          " has ", element_count(cache.shape));
  require(batch % view.shape[HalfView::kBatch] == 0 && heads % view.shape[HalfView::kHeads] == 0,
          "a view of shape ", view.shape, " cannot serve a batch of ", batch, " with ", heads, " heads");
}

// Gives its shape.
const Shape& check_rows_for(const Value& x, size_t rank, const HalfView& view) {
  require_type(x, Type::kFloat32);
  require_rank(x, rank);
  require(!view.shape.empty() && x.shape.back() == view.shape.back(), quote(x.name), " has shape ", x.shape,
          ", but the view of the cache has ", view.shape);
  return x.shape;
}

double dot_with_halves(const float* reals, const uint16_t* halves, int64_t length) {
  double sum = 0;
  for (int64_t i = 0; i < length; ++i) sum += double{reals[i]} * from_half_bits(halves[i]);
  return sum;
}

std::vector<TensorInfo> infer_stored_halves(const Graph& graph, const Node& node) {
  const auto& view = node.parameters.as<HalfView>();
  const Shape& shape = check_rows_for(graph.input(node, 0), 2, view);
  const Value& indices = graph.input(node, 1);
  if (indices.type != Type::kInt32) require_type(indices, Type::kInt64);
  require(element_count(indices.shape) == shape[0], "it has ", shape[0], " rows, but indices of shape ",
          indices.shape);
  check_half_view(view, graph.input(node, kStoredCacheInput), 1, 1);
  require(std::ranges::count(graph.caller_inputs(), node.inputs[kStoredCacheInput], &Port::value) > 0,
          "its cache must be an input of the model");
  return {{Type::kInt32, {1}}};
}

Kernel prepare_stored_halves(const Graph& graph, const Node& node) {
  return [view = node.parameters.as<HalfView>(), shape = graph.input(node, 0).shape,
          has_long_indices = graph.input(node, 1).type == Type::kInt64](const Operands& operands) {
    auto* cache = const_cast<uint16_t*>(operands.in<uint16_t>(kStoredCacheInput));
    for (int64_t row = 0; row < shape[0]; ++row) {
      const int64_t index = has_long_indices ? operands.in<int64_t>(1)[row] : operands.in<int32_t>(1)[row];
      uint16_t* place = cache + view.start(0, 1, 0, 1, checked_row(index, view.shape[HalfView::kRows]));
      convert(Type::kFloat32, reinterpret_cast<const std::byte*>(operands.in<float>(0) + row * shape[1]),
              Type::kFloat16, reinterpret_cast<std::byte*>(place), shape[1]);
    }
    *operands.out<int32_t>() = static_cast<int32_t>(shape[0]);
  };
}

std::vector<TensorInfo> infer_half_product(const Graph& graph, const Node& node) {
  const auto& view = node.parameters.as<HalfView>();
  const Shape& shape = check_rows_for(graph.input(node, 0), 4, view);
  check_half_view(view, graph.input(node, 1), shape[0], shape[1]);
  return {{Type::kFloat32, {shape[0], shape[1], shape[2], view.shape[HalfView::kRows]}}};
}

Kernel prepare_half_product(const Graph& graph, const Node& node) {
  return [view = node.parameters.as<HalfView>(),
          shape = graph.input(node, 0).shape](const Operands& operands) {
    auto* output = operands.out<float>();
    for (int64_t row = 0; row < shape[0] * shape[1] * shape[2]; ++row) {
      const int64_t matrix = row / shape[2];
      for (int64_t column = 0; column < view.shape[HalfView::kRows]; ++column) {
        const int64_t start = view.start(matrix / shape[1], shape[0], matrix % shape[1], shape[1], column);
        *output++ = static_cast<float>(dot_with_halves(operands.in<float>(0) + row * shape[3],
                                                       operands.in<uint16_t>(1) + start, shape[3]));
      }
    }
  };
}

std::optional<RepeatedMask> half_attention_mask(const Graph& graph, const Node& node) {
  if (!node.has_input(kHalfMaskInput)) return std::nullopt;
  const Shape& shape = graph.input(node, 0).shape;
  require_type(graph.input(node, kHalfMaskInput), Type::kUint16);
  return RepeatedMask(graph.input(node, kHalfMaskInput),
                      {shape[0], shape[2], shape[1], attended_positions(graph, node)});
}

std::vector<TensorInfo> infer_half_attention(const Graph& graph, const Node& node) {
  const auto& [keys, values, scale] = node.parameters.as<HalfAttentionParameters>();
  const Shape& shape = check_rows_for(graph.input(node, 0), 4, keys);
  check_half_view(keys, graph.input(node, kHalfKeysInput), shape[0], shape[2]);
  check_half_view(values, graph.input(node, kHalfValuesInput), shape[0], shape[2]);
  require(std::equal(keys.shape.begin(), keys.shape.end() - 1, values.shape.begin()), "its keys have shape ",
          keys.shape, ", but its values have ", values.shape);
  if (node.has_input(kHalfPlacesInput)) {
    const Value& places = graph.input(node, kHalfPlacesInput);
    require_type(places, Type::kInt32);
    require(
        !places.shape.empty() && element_count(places.shape) == checked_mul(shape[0], places.shape.back()),
        "its places have shape ", places.shape, ", but its batch is ", shape[0]);
  }
  half_attention_mask(graph, node);
  return {{Type::kFloat32, {shape[0], shape[1], shape[2], values.shape[HalfView::kLength]}}};
}

Kernel prepare_half_attention(const Graph& graph, const Node& node) {
  const int64_t positions = attended_positions(graph, node);
  return [p = node.parameters.as<HalfAttentionParameters>(), shape = graph.input(node, 0).shape, positions,
          mask = half_attention_mask(graph, node), terms = make_scratch<double>(positions),
          starts = make_scratch<int64_t>(positions)](const Operands& operands) {
    constexpr int64_t kMasked = -1;
    const auto* places = operands.in<int32_t>(kHalfPlacesInput);
    const int64_t length = p.values.shape[HalfView::kLength];
    for (int64_t query = 0; query < shape[0] * shape[1] * shape[2]; ++query) {
      const int64_t in_batch = query / shape[2] / shape[1];
      const int64_t head = query % shape[2];
      std::ranges::fill(*terms, 0);
      std::ranges::fill(*starts, kMasked);
      if (mask) {
        mask->add_row(operands.in<std::byte>(kHalfMaskInput), in_batch, head, query / shape[2] % shape[1],
                      *terms);
      }
      for (int64_t i = 0; i < positions; ++i) {
        if ((*terms)[i] == -INFINITY) continue;
        const int64_t row = checked_row(places != nullptr ? places[in_batch * positions + i] : i,
                                        p.keys.shape[HalfView::kRows]);
        const uint16_t* key =
            operands.in<uint16_t>(kHalfKeysInput) + p.keys.start(in_batch, shape[0], head, shape[2], row);
        (*terms)[i] += p.scale * dot_with_halves(operands.in<float>(0) + query * shape[3], key, shape[3]);
        (*starts)[i] = p.values.start(in_batch, shape[0], head, shape[2], row);
      }
      soften(*terms, true);
      for (int64_t column = 0; column < length; ++column) {
        double sum = 0;
        for (int64_t i = 0; i < positions; ++i) {
          if ((*starts)[i] != kMasked) {
            sum +=
                (*terms)[i] * from_half_bits(operands.in<uint16_t>(kHalfValuesInput)[(*starts)[i] + column]);
          }
        }
        operands.out<float>()[query * length + column] = static_cast<float>(sum);
      }
    }
  };
}

}  // namespace

int64_t attended_positions(const Graph& graph, const Node& attention) {
  return attention.has_input(kHalfPlacesInput)
             ? graph.input(attention, kHalfPlacesInput).shape.back()
             : attention.parameters.as<HalfAttentionParameters>().keys.shape[HalfView::kRows];
}

std::optional<int64_t> indexed_rows(const Graph& graph, const Node& node) {
  if (node.op == Op::kTakeRows) return graph.input(node, 0).shape[0];
  if (node.op == Op::kStoreHalves) return node.parameters.as<HalfView>().shape[HalfView::kRows];
  if (node.op != Op::kHalfAttention) return std::nullopt;
  return node.parameters.as<HalfAttentionParameters>().keys.shape[HalfView::kRows];
}

std::vector<Operator> half_cache_operators() {
  return {{.op = Op::kHalfAttention,
           .infer = infer_half_attention,
           .prepare = prepare_half_attention,
           .depth = [](const Graph& graph, const Node& node) { return 2 * attended_positions(graph, node); }},
          {.op = Op::kHalfMatMul,
           .infer = infer_half_product,
           .prepare = prepare_half_product,
           .depth = [](const Graph& graph, const Node& node) { return graph.input(node, 0).shape.back(); }},
          {.op = Op::kStoreHalves, .infer = infer_stored_halves, .prepare = prepare_stored_halves}};
}

}  // namespace staffa
