// Arithmetic on pairs of codes. The structs in `ops/` state what each kernel must give.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/code_arithmetic.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"
#include "ops/elementwise.h"
#include "ops/pairs.h"
#include "ops/wide.h"

#ifdef STAFFA_HAS_VECTORS
#include "backends/cpu/simd/codes-inl.h"
#include "backends/cpu/simd/round_down-inl.h"
// It builds on those two.
#include "backends/cpu/simd/multiply_in_floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// Two signed words in each lane.
HWY_INLINE IntVector all_pairs(int64_t lower, int64_t upper) {
  return all_ints((upper << 16) | (lower & 0xFFFF));
}

template <bool kVnni>
void add_bytes(const Block& block, const void* settings) {
  const FixedAdd add = *static_cast<const FixedAdd*>(settings);
  const WordLimits limits(add.low, add.high);
  const Shift shift(add.shift);
  map_codes<2>(block, [&](WordVector a, WordVector b) STAFFA_INLINED {
    Halves sums = {all_ints(add.offset), all_ints(add.offset)};
#if HWY_ARCH_X86
    const Halves pairs = interleaved(a, b);
    STAFFA_UNROLL for (int half = 0; half < 2; ++half) {
      multiply_pairs<kVnni>(sums[half], pairs[half], all_pairs(add.a_multiplier, add.b_multiplier));
    }
#else
    STAFFA_UNROLL for (const auto& [codes, multiplier] : {std::pair(a, add.a_multiplier), {b, add.b_multiplier}}) {
      const int16x8_t words = vreinterpretq_s16_u16(codes.raw);
      sums[0].raw = vmlal_n_s16(sums[0].raw, vget_low_s16(words), static_cast<int16_t>(multiplier));
      sums[1].raw = vmlal_high_n_s16(sums[1].raw, words, static_cast<int16_t>(multiplier));
    }
#endif
    return limits(packed(shift.right(sums[0]), shift.right(sums[1])));
  });
}

// What WideAdd and FixedCompare do with each operand.
class ScaledSteps {
 public:
  HWY_INLINE ScaledSteps(int32_t zero_point, int32_t multiplier)
      : offset_(all_ints(zero_point << WideAdd::kInputShift)), multiplier_(all_ints(multiplier)) {}

  HWY_INLINE IntVector operator()(WordVector codes, int half) const {
#if HWY_ARCH_X86
    const IntVector raised = hn::ShiftLeft<WideAdd::kInputShift>(unpacked(codes)[half]);
#else
    const IntVector raised(
        vreinterpretq_s32_u32(half == 0 ? vshll_n_u16(vget_low_u16(codes.raw), WideAdd::kInputShift)
                                        : vshll_high_n_u16(codes.raw, WideAdd::kInputShift)));
#endif
    return Q31().uniform(hn::Sub(raised, offset_), multiplier_);
  }

 private:
  IntVector offset_;
  IntVector multiplier_;
};

void add_words(const Block& block, const void* settings) {
  const WideAdd add = *static_cast<const WideAdd*>(settings);
  const ScaledSteps scale_a(add.a_zero_point, add.a_multiplier);
  const ScaledSteps scale_b(add.b_zero_point, add.b_multiplier);
  const WordLimits limits(add.output);
  const Shift shift(add.shift);
  map_codes<2>(block, [&](WordVector a, WordVector b) STAFFA_INLINED {
    return limits(by_halves([&](int half) STAFFA_INLINED {
      const IntVector sum = scale_a(a, half) + scale_b(b, half) + all_ints(1 << add.shift >> 1);
      return shift.right(sum) + all_ints(add.output.zero_point);
    }));
  });
}

#if HWY_ARCH_X86
// x86 has no rounding product of 32-bit lanes, so `ScaledSteps` is cheaper from the two halves of its
// multiplier. With x counted from the middle code, it is base + ((x * high + ((x * low + carry) >> 16)) >>
// 1).
struct SplitMultiplier {
  SplitMultiplier(int32_t zero_point, int64_t multiplier)
      : low(static_cast<int16_t>(multiplier)), high((multiplier - low) >> 16) {
    const int64_t constant = (kMiddleWord - zero_point) * multiplier + (1 << 16);
    carry = constant & ((1 << 17) - 1);
    base = constant >> 17;
  }

  int64_t low;
  int64_t high;
  int64_t carry;
  int64_t base;
};

template <bool kVnni>
void add_words_in_pairs(const Block& block, const void* settings) {
  const WideAdd add = *static_cast<const WideAdd*>(settings);
  const SplitMultiplier of_a(add.a_zero_point, add.a_multiplier);
  const SplitMultiplier of_b(add.b_zero_point, add.b_multiplier);
  if (std::max(of_a.high, of_b.high) > INT16_MAX) return add_words(block, settings);
  const WordLimits limits(add.output);
  const Shift shift(add.shift);
  const IntVector base = all_ints(of_a.base + of_b.base + (1 << add.shift >> 1));
  map_codes<2>(block, [&](WordVector a, WordVector b) STAFFA_INLINED {
    const Halves pairs = interleaved(hn::Xor(a, all_words(kMiddleWord)), hn::Xor(b, all_words(kMiddleWord)));
    return limits(by_halves([&](int half) STAFFA_INLINED {
      const auto scaled = [&](int64_t carry, IntVector low, IntVector high) STAFFA_INLINED {
        IntVector sum = all_ints(carry);
        multiply_pairs<kVnni>(sum, pairs[half], low);
        sum = hn::ShiftRight<16>(sum);
        multiply_pairs<kVnni>(sum, pairs[half], high);
        return hn::ShiftRight<1>(sum);
      };
      const IntVector sum = scaled(of_a.carry, all_pairs(of_a.low, 0), all_pairs(of_a.high, 0)) +
                            scaled(of_b.carry, all_pairs(0, of_b.low), all_pairs(0, of_b.high));
      return shift.right(sum + base) + all_ints(add.output.zero_point);
    }));
  });
}
#endif

void multiply_codes(const Block& block, const void* settings) {
  const FixedMul mul = *static_cast<const FixedMul*>(settings);
#ifdef STAFFA_ROUNDS_DOWN
  if (is_exact_in_floats(mul, block.b.element_bytes)) {
    return with_flag(mul.drop > 0, [&](auto halves) STAFFA_INLINED {
      with_flag(mul.positive.has_value(), [&](auto is_prelu) STAFFA_INLINED {
        while_rounding_down(
            [&]() STAFFA_INLINED { multiply_in_floats<FloatMultiplier<halves, is_prelu>>(block, mul); });
      });
    });
  }
#endif
  const WordLimits limits(mul.output);
  const Rescaler rescale(mul.rescale, mul.output.zero_point);
  const Q31 q31(mul.output.zero_point);
  const Rescale positive = mul.positive.value_or(Rescale{});
  const Shift raise(positive.shift);
  // A product of 16-bit steps has 33 bits, but all of them lie within 2^32 of the least.
  const int64_t least = -std::max(int64_t{mul.a_zero_point} * (UINT16_MAX - mul.b_zero_point),
                                  int64_t{mul.b_zero_point} * (UINT16_MAX - mul.a_zero_point)) &
                        ~1;
  with_flag(mul.positive.has_value(), [&](auto is_prelu) STAFFA_INLINED {
    map_codes<2>(block, [&](WordVector a, WordVector b) STAFFA_INLINED {
      const Halves a_steps = steps_of(a, all_ints(mul.a_zero_point));
      const Halves b_steps = steps_of(b, all_ints(mul.b_zero_point));
      return limits(by_halves([&](int half) STAFFA_INLINED {
        IntVector product = a_steps[half] * b_steps[half];
        if (mul.drop > 0) {
          const auto above = hn::BitCast(hn::RebindToUnsigned<IntTag>(), product + all_ints(1 - least));
          product = hn::BitCast(IntTag(), hn::ShiftRight<1>(above)) + all_ints(least / 2);
        }
        if constexpr (!is_prelu) return rescale(product);
        const auto is_positive = a_steps[half] > hn::Zero(IntTag());
        return q31(
            hn::IfThenElse(is_positive, raise.left(a_steps[half]), rescale.shifted(product)),
            hn::IfThenElse(is_positive, all_ints(positive.multiplier), all_ints(mul.rescale.multiplier)));
      }));
    });
  });
}

void divide_codes(const Block& block, const void* settings) {
  const FixedDiv div = *static_cast<const FixedDiv*>(settings);
  const WordLimits limits(div.output);
  const Q31 q31;
  const IntVector zero = hn::Zero(IntTag());
  const IntVector one = all_ints(1);
  // From the exponent of the same number as a float.
  const auto spare_bits = [&](IntVector size) STAFFA_INLINED {
    return all_ints(127 + 30) -
           hn::ShiftRight<23>(hn::BitCast(IntTag(), hn::ConvertTo(FloatTag(), hn::Max(size, one))));
  };
  map_codes<2>(block, [&](WordVector a_codes, WordVector b_codes) STAFFA_INLINED {
    return limits(by_halves([&](int half) STAFFA_INLINED {
      const IntVector a = steps_of(a_codes, all_ints(div.a_zero_point))[half];
      const IntVector b = steps_of(b_codes, all_ints(div.b_zero_point))[half];
      const IntVector a_bits = spare_bits(hn::Abs(a));
      const IntVector b_bits = spare_bits(hn::Abs(b));
      const IntVector divisor = hn::Shl(hn::Max(hn::Abs(b), one), b_bits);
      IntVector inverse =
          all_ints(FixedDiv::kFirstGuess) - q31.uniform(divisor, all_ints(FixedDiv::kFirstSlope));
      for (int32_t round = 0; round < FixedDiv::kRounds; ++round) {
        inverse =
            hn::ShiftLeft<2>(q31(inverse, all_ints(2 << FixedDiv::kFractionBits) - q31(divisor, inverse)));
      }
      const IntVector quotient =
          q31.uniform(q31(hn::Shl(hn::Abs(a), a_bits), inverse), all_ints(div.multiplier));
      const IntVector dropped = hn::Min(hn::Max(all_ints(div.shift) + a_bits - b_bits, zero), all_ints(31));
      const IntVector steps =
          hn::ShiftRight<1>(hn::Shr(quotient, hn::IfThenZeroElse(b == zero, dropped)) + one);
      return hn::IfThenElse(hn::Xor(a, b) < zero, hn::Neg(steps), steps) + all_ints(div.output.zero_point);
    }));
  });
}

void compare_codes(const Block& block, const void* settings) {
  static_assert(FixedCompare::kInputShift == WideAdd::kInputShift);
  const FixedCompare compare = *static_cast<const FixedCompare*>(settings);
  const ScaledSteps scale_a(compare.a_zero_point, compare.a_multiplier);
  const ScaledSteps scale_b(compare.b_zero_point, compare.b_multiplier);
  map_codes<2>(block, [&](WordVector a, WordVector b) STAFFA_INLINED {
    return by_halves([&](int half) STAFFA_INLINED {
      const IntVector difference = scale_a(a, half) - scale_b(b, half);
      return hn::IfThenZeroElse(hn::Or(difference<all_ints(compare.low), difference> all_ints(compare.high)),
                                all_ints(1));
    });
  });
}

template <bool kLarger>
void choose_codes(const Block& block, const void*) {
  map_codes<2>(block, [](WordVector a, WordVector b)
                          STAFFA_INLINED { return kLarger ? hn::Max(a, b) : hn::Min(a, b); });
}

template <bool kVnni>
BlockKernel find_code_arithmetic(Op op) {
  static constexpr std::pair<Op, BlockKernel> kKernels[] = {{Op::kFixedAdd, add_bytes<kVnni>},
#if HWY_ARCH_X86
                                                            {Op::kWideAdd, add_words_in_pairs<kVnni>},
#else
                                                            {Op::kWideAdd, add_words},
#endif
                                                            {Op::kFixedMul, multiply_codes},
                                                            {Op::kFixedDiv, divide_codes},
                                                            {Op::kFixedCompare, compare_codes},
                                                            {Op::kMax, choose_codes<true>},
                                                            {Op::kMin, choose_codes<false>}};
  return find_listed(kKernels, op);
}

void add_code_arithmetic(Microkernels& kernels) {
  kernels.find_code_arithmetic = find_code_arithmetic<false>;
#ifdef STAFFA_VNNI
  if (kernels.byte_product == ByteProduct::kDot) kernels.find_code_arithmetic = find_code_arithmetic<true>;
#endif
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_code_arithmetic(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_code_arithmetic)(kernels);
}
#endif
