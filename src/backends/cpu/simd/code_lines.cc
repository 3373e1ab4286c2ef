// Softmax, normalisation and resampling on codes. The structs in `ops/` state what each must give.
#include <numeric>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/code_lines.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

#ifdef STAFFA_HAS_VECTORS
#include "backends/cpu/simd/codes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// The two forms of Softmax differ in their exponentials, and in the bits that a result has below a step.
class TabledPowers {
 public:
  using Settings = FixedSoftmax;
  static constexpr int kFactorBits = 0;

  HWY_INLINE explicit TabledPowers(const FixedSoftmax& softmax)
      : table_(reinterpret_cast<const int32_t*>(softmax.exp.data())) {}
  HWY_INLINE IntVector operator()(IntVector distances) const {
    return hn::GatherIndex(IntTag(), table_, distances);
  }

 private:
  const int32_t* table_;
};

class PolynomialPowers {
 public:
  using Settings = WideSoftmax;
  static constexpr int kFactorBits = WideSoftmax::kFactorBits;

  HWY_INLINE explicit PolynomialPowers(const WideSoftmax& softmax)
      : furthest_(all_ints(softmax.furthest)),
        multiplier_(all_ints(softmax.multiplier)),
        shift_(softmax.shift) {}

  HWY_INLINE IntVector operator()(IntVector distances) const {
    const IntVector exponent = Q31().uniform(shift_.left(hn::Min(distances, furthest_)), multiplier_);
    const IntVector fraction = hn::ShiftLeft<15>(hn::And(exponent, all_ints(0xFFFF)));
    IntVector power = all_ints(WideSoftmax::kPolynomial[0]);
    STAFFA_UNROLL for (size_t i = 1; i < WideSoftmax::kPolynomial.size(); ++i) {
      power = Q31(WideSoftmax::kPolynomial[i])(power, fraction);
    }
    return hn::Shr(power, hn::Min(hn::ShiftRight<16>(exponent), all_ints(31)));
  }

 private:
  IntVector furthest_;
  IntVector multiplier_;
  Shift shift_;
};

// Each lane's sum of up to 2^16 exponentials, which has more than 32 bits.
class LongSums {
 public:
  HWY_INLINE LongSums() : wrapped_{all_ints(0), all_ints(0)}, coarse_(wrapped_) {}

  HWY_INLINE void add(int half, IntVector powers) {
    wrapped_[half] = wrapped_[half] + powers;
    coarse_[half] = coarse_[half] + hn::ShiftRight<16>(powers);
  }

  HWY_INLINE std::array<uint64_t, kWords> lanes() const {
    int32_t wrapped[kWords];
    int32_t coarse[kWords];
    STAFFA_UNROLL for (int half = 0; half < 2; ++half) {
      hn::StoreU(wrapped_[half], IntTag(), wrapped + half * kLanes);
      hn::StoreU(coarse_[half], IntTag(), coarse + half * kLanes);
    }
    std::array<uint64_t, kWords> sums;
    for (int64_t i = 0; i < kWords; ++i) {
      const uint64_t most = static_cast<uint64_t>(coarse[i]) << 16;
      sums[i] = most + static_cast<uint32_t>(wrapped[i] - most);
    }
    return sums;
  }

 private:
  Halves wrapped_;
  Halves coarse_;
};

// A single line is taken as `kWords` lines, of which the last row may be short, and which then share their
// largest code and their sum.
template <typename Powers, bool kIsSingle>
HWY_INLINE void softmax_of_rows(const Lines& lines, const typename Powers::Settings& softmax, int64_t first,
                                int64_t count) {
  const IntTag d;
  const auto for_each_row = [&](const auto& visit) STAFFA_INLINED {
    if constexpr (kIsSingle) {
      for_each_vector<kWords>(lines.length, [&](int64_t i, int64_t lanes)
                                                STAFFA_INLINED { visit(0, i, lanes, lines.scratch + i); });
    } else {
      for (int64_t row = 0; row < lines.length; ++row) visit(row, first, count, lines.scratch + row * kWords);
    }
  };
  const auto load = [&](int64_t row, int64_t i, int64_t lanes) STAFFA_INLINED {
    return load_words(lines.input.from_row(row).data, lines.input_bytes, i, lanes);
  };
  WordVector largest = hn::Zero(WordTag());
  for_each_row([&](int64_t row, int64_t i, int64_t lanes, int32_t*)
                   STAFFA_INLINED { largest = hn::Max(largest, load(row, i, lanes)); });
  if constexpr (kIsSingle) {
    const Halves halves = unpacked(largest);
    largest = all_words(hn::GetLane(hn::MaxOfLanes(d, hn::Max(halves[0], halves[1]))));
  }

  const Powers powers_of(softmax);
  LongSums long_sums;
  for_each_row([&](int64_t row, int64_t i, int64_t lanes, int32_t* kept) STAFFA_INLINED {
    const Halves distances = unpacked_in_order(largest - load(row, i, lanes));
    STAFFA_UNROLL for (int half = 0; half < 2; ++half) {
      IntVector powers = powers_of(distances[half]);
      if (kIsSingle && lanes < kWords)
        powers = hn::IfThenElseZero(hn::Iota(d, half * kLanes) < all_ints(lanes), powers);
      hn::StoreU(powers, d, kept + half * kLanes);
      long_sums.add(half, powers);
    }
  });

  const auto factor_of = [&](uint64_t sum) STAFFA_INLINED {
    return static_cast<int32_t>(softmax.numerator / std::max<uint64_t>(sum, 1));
  };
  const std::array<uint64_t, kWords> sums = long_sums.lanes();
  int32_t factors[kWords];
  if constexpr (kIsSingle) {
    std::ranges::fill(factors, factor_of(std::reduce(sums.begin(), sums.end())));
  } else {
    for (int64_t i = 0; i < kWords; ++i) factors[i] = factor_of(sums[i]);
  }

  const Q31 q31((1 << Powers::kFactorBits >> 1) + (softmax.output.zero_point << Powers::kFactorBits));
  const WordLimits limits(softmax.output);
  for_each_row([&](int64_t row, int64_t i, int64_t lanes, const int32_t* kept) STAFFA_INLINED {
    const auto codes = [&](int64_t at) STAFFA_INLINED {
      return hn::ShiftRight<Powers::kFactorBits>(q31(hn::LoadU(d, kept + at), hn::LoadU(d, factors + at)));
    };
    store_words(limits(packed_in_order(codes(0), codes(kLanes))), lines.output.from_row(row).data,
                lines.output_bytes, i, lanes);
  });
}

template <typename Powers>
void softmax_codes(const Lines& given, const void* settings) {
  const Lines lines = given;
  const auto& softmax = *static_cast<const typename Powers::Settings*>(settings);
  if (lines.input.pitch == 0) return softmax_of_rows<Powers, true>(lines, softmax, 0, 0);
  for (int64_t i = 0; i < lines.count; i += kWords)
    softmax_of_rows<Powers, false>(lines, softmax, i, lines.count - i);
}

// The compiler makes vector code of this.
template <typename Code>
HWY_INLINE FixedLayerNorm::Line statistics_of(const FixedLayerNorm& norm, const Code* codes) {
  uint64_t sum = 0;
  uint64_t squares = 0;
  for (const uint32_t code : std::span(codes, norm.split.length)) {
    sum += code;
    squares += static_cast<uint64_t>(code * code);
  }
  return norm.line(sum, squares);
}

void normalize_codes(const Lines& lines, const void* settings) {
  const auto& norm = *static_cast<const FixedLayerNorm*>(settings);
  const FixedLayerNorm::Line line = lines.input_bytes == 2 ? statistics_of(norm, lines.input.row<uint16_t>(0))
                                                           : statistics_of(norm, lines.input.row<uint8_t>(0));
  const Shift raise(line.shift);
  const Shift lower(norm.shift);
  const WordLimits limits(norm.output);
  const IntVector units = all_ints(norm.units());
  const IntVector zero_point = all_ints(norm.output.zero_point);
  const std::span<const int32_t> scales = norm.scales;
  const std::span<const int32_t> biases = norm.biases;
  const Block block{.a = {lines.input, lines.input_bytes},
                    .output = lines.output,
                    .output_bytes = lines.output_bytes,
                    .columns = lines.length};
  map_codes<1>(block, [&](WordVector codes, int64_t column) STAFFA_INLINED {
    const auto normalized = [&](int half) STAFFA_INLINED {
      const int64_t place = std::min(column + half * kLanes, block.columns - 1);
      const auto own = [&](std::span<const int32_t> table) STAFFA_INLINED {
        return table.size() == 1 ? all_ints(table[0])
                                 : load_first(IntTag(), &table[place], block.columns - place);
      };
      const IntVector deviations = raise.left(unpacked_in_order(codes)[half] * units - all_ints(line.centre));
      return lower.right(Q31()(Q31().uniform(deviations, all_ints(line.multiplier)), own(scales)) +
                         own(biases)) +
             zero_point;
    };
    return limits(packed_in_order(normalized(0), normalized(1)));
  });
}

void resample_codes(const Lines& given, const void* settings) {
  const Lines lines = given;
  const Resampling mix = *static_cast<const Resampling*>(settings);
  const Rescaler rescale(mix.rescale, mix.output.zero_point);
  const WordLimits limits(mix.output);
  for (int64_t row = 0; row < lines.length; ++row) {
    const std::span weights(static_cast<const int16_t*>(mix.weights) + row * mix.taps, mix.taps);
    const int64_t* places = mix.places + row * mix.taps;
    int64_t start = 0;
    for (const int64_t weight : weights) start -= weight * mix.zero_point;
    for_each_vector<kWords>(lines.count, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
      Halves sums = {all_ints(start), all_ints(start)};
      for (int64_t tap = 0; tap < mix.taps; ++tap) {
        const Halves codes =
            unpacked(load_words(lines.input.from_row(places[tap]).data, lines.input_bytes, i, lanes));
        sums = {sums[0] + codes[0] * all_ints(weights[tap]), sums[1] + codes[1] * all_ints(weights[tap])};
      }
      store_words(limits(packed(rescale(sums[0]), rescale(sums[1]))), lines.output.from_row(row).data,
                  lines.output_bytes, i, lanes);
    });
  }
}

void add_code_lines(Microkernels& kernels) {
  kernels.narrow_softmax = softmax_codes<TabledPowers>;
  kernels.wide_softmax = softmax_codes<PolynomialPowers>;
  kernels.normalize_codes = normalize_codes;
  kernels.resample_codes = resample_codes;
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_code_lines(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_code_lines)(kernels);
}
#endif
