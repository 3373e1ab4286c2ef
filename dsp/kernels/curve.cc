// Functions of wide codes, and factors for their channels. See `src/ops/curve.h` for the arithmetic.
#include "kernels/stream.h"

namespace staffa::dsp {
namespace {

// Without `kFine`, it leaves out the steps that only a wide result needs. Each table is looked up as low and
// high bytes, which leaves the shifter free, except the first `kWordTables`: the best mix depends on the rest
// of the loop.
template <bool kFine, bool kRises, uint32_t kWordTables = 0>
class Polynomials {
 public:
  Polynomials(const Curve& curve, const Vector* segments)
      : first_(Q6_Vh_vsplat_R(curve.first)),
        last_(Q6_Vh_vsplat_R(curve.last)),
        stretch_(Q6_R_combine_RlRl(curve.stretch, curve.stretch)),
        slope_(Q6_R_combine_RlRl(curve.slope, curve.slope)),
        fraction_bits_(curve.fraction_bits),
        slope_bits_(curve.slope_bits) {
#pragma unroll
    for (uint32_t i = 0; i < Curve::kTables; ++i)
      tables_[i] = i < kWordTables ? segments[i] : Q6_Vh_vdeal_Vh(segments[i]);
  }

  [[gnu::always_inline]] Halves operator()(const Halves& codes) const {
    const auto position = [&](Vector own) {
      return Q6_Wuw_vmpy_VuhRuh(Q6_Vuh_vsub_VuhVuh_sat(Q6_Vuh_vmin_VuhVuh(own, last_), first_), stretch_);
    };
    const VectorPair positions[] = {position(codes.first), position(codes.second)};
    const auto segment = [](VectorPair own) { return Q6_Vh_vround_VwVw_sat(Q6_V_hi_W(own), Q6_V_lo_W(own)); };
    const auto place = [](VectorPair own) { return Q6_Vh_vshuffe_VhVh(Q6_V_hi_W(own), Q6_V_lo_W(own)); };
    const Vector indices = Q6_Vb_vshuffe_VbVb(segment(positions[1]), segment(positions[0]));
    const Halves t{place(positions[0]), place(positions[1])};
    const auto entries = [&](uint32_t table) {
      if (table < kWordTables) {
        return Halves::of(Q6_Wh_vlut16or_WhVbVhI(Q6_Wh_vlut16_VbVhI(indices, tables_[table], 0), indices,
                                                 tables_[table], 1));
      }
      return Halves::of(Q6_Wb_vshuffoe_VbVb(Q6_Vb_vlut32_VbVbR_nomatch(indices, tables_[table], 2),
                                            Q6_Vb_vlut32_VbVbI(indices, tables_[table], 0)));
    };
    const auto times_t = [&](const Halves& sum) {
      return sum.zip(t, [](Vector a, Vector b) { return Q6_Vh_vmpy_VhVh_s1_rnd_sat(a, b); });
    };
    const auto plus = [&](const Halves& sum, uint32_t table) {
      return sum.zip(entries(table), [](Vector a, Vector b) { return Q6_Vh_vadd_VhVh_sat(a, b); });
    };
    Halves sum = times_t(plus(times_t(kFine ? plus(times_t(entries(4)), 3) : entries(3)), 2));
    sum = plus(sum, 1);
    if constexpr (kFine) sum = sum.map([&](Vector own) { return Q6_Vh_vasr_VhR(own, fraction_bits_); });
    sum = plus(sum, 0).map([](Vector own) { return Q6_V_vxor_VV(own, Q6_Vh_vsplat_R(0x8000)); });
    if constexpr (!kRises) return sum;
    return sum.zip(codes, [&](Vector on_curve, Vector own) {
      const VectorPair rise = Q6_Wuw_vmpy_VuhRuh(Q6_Vuh_vsub_VuhVuh_sat(own, last_), slope_);
      return Q6_Vuh_vadd_VuhVuh_sat(
          on_curve, Q6_Vuh_vasr_VuwVuwR_rnd_sat(Q6_V_hi_W(rise), Q6_V_lo_W(rise), slope_bits_));
    });
  }

 private:
  Vector tables_[Curve::kTables];
  Vector first_;
  Vector last_;
  int32_t stretch_;
  int32_t slope_;
  int32_t fraction_bits_;
  int32_t slope_bits_;
};

// The DSP divides in software, and most periods are powers of two.
uint32_t remainder_of(uint32_t count, uint32_t period) {
  return (period & (period - 1)) == 0 ? count & (period - 1) : count % period;
}

// Each call takes the next 128 codes.
class ChannelScaler {
 public:
  ChannelScaler(const Curve& curve, const Vector* factors, uint32_t first_vector)
      : begin_(factors),
        end_(begin_ + curve.period * Curve::kFactorVectors),
        next_(begin_ + first_vector * Curve::kFactorVectors),
        shift_(curve.least_shift) {}

  [[gnu::always_inline]] Vector operator()(const Halves& codes) {
    const auto scaled = [&](Vector own, const Vector* factors) {
      const VectorPair sums =
          Q6_Ww_vmpyacc_WwVhVuh(Q6_W_vcombine_VV(factors[1], factors[0]), factors[2], own);
      return Q6_Vh_vasr_VhVh(Q6_Vh_vasr_VwVwR_sat(Q6_V_hi_W(sums), Q6_V_lo_W(sums), shift_), factors[3]);
    };
    const Vector bytes = Q6_Vub_vpack_VhVh_sat(scaled(codes.second, next_ + Curve::kFactorVectors / 2),
                                               scaled(codes.first, next_));
    next_ += Curve::kFactorVectors;
    if (next_ == end_) next_ = begin_;
    return bytes;
  }

 private:
  const Vector* begin_;
  const Vector* end_;
  const Vector* next_;
  int32_t shift_;
};

template <bool kPlain, bool kRises, bool kWide>
[[gnu::noinline]] void bend(uint8_t* __restrict output, const uint8_t* __restrict input, uint32_t count,
                            const Curve& curve, const Vector* segments) {
  const Polynomials<kWide, kRises, kWide ? 0 : 3> polynomials(curve, segments);
  transform_one<kPlain, true>(output, input, count, curve.codes, [&](const Halves& codes) {
    const Halves values = polynomials(codes);
    if constexpr (kWide) {
      return values;
    } else {
      return Q6_Vb_vpacko_VhVh(values.second, values.first);
    }
  });
}

template <bool kPlain, bool kRises>
[[gnu::noinline]] void bend_and_scale(uint8_t* __restrict output, const uint8_t* __restrict input,
                                      uint32_t count, const Curve& curve, const Vector* segments,
                                      const Vector* __restrict factors, uint32_t first_vector) {
  ChannelScaler scaler(curve, factors, first_vector);
  const Polynomials<true, kRises, kRises ? 1 : 0> polynomials(curve, segments);
  transform_one<kPlain, true>(output, input, count, {.high = UINT8_MAX},
                              [&](const Halves& codes) { return scaler(polynomials(codes)); });
}

template <bool kPlain>
[[gnu::noinline]] void scale(uint8_t* __restrict output, const uint8_t* __restrict input, uint32_t count,
                             const Curve& curve, const Vector* __restrict factors, uint32_t first_vector) {
  transform_one<kPlain, true>(output, input, count, curve.codes, ChannelScaler(curve, factors, first_vector));
}

}  // namespace

void run(const Curve& curve, const Worker& worker) {
  const Part part(worker, curve.count);
  const bool is_wide = curve.codes.is_wide != 0;
  uint8_t* const output = part.of(curve.output, is_wide);
  const uint8_t* const input = part.of(curve.input, 1);
  const bool is_plain = is_plain_way(curve.codes, is_wide, output, input);
  const bool rises = curve.slope != 0;
  if (curve.period == 0) {
    return with_flags(
        [&]<bool... kFlags> {
          bend<kFlags...>(output, input, part.count, curve, worker.at<Vector>(curve.segments));
        },
        is_plain, rises, is_wide);
  }
  const Vector* const factors = worker.at<Vector>(curve.factors);
  const uint32_t first_vector = remainder_of(part.begin / kVectorBytes, curve.period);
  if (curve.bends == 0)
    return (is_plain ? scale<true> : scale<false>)(output, input, part.count, curve, factors, first_vector);
  with_flags(
      [&]<bool... kFlags> {
        bend_and_scale<kFlags...>(output, input, part.count, curve, worker.at<Vector>(curve.segments),
                                  factors, first_vector);
      },
      is_plain, rises);
}

// Only VTCM can be gathered from, and a program may not get it, so scalar loads do this.
void run(const WholeLookup& lookup, const Worker& worker) {
  const Share vectors = worker.share(vectors_for(lookup.count));
  const uint32_t end = least(vectors.end * kVectorBytes, lookup.count);
  const uint16_t* __restrict input = worker.at<uint16_t>(lookup.input);
  const uint16_t* __restrict table = worker.at<uint16_t>(lookup.table);
  const auto fill = [&]<typename Code>(Code* __restrict output) {
    constexpr uint32_t kTogether = 8;
    uint32_t at = vectors.begin * kVectorBytes;
    for (; at + kTogether <= end; at += kTogether) {
      uint16_t entries[kTogether];
#pragma unroll
      for (uint32_t i = 0; i < kTogether; ++i) entries[i] = table[input[at + i]];
#pragma unroll
      for (uint32_t i = 0; i < kTogether; ++i) output[at + i] = static_cast<Code>(entries[i]);
    }
    for (; at < end; ++at) output[at] = static_cast<Code>(table[input[at]]);
  };
  lookup.is_wide != 0 ? fill(worker.at<uint16_t>(lookup.output)) : fill(worker.at(lookup.output));
}

}  // namespace staffa::dsp
