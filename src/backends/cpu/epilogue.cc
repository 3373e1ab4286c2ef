#include "backends/cpu/epilogue.h"

#include <utility>

#include "ops/unary.h"

namespace staffa::cpu {

std::optional<Activation> Activation::of(const Graph& graph, const Node& node, const Microkernels& kernels) {
  Activation activation;
  if (node.op == Op::kLookup) {
    activation.table_ = node.parameters.as<Lookup>().table.data();
    return activation;
  }
  activation.map_ = kernels.find_map(node.op);
  if (activation.map_ == nullptr || graph.output(node).type != Type::kFloat32 || node.inputs.size() != 1) {
    return std::nullopt;
  }
  const bool clips = node.op == Op::kClip;
  activation.alpha_ = clips ? node.clamp().low : BoundUnary::of(node).alpha;
  activation.beta_ = clips ? node.clamp().high : BoundUnary::of(node).beta;
  return activation;
}

void Activation::operator()(const std::byte* input, std::byte* output, int64_t count) const {
  if (map_ != nullptr) {
    return map_(reinterpret_cast<const float*>(input), reinterpret_cast<float*>(output), count, alpha_,
                beta_);
  }
  std::transform(input, input + count, output, [table = table_](std::byte code) {
    return std::byte{table[std::to_integer<size_t>(code)]};
  });
}

Epilogue::Epilogue(std::optional<Activation> activation, const Node* sum, size_t own,
                   const Microkernels& kernels)
    : activation_(activation) {
  if (sum == nullptr) return;
  if (sum->op == Op::kAdd) {
    add_floats_ = kernels.find_combine(Op::kAdd);
    clamp_ = sum->clamp();
    return;
  }
  add_codes_ = kernels.add_codes;
  fixed_ = sum->parameters.as<FixedAdd>();
  if (own == 1) std::swap(fixed_.a_multiplier, fixed_.b_multiplier);
}

void Epilogue::run(std::byte* output, const std::byte* residual, int64_t rows, int64_t columns,
                   int64_t stride, int64_t element_bytes) const {
  if (!activation_ && residual == nullptr) return;
  if (columns == stride) columns *= std::exchange(rows, 1);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t at = row * stride * element_bytes;
    if (activation_) (*activation_)(output + at, output + at, columns);
    if (add_floats_ != nullptr) {
      auto* reals = reinterpret_cast<float*>(output + at);
      add_floats_({reals, 1, reinterpret_cast<const float*>(residual + at), 1, reals, columns}, clamp_);
    } else if (add_codes_ != nullptr) {
      auto* codes = reinterpret_cast<uint8_t*>(output + at);
      add_codes_({codes, 1, reinterpret_cast<const uint8_t*>(residual + at), 1, codes, columns}, fixed_);
    }
  }
}

}  // namespace staffa::cpu
