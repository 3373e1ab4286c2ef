// Functions of wide codes, and factors for their channels. See `src/ops/curve.h` for the arithmetic.
#include "kernels/hvx.h"

namespace staffa::dsp {
namespace {

// 128 wide codes, in order.
struct Halves {
  static Halves of(VectorPair pair) { return {Q6_V_lo_W(pair), Q6_V_hi_W(pair)}; }

  Halves map(const auto& function) const { return {function(first), function(second)}; }
  Halves zip(const Halves& other, const auto& function) const {
    return {function(first, other.first), function(second, other.second)};
  }

  Vector first;
  Vector second;
};

// Without `kFine`, it leaves out the steps that only a wide result needs.
template <bool kFine, bool kRises>
class Polynomials {
 public:
  Polynomials(const Curve& curve, const Worker& worker)
      : first_(Q6_Vh_vsplat_R(curve.first)),
        last_(Q6_Vh_vsplat_R(curve.last)),
        stretch_(Q6_R_combine_RlRl(curve.stretch, curve.stretch)),
        slope_(Q6_R_combine_RlRl(curve.slope, curve.slope)),
        fraction_bits_(curve.fraction_bits),
        slope_bits_(curve.slope_bits) {
#pragma unroll
    for (uint32_t i = 0; i < Curve::kTables; ++i) tables_[i] = worker.at<Vector>(curve.segments)[i];
  }

  [[gnu::always_inline]] Halves operator()(const Halves& codes) const {
    const auto position = [&](Vector own) {
      return Q6_Wuw_vmpy_VuhRuh(Q6_Vuh_vsub_VuhVuh_sat(Q6_Vuh_vmin_VuhVuh(own, last_), first_), stretch_);
    };
    const VectorPair positions[] = {position(codes.first), position(codes.second)};
    const auto segment = [](VectorPair own) { return Q6_Vh_vround_VwVw_sat(Q6_V_hi_W(own), Q6_V_lo_W(own)); };
    const auto place = [](VectorPair own) { return Q6_Vh_vshuffe_VhVh(Q6_V_hi_W(own), Q6_V_lo_W(own)); };
    const Vector segments = Q6_Vb_vshuffe_VbVb(segment(positions[1]), segment(positions[0]));
    const Halves t{place(positions[0]), place(positions[1])};
    const auto entries = [&](uint32_t table) {
      return Halves::of(Q6_Wh_vlut16or_WhVbVhI(Q6_Wh_vlut16_VbVhI(segments, tables_[table], 0), segments,
                                               tables_[table], 1));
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

class ByteLimits {
 public:
  explicit ByteLimits(const OutputCodes& codes)
      : low_(Q6_Vb_vsplat_R(codes.low)), high_(Q6_Vb_vsplat_R(codes.high)) {}
  Vector operator()(Vector codes) const { return Q6_Vub_vmin_VubVub(Q6_Vub_vmax_VubVub(codes, low_), high_); }

 private:
  Vector low_;
  Vector high_;
};

// Each call takes the next 128 codes.
class ChannelScaler {
 public:
  ChannelScaler(const Curve& curve, const Worker& worker, uint32_t first_vector)
      : begin_(worker.at<Vector>(curve.factors)),
        end_(begin_ + curve.period * Curve::kFactorVectors),
        next_(begin_ + first_vector % curve.period * Curve::kFactorVectors),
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

// One worker's part.
struct Run {
  const uint8_t* input;
  uint8_t* output;
  uint32_t count;
  uint32_t first_vector;
};

// `function` gives wide codes, and `finish` turns those into one vector of bytes, or into Halves.
[[gnu::always_inline]] inline void transform(const Run run, const auto& function, auto finish) {
  constexpr bool kWide = sizeof(finish(Halves{})) > kVectorBytes;
  const uint8_t* __restrict input = run.input;
  uint8_t* __restrict output = run.output;
  const auto read = [&] {
    const Halves codes{load(input), load(input + kVectorBytes)};
    input += 2 * kVectorBytes;
    return codes;
  };
  const auto write = [&](const auto& result, const auto& put) {
    if constexpr (kWide) {
      put(output, result.first, 0);
      put(output + kVectorBytes, result.second, kVectorBytes);
    } else {
      put(output, result, 0);
    }
    output += sizeof(result);
  };
  const auto whole = [](uint8_t* to, Vector bytes, uint32_t) { store(to, bytes); };
  // A vector is finished during the next one's multiplies.
  Halves done = function(read());
  uint32_t left = run.count;
#pragma clang loop unroll(disable)
  for (; left > kVectorBytes; left -= kVectorBytes) {
    const Halves next = function(read());
    write(finish(done), whole);
    done = next;
  }
  write(finish(done), [bytes = kWide ? 2 * left : left](uint8_t* to, Vector own, uint32_t before) {
    if (bytes > before) store_first(to, own, bytes - before);
  });
}

template <bool kRises>
[[gnu::noinline]] void run_narrow(const Curve& curve, const Worker& worker, const Run& run) {
  transform(run, Polynomials<false, kRises>(curve, worker),
            [limits = ByteLimits(curve.codes)](const Halves& values) {
              return limits(Q6_Vb_vpacko_VhVh(values.second, values.first));
            });
}

template <bool kRises>
[[gnu::noinline]] void run_wide(const Curve& curve, const Worker& worker, const Run& run) {
  transform(
      run, Polynomials<true, kRises>(curve, worker),
      [low = Q6_Vh_vsplat_R(curve.codes.low), high = Q6_Vh_vsplat_R(curve.codes.high)](const Halves& values) {
        return values.map([&](Vector own) { return Q6_Vuh_vmin_VuhVuh(Q6_Vuh_vmax_VuhVuh(own, low), high); });
      });
}

template <bool kRises>
[[gnu::noinline]] void run_scaled(const Curve& curve, const Worker& worker, const Run& run) {
  transform(run, Polynomials<true, kRises>(curve, worker), ChannelScaler(curve, worker, run.first_vector));
}

[[gnu::noinline]] void run_only_scaled(const Curve& curve, const Worker& worker, const Run& run) {
  ChannelScaler scaler(curve, worker, run.first_vector);
  transform(
      run, [](const Halves& codes) { return codes; },
      [&, limits = ByteLimits(curve.codes)](const Halves& codes) { return limits(scaler(codes)); });
}

template <bool kRises>
auto kernel_for(const Curve& curve) {
  if (curve.period != 0) return curve.bends != 0 ? run_scaled<kRises> : run_only_scaled;
  return curve.codes.is_wide != 0 ? run_wide<kRises> : run_narrow<kRises>;
}

}  // namespace

void run(const Curve& curve, const Worker& worker) {
  const Share vectors = worker.share(vectors_for(curve.count));
  if (vectors.begin == vectors.end) return;
  const uint32_t begin = vectors.begin * kVectorBytes;
  (curve.slope != 0 ? kernel_for<true>(curve) : kernel_for<false>(curve))(
      curve, worker,
      {worker.at(curve.input) + 2 * begin, worker.at(curve.output) + begin * code_bytes(curve.codes.is_wide),
       least(vectors.end * kVectorBytes, curve.count) - begin, vectors.begin});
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
