#include "ops/float_rows.h"

#include <algorithm>
#include <cmath>

#include "base/convert.h"
#include "ops/families.h"

namespace staffa {
namespace {

std::vector<TensorInfo> infer_gated_product(const Graph& graph, const Node& node) {
  const Value& x = graph.input(node, 0);
  require_type(x, Type::kFloat32);
  require_type(graph.input(node, 1), Type::kFloat32);
  require_shape(graph.input(node, 1), x.shape);
  return {{Type::kFloat32, x.shape}};
}

Kernel prepare_gated_product(const Graph& graph, const Node& node) {
  return [count = element_count(graph.output(node).shape)](const Operands& operands) {
    for (int64_t i = 0; i < count; ++i) {
      const double x = operands.in<float>(0)[i];
      operands.out<float>()[i] = static_cast<float>(x / (1 + std::exp(-x)) * operands.in<float>(1)[i]);
    }
  };
}

std::vector<TensorInfo> infer_taken_rows(const Graph& graph, const Node& node) {
  const Value& x = graph.input(node, 0);
  const Value& indices = graph.input(node, 1);
  require_type(x, Type::kFloat32);
  require_rank(x, 2);
  require_type(indices, Type::kInt32);
  return {{Type::kFloat32, {element_count(indices.shape), x.shape[1]}}};
}

Kernel prepare_taken_rows(const Graph& graph, const Node& node) {
  return [shape = graph.input(node, 0).shape, count = graph.output(node).shape[0]](const Operands& operands) {
    for (int64_t row = 0; row < count; ++row) {
      const int64_t index = checked_row(operands.in<int32_t>(1)[row], shape[0]);
      std::copy_n(operands.in<float>(0) + index * shape[1], shape[1], operands.out<float>() + row * shape[1]);
    }
  };
}

std::vector<TensorInfo> infer_rotated_pairs(const Graph& graph, const Node& node) {
  const Value& x = graph.input(node, 0);
  const Value& turns = graph.input(node, 1);
  require_type(x, Type::kFloat32);
  require_rank(x, 4);
  require_type(turns, Type::kInt32);
  require_rank(turns, 3);
  require_shape(turns, {x.shape[1], 2, turns.shape[2]});
  const int64_t first = node.parameters.as<RotatePairsParameters>().first;
  require(first >= 0 && first <= x.shape[3] && turns.shape[2] <= (x.shape[3] - first) / 2, turns.shape[2],
          " pairs from element ", first, " on do not fit a row of ", x.shape[3]);
  return {{Type::kFloat32, x.shape}};
}

Kernel prepare_rotated_pairs(const Graph& graph, const Node& node) {
  return [shape = graph.input(node, 0).shape, pairs = graph.input(node, 1).shape[2],
          p = node.parameters.as<RotatePairsParameters>()](const Operands& operands) {
    std::copy_n(operands.in<float>(0), element_count(shape), operands.out<float>());
    for (int64_t row = 0; row < shape[0] * shape[1] * shape[2]; ++row) {
      const int32_t* turns = operands.in<int32_t>(1) + row / shape[2] % shape[1] * 2 * pairs;
      float* numbers = operands.out<float>() + row * shape[3] + p.first;
      for (int64_t i = 0; i < pairs; ++i) {
        float& a = numbers[p.is_interleaved ? 2 * i : i];
        float& b = numbers[p.is_interleaved ? 2 * i + 1 : pairs + i];
        const double cosine = std::isfinite(a) && std::isfinite(b) ? turns[i] * 0x1p-28 : NAN;
        const double sine = turns[pairs + i] * 0x1p-28;
        std::tie(a, b) =
            std::pair(static_cast<float>(a * cosine - b * sine), static_cast<float>(a * sine + b * cosine));
      }
    }
  };
}

std::optional<RepeatedMask> softmax_mask(const Graph& graph, const Node& node) {
  if (!node.has_input(1)) return std::nullopt;
  return RepeatedMask(graph.input(node, 1), graph.input(node, 0).shape);
}

std::vector<TensorInfo> infer_masked_softmax(const Graph& graph, const Node& node) {
  const Value& x = graph.input(node, 0);
  require_type(x, Type::kFloat32);
  require_rank(x, 4);
  softmax_mask(graph, node);
  return {{Type::kFloat32, x.shape}};
}

Kernel prepare_masked_softmax(const Graph& graph, const Node& node) {
  const Shape& shape = graph.input(node, 0).shape;
  return
      [shape, mask = softmax_mask(graph, node), scale = node.parameters.as<MaskedSoftmaxParameters>().scale,
       terms = make_scratch<double>(shape[3])](const Operands& operands) {
        for (int64_t row = 0; row < shape[0] * shape[1] * shape[2]; ++row) {
          for (int64_t i = 0; i < shape[3]; ++i)
            (*terms)[i] = operands.in<float>(0)[row * shape[3] + i] * scale;
          if (mask) {
            mask->add_row(operands.in<std::byte>(1), row / shape[2] / shape[1], row / shape[2] % shape[1],
                          row % shape[2], *terms);
          }
          soften(*terms, false);
          for (int64_t i = 0; i < shape[3]; ++i)
            operands.out<float>()[row * shape[3] + i] = static_cast<float>((*terms)[i]);
        }
      };
}

}  // namespace

RepeatedMask::RepeatedMask(const Value& mask, const Shape& shape)
    : shape_(mask.shape), has_halves_(mask.type == Type::kUint16) {
  if (!has_halves_) require_type(mask, Type::kFloat32);
  require_rank(mask, 4);
  const auto repeats = [&](size_t axis) { return shape_[axis] > 0 && shape[axis] % shape_[axis] == 0; };
  require(repeats(0) && repeats(1) && repeats(2) && shape_[3] == shape[3], "the mask has shape ", shape_,
          ", which cannot be repeated to ", shape);
}

void RepeatedMask::add_row(const std::byte* mask, int64_t in_batch, int64_t head, int64_t token,
                           std::span<double> terms) const {
  const int64_t first =
      ((in_batch % shape_[0] * shape_[1] + head % shape_[1]) * shape_[2] + token % shape_[2]) * shape_[3];
  for (int64_t i = 0; i < shape_[3]; ++i) {
    terms[i] += has_halves_ ? from_half_bits(reinterpret_cast<const uint16_t*>(mask)[first + i])
                            : reinterpret_cast<const float*>(mask)[first + i];
  }
}

void soften(std::span<double> terms, bool allows_none) {
  const auto is_masked = [](double term) { return term == -INFINITY; };
  if (allows_none && std::ranges::all_of(terms, is_masked))
    return static_cast<void>(std::ranges::fill(terms, 0));
  const double top = std::ranges::max(terms);
  double sum = 0;
  for (double& term : terms) sum += term = std::exp(term - top);
  for (double& term : terms) term /= sum;
}

float from_half_bits(uint16_t bits) {
  float real = 0;
  convert(Type::kFloat16, reinterpret_cast<const std::byte*>(&bits), Type::kFloat32,
          reinterpret_cast<std::byte*>(&real), 1);
  return real;
}

int64_t checked_row(int64_t index, int64_t rows) {
  if (index < 0 || index >= rows)
    fail(Status::kInvalidArgument, "the index ", index, " is out of range: there are ", rows, " rows");
  return index;
}

std::vector<Operator> float_row_operators() {
  return {{.op = Op::kGatedProduct,
           .infer = infer_gated_product,
           .prepare = prepare_gated_product,
           .data_inputs = 2},
          {.op = Op::kMaskedSoftmax, .infer = infer_masked_softmax, .prepare = prepare_masked_softmax},
          {.op = Op::kRotatePairs, .infer = infer_rotated_pairs, .prepare = prepare_rotated_pairs},
          {.op = Op::kTakeRows, .infer = infer_taken_rows, .prepare = prepare_taken_rows}};
}

}  // namespace staffa
