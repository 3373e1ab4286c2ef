// The exponential over all of float32. Highway includes it once for each target, after vectors-inl.h.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// Highway's own is defined up to 104, and makes zero of NaN.
HWY_INLINE FloatVector exponential(FloatVector x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(FloatTag(), hn::Min(x, hn::Set(FloatTag(), 104))));
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
