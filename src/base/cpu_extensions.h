// Which vector instructions this processor has, and its operating system lets a program use.
#pragma once

namespace staffa {

struct CpuExtensions {
  // These three mean all that Highway's target of that name uses.
  bool has_sse4 = false;
  bool has_avx2 = false;
  bool has_avx512 = false;
  bool has_avx512_vbmi = false;
  bool has_avx_vnni = false;
  bool has_byte_dot = false;     // AVX-512 VNNI, or Arm's dot product.
  bool has_byte_matrix = false;  // Arm's i8mm.
};

const CpuExtensions& cpu_extensions();

}  // namespace staffa
