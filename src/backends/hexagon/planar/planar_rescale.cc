#include "backends/hexagon/planar/planar_rescale.h"

namespace staffa::hexagon {

dsp::PlanarRescale planar_rescale(const FixedConv& conv, bool reads_wide, int most_bits) {
  constexpr int32_t kMostRightShift = 15;
  bool is_quick = conv.is_short() && conv.weights.planes() == 1;
  for (int64_t c = 0; is_quick && c < conv.shape.outputs; ++c) {
    const Rescale& own = conv.rescale[c];
    const int64_t largest = std::abs(int64_t{conv.short_rescale[c].offset}) + conv.shape.depth() * UINT16_MAX;
    const bool has_one_half = (own.multiplier & UINT16_MAX) == 0;
    is_quick = reads_wide || conv.output.is_wide
                   ? own.shift >= 0 && !shift_may_overflow(own, largest) && largest >> most_bits == 0 &&
                         (has_one_half || !conv.output.is_wide)
                   : own.shift <= 0 && own.shift >= -kMostRightShift && has_one_half;
  }
  return {to_dsp(conv.output), narrow(conv.drop), conv.weights.planes() > 1, conv.skips_low_bytes(),
          is_quick};
}

double finishing_packets(const dsp::PlanarRescale& rescale, bool reads_wide) {
  if (rescale.is_quick == 0) return reads_wide ? 5.5 : 3.8;
  return reads_wide ? 3.2 : (rescale.codes.is_wide != 0 ? 2 : 1);
}

dsp::PlanarTerms planar_terms(const dsp::PlanarRescale& form, bool reads_wide, const Rescale& rescale) {
  if (form.is_quick == 0 || reads_wide || form.codes.is_wide != 0)
    return {.multiplier = rescale.multiplier, .shift = static_cast<int16_t>(rescale.shift)};
  return {.multiplier = rescale.multiplier | rescale.multiplier >> 16,
          .shift = static_cast<int16_t>(-rescale.shift)};
}

}  // namespace staffa::hexagon
