// Vectors of codes, and the fixed-point arithmetic on them. A file includes it once for each target.
#include "backends/cpu/simd/multiply_pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// Codes of either width are handled in 16-bit lanes.
using WordTag = hn::ScalableTag<uint16_t>;
using SignedWordTag = hn::ScalableTag<int16_t>;
using WordVector = hn::Vec<WordTag>;
constexpr int64_t kWords = kLanesOf<WordTag>;
constexpr int32_t kMiddleWord = 1 << 15;

HWY_INLINE IntVector all_ints(int64_t value) { return hn::Set(IntTag(), static_cast<int32_t>(value)); }
HWY_INLINE WordVector all_words(int64_t value) { return hn::Set(WordTag(), static_cast<uint16_t>(value)); }

HWY_INLINE WordVector load_words(const std::byte* row, int64_t bytes, int64_t first, int64_t count) {
  if (bytes == 1) return load_codes(WordTag(), reinterpret_cast<const uint8_t*>(row) + first, count);
  return load_first(WordTag(), reinterpret_cast<const uint16_t*>(row) + first, count);
}

HWY_INLINE void store_words(WordVector codes, std::byte* row, int64_t bytes, int64_t first, int64_t count) {
  if (bytes == 2) return store_first(codes, WordTag(), reinterpret_cast<uint16_t*>(row) + first, count);
  const hn::Rebind<uint8_t, WordTag> d;
#if HWY_TARGET == HWY_AVX3
  const hn::Vec<decltype(d)> narrow{_mm512_cvtepi16_epi8(codes.raw)};
#else
  const auto narrow = hn::DemoteTo(d, hn::BitCast(SignedWordTag(), codes));
#endif
  store_first(narrow, d, reinterpret_cast<uint8_t*>(row) + first, count);
}

// A vector of words in 32-bit lanes. `unpacked` and `packed` undo each other, and use the order that the
// vector unit finds cheapest. The other two keep the order of the lanes.
using Halves = std::array<IntVector, 2>;

HWY_INLINE Halves interleaved(WordVector lower, WordVector upper) {
  return {hn::BitCast(IntTag(), hn::InterleaveLower(WordTag(), lower, upper)),
          hn::BitCast(IntTag(), hn::InterleaveUpper(WordTag(), lower, upper))};
}

HWY_INLINE Halves unpacked(WordVector words) { return interleaved(words, hn::Zero(WordTag())); }

// A code's steps from its zero point.
HWY_INLINE Halves steps_of(WordVector codes, IntVector zero_point) {
  const Halves halves = unpacked(codes);
  return {hn::Sub(halves[0], zero_point), hn::Sub(halves[1], zero_point)};
}

// It saturates.
HWY_INLINE WordVector packed(IntVector first, IntVector second) {
#if HWY_ARCH_X86
  return WordVector{STAFFA_X86(packus_epi32)(first.raw, second.raw)};
#else
  return WordVector(vqmovun_high_s32(vqmovun_s32(first.raw), second.raw));
#endif
}

HWY_INLINE Halves unpacked_in_order(WordVector words) {
  const hn::Half<WordTag> half;
  return {hn::PromoteTo(IntTag(), hn::LowerHalf(half, words)),
          hn::PromoteTo(IntTag(), hn::UpperHalf(half, words))};
}

HWY_INLINE WordVector packed_in_order(IntVector first, IntVector second) {
  const WordVector words = packed(first, second);
#if HWY_TARGET == HWY_AVX3
  return WordVector{_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), words.raw)};
#elif HWY_TARGET == HWY_AVX2
  return WordVector{_mm256_permute4x64_epi64(words.raw, 0xD8)};
#else
  return words;
#endif
}

// Codes, from `code(half)` for each half.
template <typename Code>
HWY_INLINE WordVector by_halves(const Code& code) {
  return packed(code(0), code(1));
}

// By a count that is the same in every lane. x86 does that faster with a count for each.
class Shift {
 public:
  HWY_INLINE explicit Shift(int32_t bits)
      : bits_(kHasLaneShifts ? all_ints(bits) : IntVector()), count_(bits) {}

  HWY_INLINE IntVector left(IntVector x) const {
    return kHasLaneShifts ? hn::Shl(x, bits_) : hn::ShiftLeftSame(x, count_);
  }
  HWY_INLINE IntVector right(IntVector x) const {
    return kHasLaneShifts ? hn::Shr(x, bits_) : hn::ShiftRightSame(x, count_);
  }

 private:
  static constexpr bool kHasLaneShifts = HWY_TARGET != HWY_SSE4;
  IntVector bits_;
  int32_t count_;
};

// `multiply_q31` for each lane, plus a number.
class Q31 {
 public:
#if HWY_ARCH_X86
  HWY_INLINE explicit Q31(int32_t plus = 0)
      : addend_(hn::Set(Pairs(), (int64_t{1} << 30) + plus * (int64_t{1} << 31))) {}

  HWY_INLINE IntVector operator()(IntVector a, IntVector b) const {
    return with_odd_lanes(a, b, hn::DupOdd(b));
  }
  // Where every lane of `b` is the same.
  HWY_INLINE IntVector uniform(IntVector a, IntVector b) const { return with_odd_lanes(a, b, b); }

 private:
  using Pairs = hn::Repartition<int64_t, IntTag>;

  HWY_INLINE IntVector with_odd_lanes(IntVector a, IntVector b, IntVector odd_b) const {
    const hn::Repartition<uint64_t, IntTag> bits;
    const auto even = hn::BitCast(bits, hn::Add(hn::MulEven(a, b), addend_));
    const auto odd = hn::Add(hn::MulEven(hn::DupOdd(a), odd_b), addend_);
    return hn::OddEven(hn::BitCast(IntTag(), hn::Add(odd, odd)),
                       hn::BitCast(IntTag(), hn::ShiftRight<31>(even)));
  }

  hn::Vec<Pairs> addend_;
#else
  HWY_INLINE Q31() : addend_(all_ints(0)), adds_(false) {}
  HWY_INLINE explicit Q31(int32_t plus) : addend_(all_ints(plus)), adds_(true) {}

  HWY_INLINE IntVector operator()(IntVector a, IntVector b) const {
    const int32x4_t product = vqrdmulhq_s32(a.raw, b.raw);
    return IntVector(adds_ ? vqaddq_s32(product, addend_.raw) : product);
  }
  HWY_INLINE IntVector uniform(IntVector a, IntVector b) const { return (*this)(a, b); }

 private:
  IntVector addend_;
  bool adds_;
#endif
};

// The limits of `OutputCodes`.
class WordLimits {
 public:
  HWY_INLINE WordLimits(int32_t low, int32_t high)
      : low_(all_words(low)), high_(all_words(high)), has_any_(low > 0 || high < UINT16_MAX) {}
  HWY_INLINE explicit WordLimits(OutputCodes codes) : WordLimits(codes.low, codes.high) {}

  HWY_INLINE WordVector operator()(WordVector codes) const {
    return has_any_ ? hn::Min(hn::Max(codes, low_), high_) : codes;
  }

 private:
  WordVector low_;
  WordVector high_;
  bool has_any_;
};

// One `Rescale` for all lanes, plus a number. Its shift is not negative.
class Rescaler {
 public:
  HWY_INLINE Rescaler(Rescale rescale, int32_t plus)
      : multiplier_(all_ints(rescale.multiplier)),
        shift_(rescale.shift),
        q31_(plus),
        shifts_(rescale.shift > 0) {}

  HWY_INLINE IntVector shifted(IntVector sums) const {
    if (!shifts_) return sums;
    return shift_.left(
        hn::Min(hn::Max(sums, all_ints(-Rescale::kShiftedLimit)), all_ints(Rescale::kShiftedLimit)));
  }
  HWY_INLINE IntVector operator()(IntVector sums) const { return q31_.uniform(shifted(sums), multiplier_); }

 private:
  IntVector multiplier_;
  Shift shift_;
  Q31 q31_;
  bool shifts_;
};

// An `OutputStage` for one vector of channels, held in registers. Its results are codes, which still lack
// their limits.
template <bool kShiftsLeft, bool kShiftsRight>
class ChannelRescaler {
 public:
  HWY_INLINE ChannelRescaler(const OutputStage& stage, int64_t channel)
      : multipliers_(hn::LoadU(IntTag(), stage.multipliers + channel)),
        shifts_(hn::LoadU(IntTag(), stage.shifts + channel)),
        q31_(stage.codes.zero_point) {}

  HWY_INLINE IntVector operator()(IntVector sums) const {
#if HWY_ARCH_X86
    const IntVector zero = hn::Zero(IntTag());
    if constexpr (kShiftsRight) sums = hn::Shr(sums, hn::Max(hn::Neg(shifts_), zero));
    if constexpr (kShiftsLeft) {
      // Without a shift, the limit only leaves room for the zero point.
      const IntVector unshifted =
          hn::IfThenElse(multipliers_ > all_ints(1 << 30), all_ints(1 << 30), all_ints(INT32_MAX));
      const IntVector limit = hn::IfThenElse(shifts_ > zero, all_ints(Rescale::kShiftedLimit), unshifted);
      sums = hn::Min(hn::Max(sums, hn::Not(limit)), limit);
      sums = hn::Shl(sums, hn::Max(shifts_, zero));
    }
#else
    // It shifts either way. A sum that saturates here saturates the output too.
    if constexpr (kShiftsLeft || kShiftsRight) sums = IntVector(vqshlq_s32(sums.raw, shifts_.raw));
#endif
    return q31_(sums, multipliers_);
  }

 private:
  IntVector multipliers_;
  IntVector shifts_;
  Q31 q31_;
};

// Writes `code(a, b)` for each vector of a block's codes. With one operand, it is `code(a, column)`.
template <int kOperands, typename Code>
HWY_INLINE void map_codes(const Block& given, const Code& code) {
  const Block block = given;
  for (int64_t row = 0; row < block.rows; ++row) {
    for_each_vector<kWords>(block.columns, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
      const auto load = [&](const BlockOperand& operand) STAFFA_INLINED {
        const std::byte* first = operand.rows.from_row(row).data;
        if (kOperands == 1 || HWY_LIKELY(!operand.repeats))
          return load_words(first, operand.element_bytes, i, lanes);
        return all_words(CodesIn{reinterpret_cast<const uint8_t*>(first), operand.element_bytes == 2}[0]);
      };
      WordVector result;
      if constexpr (kOperands == 1) {
        result = code(load(block.a), i);
      } else {
        result = code(load(block.a), load(block.b));
      }
      store_words(result, block.output.from_row(row).data, block.output_bytes, i, lanes);
    });
  }
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
