// x86's products of 16-bit pairs and of four bytes. A file includes it once for each target.
#if HWY_ARCH_X86
#undef STAFFA_X86
#undef STAFFA_VNNI
// The VNNI instructions are in assembly, so that they need no target of their own. AVX-VNNI has another
// encoding than AVX-512's, and only the first 16 registers.
#if HWY_TARGET == HWY_AVX3
#define STAFFA_X86(name) _mm512_##name
#define STAFFA_VNNI(name, sum, a, b) asm(name " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#elif HWY_TARGET == HWY_AVX2
#define STAFFA_X86(name) _mm256_##name
#define STAFFA_VNNI(name, sum, a, b) asm("%{vex%} " name " %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b))
#else
#define STAFFA_X86(name) _mm_##name
#endif

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// Each lane of `a` and `b` holds two signed words, whose products are added to the sum.
//
// The sum is int32, but a loop should hold it in a vector of floats. GCC 12 converts between its types of
// integer vector, and then keeps each sum twice. It also leaves in memory an array's element that is itself
// an operand.
template <bool kVnni, typename Sum, typename V>
HWY_INLINE void multiply_pairs(Sum& sum, V a, V b) {
  auto total = sum.raw;
#if HWY_TARGET == HWY_SSE4
  asm("pmaddwd %2, %1\n\tpaddd %1, %0" : "+x"(total), "+&x"(a.raw) : "x"(b.raw));
#else
  if constexpr (kVnni) {
    STAFFA_VNNI("vpdpwssd", total, a.raw, b.raw);
  } else {
    decltype(total) product;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(total), "=&v"(product) : "v"(a.raw), "v"(b.raw));
  }
#endif
  sum.raw = total;
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
