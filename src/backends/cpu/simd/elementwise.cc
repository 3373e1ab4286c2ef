// Activations and arithmetic in float32, an element at a time.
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
HWY_INLINE V sigmoid(V x, V, V) { return number(1) / one_plus_exponential(hn::Neg(x)); }
HWY_INLINE V swish(V x, V alpha, V) { return x / one_plus_exponential(hn::Neg(alpha) * x); }
HWY_INLINE V tanh_of(V x, V, V) { return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(FloatTag(), x)); }
HWY_INLINE V leaky_relu(V x, V alpha, V) { return hn::IfThenElse(x < number(0), alpha * x, x); }
HWY_INLINE V hard_sigmoid(V x, V alpha, V beta) { return clamped(alpha * x + beta, number(0), number(1)); }
HWY_INLINE V hard_swish(V x, V, V) {
  return x * clamped((x + number(3)) * number(1.0F / 6), number(0), number(1));
}

HWY_INLINE V tanh_gelu(V x, V, V) {
  constexpr float kSlope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return x / one_plus_exponential(number(-kSlope) * hn::MulAdd(number(0.044715F) * x, x * x, x));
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
void map(const Block& given, const void* settings) {
  const Block block = given;
  const V alpha = number(static_cast<const FloatSettings*>(settings)->alpha);
  const V beta = number(static_cast<const FloatSettings*>(settings)->beta);
  for (int64_t row = 0; row < block.rows; ++row) {
    for_each_vector(block.columns, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
      store_first(kFunction(load_first(FloatTag(), block.a.rows.row<float>(row) + i, lanes), alpha, beta),
                  FloatTag(), block.output.row<float>(row) + i, lanes);
    });
  }
}

HWY_INLINE V sum(V a, V b) { return a + b; }
HWY_INLINE V difference(V a, V b) { return a - b; }
HWY_INLINE V product(V a, V b) { return a * b; }
HWY_INLINE V quotient(V a, V b) { return a / b; }
HWY_INLINE V prelu(V a, V b) { return hn::IfThenElse(a > number(0), a, a * b); }

template <V (*kFunction)(V, V)>
void combine(const Block& given, const void* settings) {
  const Block block = given;
  const V low = number(static_cast<const FloatSettings*>(settings)->clamp.low);
  const V high = number(static_cast<const FloatSettings*>(settings)->clamp.high);
  with_flag(block.a.repeats || block.b.repeats, [&](auto may_repeat) STAFFA_INLINED {
    for (int64_t row = 0; row < block.rows; ++row) {
      for_each_vector(block.columns, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
        const auto load = [&](const BlockOperand& operand) STAFFA_INLINED {
          const float* first = operand.rows.row<float>(row);
          return may_repeat && operand.repeats ? number(*first) : load_first(FloatTag(), first + i, lanes);
        };
        store_first(clamped(kFunction(load(block.a), load(block.b)), low, high), FloatTag(),
                    block.output.row<float>(row) + i, lanes);
      });
    }
  });
}

BlockKernel find_float_kernel(Op op) {
  static constexpr std::pair<Op, BlockKernel> kKernels[] = {{Op::kClip, map<clip>},
                                                            {Op::kExp, map<exp_of>},
                                                            {Op::kGelu, map<gelu>},
                                                            {Op::kHardSigmoid, map<hard_sigmoid>},
                                                            {Op::kHardSwish, map<hard_swish>},
                                                            {Op::kLeakyRelu, map<leaky_relu>},
                                                            {Op::kSigmoid, map<sigmoid>},
                                                            {Op::kSwish, map<swish>},
                                                            {Op::kTanh, map<tanh_of>},
                                                            {Op::kTanhGelu, map<tanh_gelu>},
                                                            {Op::kAdd, combine<sum>},
                                                            {Op::kSub, combine<difference>},
                                                            {Op::kMul, combine<product>},
                                                            {Op::kDiv, combine<quotient>},
                                                            {Op::kPRelu, combine<prelu>}};
  return find_listed(kKernels, op);
}

void add_elementwise(Microkernels& kernels) { kernels.find_float_kernel = find_float_kernel; }

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_elementwise(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_elementwise)(kernels);
}
#endif
