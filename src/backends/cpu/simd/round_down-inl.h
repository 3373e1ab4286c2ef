// Float32 arithmetic that rounds down, with which x86 gets fixed-point results in fewer instructions. A fused
// multiply-add rounds its exact result once, so rounding down keeps it between the same two integers. A file
// includes this once for each target.
#undef STAFFA_ROUNDS_DOWN
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
#define STAFFA_ROUNDS_DOWN

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// The functions below work only within `work`, which must not be inlined. AVX2 has no rounding for each
// instruction, only for the thread.
template <typename Work>
HWY_INLINE void while_rounding_down(const Work& work) {
#if HWY_TARGET == HWY_AVX2
  const unsigned usual = _mm_getcsr();
  _mm_setcsr((usual & ~_MM_ROUND_MASK) | _MM_ROUND_DOWN);
  work();
  _mm_setcsr(usual);
#else
  work();
#endif
}

HWY_INLINE FloatVector multiply_add_down(FloatVector a, FloatVector b, FloatVector c) {
#if HWY_TARGET == HWY_AVX3
  return FloatVector{_mm512_fmadd_round_ps(a.raw, b.raw, c.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
#else
  return hn::MulAdd(a, b, c);
#endif
}

HWY_INLINE FloatVector add_down(FloatVector a, FloatVector b) {
#if HWY_TARGET == HWY_AVX3
  return FloatVector{_mm512_add_round_ps(a.raw, b.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
#else
  return a + b;
#endif
}

// Towards zero. A number below 2^31 that is out of range becomes the least integer.
HWY_INLINE IntVector truncated(FloatVector x) { return IntVector{STAFFA_X86(cvttps_epi32)(x.raw)}; }

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
