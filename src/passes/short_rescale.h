// Finds a layer's ShortRescale, and decides whether it is accurate enough; docs/fixed-point.md has the rule.
#pragma once

#include "ops/conv.h"

namespace staffa {

// The factors that a ShortRescale can hold between codes of two widths. A factor leads from steps of the
// whole sum to steps of the output.
class ShortFactors {
 public:
  ShortFactors(const Encoding& input, const Encoding& weights, const Encoding& output);

  // Its offset is 0. A factor out of range gets the least or the largest.
  ShortRescale nearest(double factor) const;
  double factor_of(const ShortRescale& rescale) const;
  // The least factor at which `output_steps` make an offset of no more than `room`.
  double least(double output_steps, double room) const;
  // The steps of the whole sum in one of the offset.
  int64_t offset_unit() const { return offset_unit_; }

 private:
  int64_t offset_unit_;
  double lowest_bit_;  // What a mantissa of 1 is worth with an exponent of 0.
};

// 16-bit weights can have the short rescale only with this zero point, or another with the same low byte.
// Their low bytes are then steps from -128 to 127, which is what the matrix unit multiplies by.
constexpr int32_t kWideWeightsZeroPoint = 128;
bool has_signed_low_bytes(const Encoding& weights);

// Gives the parameters of `node`, a Conv on codes, the short rescale if every channel is then accurate.
void shorten_rescale(const Graph& graph, const Node& node, std::span<const double> real_bias,
                     FixedConvParameters& parameters);

}  // namespace staffa
