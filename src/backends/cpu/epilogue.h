// The activation and the residual sum after a convolution, done on each piece while it is in the cache.
#pragma once

#include "backends/cpu/simd/microkernels.h"

namespace staffa::cpu {

// A function of one float32 element or of one code.
class Activation {
 public:
  // Nothing for a node that is none, or has no vector form.
  static std::optional<Activation> of(const Graph& graph, const Node& node, const Microkernels& kernels);

  void operator()(const std::byte* input, std::byte* output, int64_t count) const;

 private:
  Map map_ = nullptr;
  float alpha_ = 0;
  float beta_ = 0;
  const uint8_t* table_ = nullptr;
};

class Epilogue {
 public:
  Epilogue() = default;
  // `sum` may be null. If not, it is an Add or FixedAdd whose input `own` is the convolution's.
  Epilogue(std::optional<Activation> activation, const Node* sum, size_t own, const Microkernels& kernels);

  // Set when all that it does is a float32 sum, which then has these limits.
  std::optional<Clamp> only_sum() const {
    return add_floats_ != nullptr && !activation_ ? std::optional(clamp_) : std::nullopt;
  }

  // On a block of an output whose rows are `stride` elements apart. `residual` has the output's layout.
  void run(std::byte* output, const std::byte* residual, int64_t rows, int64_t columns, int64_t stride,
           int64_t element_bytes) const;

 private:
  std::optional<Activation> activation_;
  Combine add_floats_ = nullptr;
  Clamp clamp_;
  void (*add_codes_)(const Pairs<uint8_t>&, const FixedAdd&) = nullptr;
  FixedAdd fixed_{};
};

}  // namespace staffa::cpu
