// FixedMul, exactly, in float32. Only code_arithmetic.cc includes it, once for each target.
#ifdef STAFFA_ROUNDS_DOWN
HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// A number of up to 48 bits, as a float and what that lacks.
struct TwoFloats {
  HWY_INLINE explicit TwoFloats(double exact)
      : high(hn::Set(FloatTag(), static_cast<float>(exact))),
        low(hn::Set(FloatTag(), static_cast<float>(exact - static_cast<float>(exact)))) {}

  FloatVector high;
  FloatVector low;
};

// The steps of `b` times the multiplier make a factor that two floats hold exactly, within these limits.
inline bool is_exact_in_floats(const FixedMul& mul, int64_t b_bytes) {
  constexpr int64_t kLargestFactor = int64_t{1} << (13 + 31);
  if (mul.rescale.shift > 0) return false;
  return mul.drop > 0 ? mul.rescale.multiplier < 1 << 22
                      : int64_t{mul.rescale.multiplier} << (8 * b_bytes) < kLargestFactor;
}

// The steps of `a` meet the factor's small part first. Every step rounds down, on a grid that is finer than
// the next product's, so the result stays between the same two integers as the exact one.
template <bool kHalves, bool kIsPrelu>
class FloatMultiplier {
 public:
  // What one vector of `b` comes to.
  struct Factors {
    std::array<FloatVector, 2> high;
    std::array<FloatVector, 2> low;
    Halves odd;  // The lowest bit of its steps.
  };

  HWY_INLINE explicit FloatMultiplier(const FixedMul& mul)
      : mul_(mul),
        limits_(mul.output),
        multiplier_(mul.rescale.multiplier * (kHalves ? 0x1p-32 : 0x1p-31)),
        positive_(kIsPrelu ? static_cast<double>(int64_t{mul.positive->multiplier} << mul.positive->shift) *
                                 0x1p-31
                           : 0),
        addend_(hn::Set(FloatTag(), static_cast<float>(mul.output.zero_point) + 0.5F)) {}

  HWY_INLINE Factors factors(WordVector b) const {
    Factors made;
    STAFFA_UNROLL for (int half = 0; half < 2; ++half) {
      const IntVector steps = steps_of(b, all_ints(mul_.b_zero_point))[half];
      const FloatVector reals = hn::ConvertTo(FloatTag(), steps);
      made.high[half] = reals * multiplier_.high;
      made.low[half] = hn::MulSub(reals, multiplier_.high, made.high[half]);
      if constexpr (!kHalves) made.low[half] = hn::MulAdd(reals, multiplier_.low, made.low[half]);
      made.odd[half] = hn::And(steps, all_ints(1));
    }
    return made;
  }

  HWY_INLINE WordVector operator()(WordVector a, const Factors& b) const {
    return limits_(by_halves([&](int half) STAFFA_INLINED {
      const IntVector steps = steps_of(a, all_ints(mul_.a_zero_point))[half];
      const FloatVector reals = hn::ConvertTo(FloatTag(), steps);
      const auto multiplies = hn::RebindMask(FloatTag(), steps < hn::Zero(IntTag()));
      const auto chosen = [&](FloatVector factor, FloatVector otherwise) STAFFA_INLINED {
        return kIsPrelu ? hn::IfThenElse(multiplies, factor, otherwise) : factor;
      };
      FloatVector sum = hn::Zero(FloatTag());
      if constexpr (kHalves) {
        // Halving an odd product rounds it up.
#if HWY_TARGET == HWY_AVX3
        const decltype(multiplies) is_odd{
            _mm512_mask_test_epi32_mask(kIsPrelu ? multiplies.raw : 0xFFFF, steps.raw, b.odd[half].raw)};
#else
        auto is_odd = hn::RebindMask(FloatTag(), hn::And(steps, b.odd[half]) > hn::Zero(IntTag()));
        if constexpr (kIsPrelu) is_odd = hn::And(is_odd, multiplies);
#endif
        sum = hn::IfThenElseZero(is_odd, multiplier_.high);
      }
      sum = multiply_add_down(reals, chosen(b.low[half], positive_.low), sum);
      return truncated(
          add_down(multiply_add_down(reals, chosen(b.high[half], positive_.high), sum), addend_));
    }));
  }

 private:
  FixedMul mul_;
  WordLimits limits_;
  TwoFloats multiplier_;
  TwoFloats positive_;
  FloatVector addend_;
};

template <typename Multiplier>
HWY_NOINLINE void multiply_in_floats(const Block& given, const FixedMul& mul) {
  const Block block = given;
  const Multiplier multiply(mul);
  if (block.b.rows.pitch != 0 || block.a.repeats || block.b.repeats) {
    return map_codes<2>(
        block, [&](WordVector a, WordVector b) STAFFA_INLINED { return multiply(a, multiply.factors(b)); });
  }
  // All rows share their factors.
  for_each_vector<kWords>(block.columns, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
    const auto factors = multiply.factors(load_words(block.b.rows.data, block.b.element_bytes, i, lanes));
    for (int64_t row = 0; row < block.rows; ++row) {
      store_words(
          multiply(load_words(block.a.rows.from_row(row).data, block.a.element_bytes, i, lanes), factors),
          block.output.from_row(row).data, block.output_bytes, i, lanes);
    }
  });
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
