// The integer arithmetic that every backend must reproduce exactly, and the conversions to and from it.
// `passes/lower_fixed_point` computes the constants; see docs/fixed-point.md.
#pragma once

#include <algorithm>
#include <array>

#include "ops/operator.h"

namespace staffa {

// These two round half up.
constexpr int32_t multiply_q31(int32_t a, int32_t b) {
  return static_cast<int32_t>((int64_t{a} * b + (int64_t{1} << 30)) >> 31);
}
constexpr int32_t rounded_shift(int32_t x, int32_t bits) { return (x + (1 << bits >> 1)) >> bits; }

// Multiplies by multiplier * 2^(shift - 31), rounding half up. `shift` is 0 for factors below one. Only a
// ShortRescale gives a negative one, which first drops that many low bits of the sum.
struct Rescale {
  static constexpr int kMaxShift = 13;
  // With a shift the factor is at least a half, so a sum this large saturates any output anyway.
  static constexpr int32_t kShiftedLimit = 1 << 17;

  int32_t multiplier;
  int32_t shift;

  int32_t operator()(int32_t sum) const {
    if (shift > 0) sum = std::clamp(sum, -kShiftedLimit, kShiftedLimit) * (1 << shift);
    return multiply_q31(shift < 0 ? sum >> -shift : sum, multiplier);
  }
};

// The rescale of the DSP's matrix unit, for one channel of a layer with weights. It has an 11-bit multiplier.
// It starts from the sum of the input's codes times the weights' steps, in which padding counts as the zero
// point's code, and which loses 8 bits for each wide operand. `offset` is added to that, and holds the bias
// and both zero points. `as_rescale` then gives the code, before the output's limits.
struct ShortRescale {
  static constexpr int32_t kLeastMantissa = 1 << 10;
  static constexpr int32_t kMostExponent = 31;

  int32_t offset;
  int32_t mantissa;  // From kLeastMantissa to less than twice that.
  int32_t exponent;  // From 0.

  // The unit shifts the sum by `exponent - unit_exponent`, multiplies, and rounds `fraction_bits` away.
  Rescale as_rescale(bool reads_wide, bool writes_wide) const {
    const int32_t unit_exponent = reads_wide || writes_wide ? 8 : 20;
    const int32_t fraction_bits = writes_wide ? 18 : (reads_wide ? 26 : 14);
    const int32_t shift = exponent - unit_exponent;
    const int32_t raise = 31 - fraction_bits + std::max(shift, 0);
    constexpr int32_t kMostRaise = 20;
    return {mantissa << std::min(raise, kMostRaise), shift < 0 ? shift : std::max(raise - kMostRaise, 0)};
  }
};

// Turns a number of steps from zero into the output's code, within the fused activation's limits.
struct OutputCodes {
  int32_t zero_point;
  int32_t low;
  int32_t high;
  bool is_wide = false;

  static OutputCodes of(const Encoding& encoding, const Clamp& clamp);
  static OutputCodes of(const Graph& graph, const Node& node);

  int32_t code(int32_t steps) const {
    return std::clamp(steps, low - zero_point, high - zero_point) + zero_point;
  }
  uint8_t operator()(int32_t steps) const { return static_cast<uint8_t>(code(steps)); }
};

// Codes in memory, of 8 bits or 16.
template <typename Byte, typename Word>
struct CodePointer {
  CodePointer operator+(int64_t count) const { return {bytes + (is_wide ? 2 * count : count), is_wide}; }
  int32_t operator[](int64_t index) const {
    return is_wide ? reinterpret_cast<Word*>(bytes)[index] : bytes[index];
  }
  void set(int64_t index, int32_t code) const {
    if (is_wide) {
      reinterpret_cast<Word*>(bytes)[index] = static_cast<Word>(code);
    } else {
      bytes[index] = static_cast<Byte>(code);
    }
  }

  Byte* bytes;
  bool is_wide;
};
using CodesIn = CodePointer<const uint8_t, const uint16_t>;
using CodesOut = CodePointer<uint8_t, uint16_t>;

// Which of a node's first two activations, and whether its output, have 16-bit encodings. A FixedConv's
// weights count as its second.
struct CodeWidths {
  CodeWidths(const Graph& graph, const Node& node);

  bool any() const { return inputs[0] || inputs[1] || output; }
  CodesIn in(const Operands& operands, size_t index = 0) const {
    return {operands.in<uint8_t>(index), inputs[index]};
  }
  CodesOut out(const Operands& operands) const { return {operands.out<uint8_t>(), output}; }

  std::array<bool, 2> inputs{};
  bool output;
};

// Fails on a value that has no encoding.
const Encoding& encoding_of(const Value& value);

// A user's operator has had the form of each tensor chosen for it before lowering.
struct StatedForms {
  std::vector<bool> coded_inputs;
  std::vector<bool> coded_outputs;
};

}  // namespace staffa
