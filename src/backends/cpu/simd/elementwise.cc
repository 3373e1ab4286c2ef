// Activations, arithmetic and conversions, an element at a time.
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/elementwise.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

#ifdef STAFFA_HAS_VECTORS
#include <hwy/contrib/math/math-inl.h>

#include "backends/cpu/simd/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

using V = FloatVector;

HWY_INLINE V number(float value) { return hn::Set(FloatTag(), value); }

HWY_INLINE V clip(V x, V low, V high) { return clamped(x, low, high); }
// Highway's is defined up to 104, and makes zero of NaN.
HWY_INLINE V exp_of(V x, V, V) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(FloatTag(), hn::Min(x, number(104))));
}
HWY_INLINE V sigmoid(V x, V, V) { return number(1) / (number(1) + exponential(hn::Neg(x))); }
HWY_INLINE V swish(V x, V alpha, V) { return x / (number(1) + exponential(hn::Neg(alpha) * x)); }
HWY_INLINE V tanh_of(V x, V, V) { return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(FloatTag(), x)); }
HWY_INLINE V leaky_relu(V x, V alpha, V) { return hn::IfThenElse(x < number(0), alpha * x, x); }
HWY_INLINE V hard_sigmoid(V x, V alpha, V beta) { return clamped(alpha * x + beta, number(0), number(1)); }
HWY_INLINE V hard_swish(V x, V, V) {
  return x * clamped((x + number(3)) * number(1.0F / 6), number(0), number(1));
}

HWY_INLINE V tanh_gelu(V x, V, V) {
  constexpr float kSlope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return x / (number(1) + exponential(number(-kSlope) * hn::MulAdd(number(0.044715F) * x, x * x, x)));
}

// With formula 7.1.26 of Abramowitz and Stegun, which gives erfc to 1.5e-7.
HWY_INLINE V gelu(V x, V, V) {
  const V t =
      number(1) / hn::MulAdd(hn::Abs(x), number(0.3275911F / std::numbers::sqrt2_v<float>), number(1));
  V series = number(1.061405429F / 2);
  STAFFA_UNROLL for (const float term : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) {
    series = hn::MulAdd(series, t, number(term / 2));
  }
  const V tail = series * t * exponential(number(-0.5F) * x * x);
  return x * hn::IfThenElse(x < number(0), tail, number(1) - tail);
}

template <V (*kFunction)(V, V, V)>
void map(const float* input, float* output, int64_t count, float alpha, float beta) {
  for_each_vector(count, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
    store_first(kFunction(load_first(FloatTag(), input + i, lanes), number(alpha), number(beta)), FloatTag(),
                output + i, lanes);
  });
}

Map find_map(Op op) {
  static constexpr std::pair<Op, Map> kMaps[] = {{Op::kClip, map<clip>},
                                                 {Op::kExp, map<exp_of>},
                                                 {Op::kGelu, map<gelu>},
                                                 {Op::kHardSigmoid, map<hard_sigmoid>},
                                                 {Op::kHardSwish, map<hard_swish>},
                                                 {Op::kLeakyRelu, map<leaky_relu>},
                                                 {Op::kSigmoid, map<sigmoid>},
                                                 {Op::kSwish, map<swish>},
                                                 {Op::kTanh, map<tanh_of>},
                                                 {Op::kTanhGelu, map<tanh_gelu>}};
  for (const auto& [listed, function] : kMaps) {
    if (listed == op) return function;
  }
  return nullptr;
}

HWY_INLINE V operand(const float* from, int64_t step, int64_t i, int64_t lanes) {
  return step == 0 ? number(*from) : load_first(FloatTag(), from + i, lanes);
}
HWY_INLINE IntVector operand(const uint8_t* from, int64_t step, int64_t i, int64_t lanes) {
  return step == 0 ? hn::Set(IntTag(), *from) : load_codes(IntTag(), from + i, lanes);
}

HWY_INLINE V sum(V a, V b) { return a + b; }
HWY_INLINE V difference(V a, V b) { return a - b; }
HWY_INLINE V product(V a, V b) { return a * b; }
HWY_INLINE V quotient(V a, V b) { return a / b; }
HWY_INLINE V prelu(V a, V b) { return hn::IfThenElse(a > number(0), a, a * b); }

template <V (*kFunction)(V, V)>
void combine(const Pairs<float>& given, Clamp clamp) {
  const Pairs<float> pairs = given;
  for_each_vector(pairs.count, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
    const V result =
        kFunction(operand(pairs.a, pairs.a_step, i, lanes), operand(pairs.b, pairs.b_step, i, lanes));
    store_first(clamped(result, number(clamp.low), number(clamp.high)), FloatTag(), pairs.output + i, lanes);
  });
}

Combine find_combine(Op op) {
  static constexpr std::pair<Op, Combine> kCombines[] = {{Op::kAdd, combine<sum>},
                                                         {Op::kSub, combine<difference>},
                                                         {Op::kMul, combine<product>},
                                                         {Op::kDiv, combine<quotient>},
                                                         {Op::kPRelu, combine<prelu>}};
  for (const auto& [listed, function] : kCombines) {
    if (listed == op) return function;
  }
  return nullptr;
}

void add_codes(const Pairs<uint8_t>& given_pairs, const FixedAdd& given_add) {
  const Pairs<uint8_t> pairs = given_pairs;
  const FixedAdd add = given_add;
  const IntTag d;
  for_each_vector(pairs.count, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
    const IntVector total = operand(pairs.a, pairs.a_step, i, lanes) * hn::Set(d, add.a_multiplier) +
                            operand(pairs.b, pairs.b_step, i, lanes) * hn::Set(d, add.b_multiplier) +
                            hn::Set(d, add.offset);
    const IntVector codes = hn::ShiftRightSame(total, add.shift);
    store_codes(hn::Min(hn::Max(codes, hn::Set(d, add.low)), hn::Set(d, add.high)), d, pairs.output + i,
                lanes);
  });
}

HWY_INLINE IntVector rescaled(IntVector sums, Rescale rescale) {
  const IntTag d;
  if (rescale.shift > 0) sums = shifted(d, sums, hn::Set(d, rescale.shift));
  return multiply_q31(d, sums, hn::Set(d, rescale.multiplier));
}

void multiply_codes(const Pairs<uint8_t>& given_pairs, const FixedMul& given_mul) {
  const Pairs<uint8_t> pairs = given_pairs;
  const FixedMul mul = given_mul;
  const IntTag d;
  const CodeLimits<IntTag> limits(mul.output);
  for_each_vector(pairs.count, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
    const IntVector a = operand(pairs.a, pairs.a_step, i, lanes) - hn::Set(d, mul.a_zero_point);
    const IntVector b = operand(pairs.b, pairs.b_step, i, lanes) - hn::Set(d, mul.b_zero_point);
    IntVector steps = rescaled(a * b, mul.rescale);
    if (mul.positive) steps = hn::IfThenElse(a > hn::Zero(d), rescaled(a, *mul.positive), steps);
    store_codes(limits(steps), d, pairs.output + i, lanes);
  });
}

void widen_codes(const uint8_t* codes, int16_t* words, int64_t count, int32_t zero_point) {
  using D = hn::ScalableTag<int16_t>;
  for_each_vector<kLanesOf<D>>(count, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
    store_first(load_codes(D(), codes + i, lanes) - hn::Set(D(), static_cast<int16_t>(zero_point)), D(),
                words + i, lanes);
  });
}

void quantize(const float* reals, uint8_t* codes, int64_t count, float scale, int32_t zero_point) {
  const CodeLimits<IntTag> limits({zero_point, 0, 255});
  for_each_vector(count, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
    const V steps =
        clamped(load_first(FloatTag(), reals + i, lanes) / number(scale), number(-256), number(256));
    store_codes(limits(hn::NearestInt(hn::IfThenZeroElse(hn::IsNaN(steps), steps))), IntTag(), codes + i,
                lanes);
  });
}

void dequantize(const uint8_t* codes, float* reals, int64_t count, float scale, int32_t zero_point) {
  for_each_vector(count, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
    const IntVector steps = load_codes(IntTag(), codes + i, lanes) - hn::Set(IntTag(), zero_point);
    store_first(hn::ConvertTo(FloatTag(), steps) * number(scale), FloatTag(), reals + i, lanes);
  });
}

void add_elementwise(Microkernels& kernels) {
  kernels.find_map = find_map;
  kernels.find_combine = find_combine;
  kernels.add_codes = add_codes;
  kernels.multiply_codes = multiply_codes;
  kernels.widen_codes = widen_codes;
  kernels.quantize = quantize;
  kernels.dequantize = dequantize;
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_elementwise(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_elementwise)(kernels);
}
#endif
