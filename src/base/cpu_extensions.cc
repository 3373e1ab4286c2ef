#include "base/cpu_extensions.h"

#include <cstdint>

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#undef __cpuid  // Microsoft's headers have a function of that name.
#elif defined(__aarch64__) && defined(_WIN32)
#include "base/windows/win32.h"
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace staffa {
namespace {

#if defined(__x86_64__) || defined(__i386__)

// __builtin_cpu_supports would need a run-time library that Windows lacks.
CpuExtensions ask_processor() {
  struct Leaf {
    Leaf(unsigned number, unsigned part) { __get_cpuid_count(number, part, &a, &b, &c, &d); }
    unsigned a = 0, b = 0, c = 0, d = 0;
  };
  const auto has_all = [](unsigned word, unsigned bits) { return (word & bits) == bits; };
  const Leaf basic(1, 0);
  const Leaf extended(7, 0);
  // Which registers the operating system keeps across a switch of threads.
  constexpr unsigned kYmm = 0x06;
  constexpr unsigned kZmm = 0xE6;
  unsigned kept = 0;
  if (has_all(basic.c, bit_OSXSAVE)) asm volatile("xgetbv" : "=a"(kept) : "c"(0) : "edx");

  CpuExtensions found;
  found.has_sse4 = has_all(basic.c, bit_SSE4_2 | bit_AES | bit_PCLMUL);
  found.has_avx2 = found.has_sse4 && has_all(kept, kYmm) && has_all(basic.c, bit_AVX | bit_FMA | bit_F16C) &&
                   has_all(extended.b, bit_AVX2 | bit_BMI | bit_BMI2);
  found.has_avx512 = found.has_avx2 && has_all(kept, kZmm) &&
                     has_all(extended.b, bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW);
  found.has_avx512_vbmi = found.has_avx512 && has_all(extended.c, bit_AVX512VBMI);
  found.has_byte_dot = found.has_avx512 && has_all(extended.c, bit_AVX512VNNI);
  found.has_avx_vnni = found.has_avx2 && extended.a >= 1 && has_all(Leaf(7, 1).a, bit_AVXVNNI);
  return found;
}

#elif defined(__aarch64__) && defined(_WIN32)

CpuExtensions ask_processor() {
  // Older SDKs lack their names, PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE and its like for I8MM.
  enum Feature : uint8_t { kDotProduct = 43, kI8mm = 66 };
  return {.has_byte_dot = IsProcessorFeaturePresent(kDotProduct) != 0,
          .has_byte_matrix = IsProcessorFeaturePresent(kI8mm) != 0};
}

#elif defined(__aarch64__)

CpuExtensions ask_processor() {
  return {.has_byte_dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0,
          .has_byte_matrix = (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0};
}

#else

CpuExtensions ask_processor() { return {}; }

#endif

}  // namespace

const CpuExtensions& cpu_extensions() {
  static const CpuExtensions kFound = ask_processor();
  return kFound;
}

}  // namespace staffa
