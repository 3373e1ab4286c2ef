// The exponential inside activations and softmax. Highway includes it once for each target.

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// Within 3e-7. It gives 0 below -87.7 and infinity above 88.3, and so needs half the work of Highway's.
// The result is the product of the two vectors.
HWY_INLINE std::array<FloatVector, 2> exponential_factors(FloatVector x) {
  const FloatTag d;
  x = clamped(x, hn::Set(d, -88), hn::Set(d, 89));
  // Adding this leaves the power of two, with its bias, in the lowest bits.
  const FloatVector shifter = hn::Set(d, 0x1.8p23F + 127);
  const FloatVector biased = hn::MulAdd(x, hn::Set(d, 1.44269504F), shifter);
  const FloatVector power = biased - shifter;
  // The logarithm of 2, in two parts.
  const FloatVector rest =
      hn::MulAdd(power, hn::Set(d, 2.12194440e-4F), hn::MulAdd(power, hn::Set(d, -355.0F / 512), x));
  // The polynomial with the least relative error, for up to half of that logarithm either way.
  FloatVector series = hn::Set(d, 0.00829031315F);
  STAFFA_UNROLL for (const float term : {0.0418979386F, 0.166676363F, 0.499991495F, 0.999999707F, 1.0F}) {
    series = hn::MulAdd(series, rest, hn::Set(d, term));
  }
  return {series, hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(IntTag(), biased)))};
}

HWY_INLINE FloatVector exponential(FloatVector x) {
  const auto [series, power] = exponential_factors(x);
  return series * power;
}

HWY_INLINE FloatVector one_plus_exponential(FloatVector x) {
  const auto [series, power] = exponential_factors(x);
  return hn::MulAdd(series, power, hn::Set(FloatTag(), 1));
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
