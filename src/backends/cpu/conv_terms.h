// A FixedConv's sum, as terms that vector units can work out in 32 bits.
//
// A term multiplies a part of each input code by a part of each weight. A 16-bit operand is taken whole where
// the layer's own weights show that the sums fit, and otherwise as its low and its high byte.
#pragma once

#include "backends/cpu/requantizer.h"
#include "ops/conv.h"

namespace staffa::cpu {

enum class Part : uint8_t { kWhole, kLow, kHigh };

struct ConvTerm {
  Part input;
  Part weights;
  int32_t place;
  std::vector<int32_t> start{};  // Of each channel's sum, padded. It makes up for the zero points.
};

class ConvTerms {
 public:
  // With `may_use_bytes`, the terms are for the tier's product of bytes where that is the faster one.
  ConvTerms(const Graph& graph, const Node& node, const Microkernels& kernels, bool may_use_bytes);

  const std::vector<ConvTerm>& terms() const { return terms_; }
  const Multiplier& multiplier() const { return *multiplier_; }
  const Requantizer& requantizer() const { return *requantizer_; }
  int32_t input_zero_point() const { return conv_.input_zero_point; }

  int32_t digit(Part part, int64_t output, int64_t index) const {
    return part == Part::kWhole ? conv_.weights.steps(output, index)
                                : conv_.weights.plane_steps(part == Part::kHigh ? 1 : 0, output, index);
  }
  // An int8 weight is its code less 128. This is what it then lacks of its digit.
  int32_t byte_excess(Part part, int64_t output) const {
    return kMiddleByte - conv_.weights.plane_zero_point(part == Part::kHigh ? 1 : 0, output);
  }
  bool are_digits_bytes() const;
  // How the input's codes become operands.
  Conversion conversion(Part part) const;

 private:
  static constexpr int32_t kMiddleByte = 128;
  struct Digits;
  struct Survey;

  std::vector<ConvTerm> list_terms(bool in_bytes) const;
  bool fits(const std::vector<ConvTerm>& terms, const Survey& survey) const;
  int32_t middle(Part input) const { return is_input_wide_ && input == Part::kWhole ? 1 << 15 : kMiddleByte; }
  void fold_constants(const Survey& survey, const Microkernels& kernels);

  FixedConv conv_;
  bool is_input_wide_;
  const Multiplier* multiplier_;
  std::vector<ConvTerm> terms_;
  std::optional<Requantizer> requantizer_;
};

}  // namespace staffa::cpu
