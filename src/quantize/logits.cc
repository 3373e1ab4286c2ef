#include "quantize/logits.h"

#include <cmath>

#include "ops/normalization.h"
#include "quantize/workshop.h"

namespace staffa {
namespace {

std::optional<AxisSplit> lines_of(const Logits& logits, const Shape& shape) {
  if (shape.empty()) return std::nullopt;
  if (logits.softmax) return softmax_split(shape, *logits.softmax);
  if (!logits.vocabularies.contains(shape.back())) return std::nullopt;
  return AxisSplit::around(shape, shape.size() - 1);
}

}  // namespace

double Logits::centred_energy(const TensorView& values, std::span<const float> subtracted) const {
  const std::optional<AxisSplit> lines = lines_of(*this, {values.shape.begin(), values.shape.end()});
  const std::span<const float> reals = floats_of(values);
  double energy = 0;
  for (int64_t line = 0; lines && line < lines->lines(); ++line) {
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (int64_t i = 0, at = lines->start(line); i < lines->length; ++i, at += lines->inner) {
      const double value = double{reals[at]} - (subtracted.empty() ? 0 : subtracted[at]);
      if (!std::isfinite(value)) continue;
      ++count;
      sum += value;
      squares += value * value;
    }
    if (count > 1) energy += std::max(squares - sum * sum / count, 0.0);
  }
  return energy;
}

std::set<int64_t> find_vocabularies(const Graph& graph) {
  // A decoder that is given embeddings has no table.
  constexpr int64_t kVeryWide = 8192;
  std::set<int64_t> sizes;
  for (const Node& node : graph.nodes) {
    const Tensor* table = node.op == Op::kGather ? graph.constant_input(node, 0) : nullptr;
    if (table != nullptr && table->shape().size() == 2) sizes.insert(table->shape()[0]);
    // A fully connected layer is a Conv by now.
    const Tensor* weights = node.op == Op::kConv ? graph.constant_input(node, 1) : nullptr;
    if (weights != nullptr && weights->shape()[0] >= kVeryWide) sizes.insert(weights->shape()[0]);
  }
  return sizes;
}

}  // namespace staffa
