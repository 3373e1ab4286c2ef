// Tables and straight lines whose input or output is wide. See `src/ops/wide.h` for the arithmetic.
#include "kernels/wide.h"

namespace staffa::dsp {
namespace {

template <bool kPlain>
[[gnu::noinline]] void look_up_bytes(uint8_t* __restrict output, const uint8_t* __restrict input,
                                     uint32_t count, const Vector* entries) {
  const ByteTable low_bytes(entries);
  const ByteTable high_bytes(entries + 2);
  transform_one<kPlain, false>(output, input, count, {.high = UINT16_MAX}, [&](Vector codes) {
    return Halves::of(Q6_W_vshuff_VVR(high_bytes(codes), low_bytes(codes), -1));
  });
}

// A slope of zero goes with any shift.
bool is_two_rays(const WideLookup& lookup) {
  const auto& [below, above] = lookup.slopes;
  return lookup.first == lookup.last &&
         (below.shift == above.shift || below.multiplier == 0 || above.multiplier == 0);
}

// Two straight lines from one knot, as a change of encoding has. Each multiplies the distance from the knot.
template <bool kPlain, bool kWide>
[[gnu::noinline]] void follow_rays(uint8_t* __restrict output, const uint8_t* __restrict input,
                                   uint32_t count, const WideLookup& lookup, const uint8_t* knots) {
  const Rescale below = lookup.slopes[0];
  const Rescale above = lookup.slopes[1];
  const int32_t shift = (14 - (above.multiplier != 0 ? above.shift : below.shift)) & 15;
  const Vector first = Q6_Vh_vsplat_R(lookup.first);
  const Vector doubled_offset = Q6_V_vsplat_R((2 * (knots[0] | knots[256] << 8) + 1) << shift);
  const auto fine = [&](Vector codes) {
    const HVX_VectorPred is_above = Q6_Q_vcmp_gt_VuhVuh(codes, first);
    const auto multipliers = [&](int32_t dropped) {
      return Q6_V_vmux_QVV(is_above, Q6_Vh_vsplat_R(above.multiplier >> dropped),
                           Q6_Vh_vsplat_R(-below.multiplier >> dropped));
    };
    const Words sums =
        high_products(Q6_Vuh_vabsdiff_VuhVuh(codes, first), multipliers(16), multipliers(0), [](Vector low) {
          return low;
        }).map([&](Vector own) { return Q6_Vw_vavg_VwVw(own, doubled_offset); });
    return Q6_Vuh_vasr_VwVwR_sat(sums.odd, sums.even, shift);
  };
  transform_one<kPlain, true>(output, input, count, lookup.codes, [&](const Halves& codes) {
    if constexpr (kWide) {
      return codes.map(fine);
    } else {
      const Halves rounded =
          codes.map(fine).map([](Vector own) { return Q6_Vuh_vadd_VuhVuh_sat(own, Q6_Vh_vsplat_R(128)); });
      return Q6_Vb_vpacko_VhVh(rounded.second, rounded.first);
    }
  });
}

[[gnu::noinline]] void follow_knots(const WideLookup& given, const Worker& worker) {
  const WideLookup lookup = given;
  const uint8_t* input = worker.at(lookup.input.codes);
  const ByteTable low_bytes(worker.at<Vector>(lookup.knots));
  const ByteTable high_bytes(worker.at<Vector>(lookup.knots) + 2);
  const Vector first = Q6_Vh_vsplat_R(lookup.first);
  const Vector last = Q6_Vh_vsplat_R(lookup.last);
  const int32_t spacing = lookup.spacing & 15;
  const auto between = [&](Vector inside) {
    const Vector distance = Q6_Vh_vsub_VhVh(inside, first);
    const Vector index = Q6_Vuh_vlsr_VuhR(distance, spacing);
    const Vector part = Q6_V_vand_VV(distance, Q6_Vh_vsplat_R((1 << spacing) - 1));
    // Each half asks for its knot and for the next.
    const Vector both = Q6_Vub_vadd_VubVub_sat(Q6_Vb_vshuffe_VbVb(index, index), Q6_Vh_vsplat_R(0x100));
    const VectorPair knots = Q6_Wb_vshuffoe_VbVb(high_bytes(both), low_bytes(both));
    const VectorPair before =
        Q6_Wuw_vmpy_VuhVuh(Q6_V_lo_W(knots), Q6_Vh_vsub_VhVh(Q6_Vh_vsplat_R(1 << spacing), part));
    return Words::of(Q6_Wuw_vmpyacc_WuwVuhVuh(before, Q6_V_hi_W(knots), part)).map([&](Vector sum) {
      return rounded_shift(sum, spacing);
    });
  };
  const Rescaler below(lookup.slopes[0]);
  const Rescaler above(lookup.slopes[1]);
  const auto with_slopes = [&](Vector codes, Vector inside, const Words& ends) {
    return Words::of(Q6_Ww_vsub_VuhVuh(codes, inside)).zip(ends, [&](Vector steps, Vector end) {
      return Q6_Vw_vadd_VwVw(
          end, Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VwVw(steps, Q6_V_vzero()), above(steps), below(steps)));
    });
  };
  const auto write_all = [&](const auto& function) {
    const int32_t fraction_bits = lookup.codes.is_wide != 0 ? 0 : 8;
    const CodeWriter writer(worker.at(lookup.output),
                            {0, lookup.codes.low, lookup.codes.high, lookup.codes.is_wide});
    for_each_chunk(worker, lookup.count, writer, [&](uint32_t at) {
      const Vector codes = load(input + 2 * at);
      return function(codes, Q6_Vuh_vmin_VuhVuh(Q6_Vuh_vmax_VuhVuh(codes, first), last))
          .map([&](Vector fine) { return rounded_shift(fine, fraction_bits); });
    });
  };
  if (lookup.first == lookup.last) {
    return write_all(
        [&, knot = between(first)](Vector codes, Vector inside) { return with_slopes(codes, inside, knot); });
  }
  if (lookup.slopes[0].multiplier == 0 && lookup.slopes[1].multiplier == 0) {
    return write_all([&](Vector, Vector inside) { return between(inside); });
  }
  write_all([&](Vector codes, Vector inside) { return with_slopes(codes, inside, between(inside)); });
}

}  // namespace

void run(const WideLookup& lookup, const Worker& worker) {
  if (lookup.input.is_wide != 0 && !is_two_rays(lookup)) return follow_knots(lookup, worker);
  const Part part(worker, lookup.count);
  const bool is_wide = lookup.codes.is_wide != 0;
  uint8_t* const output = part.of(lookup.output, is_wide);
  const uint8_t* const input = part.of(lookup.input);
  if (lookup.input.is_wide == 0) {
    return (are_aligned(output, input)
                ? look_up_bytes<true>
                : look_up_bytes<false>)(output, input, part.count, worker.at<Vector>(lookup.knots));
  }
  with_flags(
      [&]<bool... kFlags> {
        follow_rays<kFlags...>(output, input, part.count, lookup, worker.at(lookup.knots));
      },
      is_plain_way(lookup.codes, is_wide, output, input), is_wide);
}

}  // namespace staffa::dsp
