// Reads the codes of a packed matrix. `src/ops/packed_matrix.h` describes the layout.
#pragma once

#include "kernels/soft_float.h"

namespace staffa::dsp {

// A step is four weights of each row.
constexpr uint32_t kBlockSteps = kBlockLength / 4;

// The codes of one half of a tile's rows, as the high bits of unsigned bytes.
template <uint32_t kBits>
[[gnu::always_inline]] inline Vector code_bytes_at(const Vector* block, uint32_t step, uint32_t half) {
  if constexpr (kBits >= 8) return block[2 * step + half];
  Vector bytes = Q6_V_vand_VV(half == 0 ? Q6_Vh_vasl_VhR(block[step], 4) : block[step], Q6_Vb_vsplat_R(0xF0));
#pragma unroll
  for (uint32_t plane = 0; plane + 4 < kBits; ++plane) {
    const HVX_VectorPred is_set =
        Q6_Q_vand_VR(block[kBlockSteps + 2 * plane + half], static_cast<int32_t>(0x01010101U << step));
    bytes = Q6_Vb_condacc_QVbVb(is_set, bytes, Q6_Vb_vsplat_R(8 >> plane));
  }
  return bytes;
}

// Calls `use` with the format as its template's two arguments.
template <typename Use>
auto with_format(const WeightFormat& format, const Use& use) {
  const bool has_offsets = format.has_offsets != 0;
  if (format.bits == 4)
    return has_offsets ? use.template operator()<4, true>() : use.template operator()<4, false>();
  if (format.bits == 5)
    return has_offsets ? use.template operator()<5, true>() : use.template operator()<5, false>();
  if (format.bits == 6) return use.template operator()<6, false>();
  return has_offsets ? use.template operator()<8, true>() : use.template operator()<8, false>();
}

}  // namespace staffa::dsp
