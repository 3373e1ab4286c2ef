// Loads, stores and shuffles that the kernels share. Only integer HVX of the v66 instruction set is used.
#pragma once

#include <hexagon_protos.h>
#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>

#include "kernels/kernels.h"

namespace staffa::dsp {

using Vector = HVX_Vector;
using VectorPair = HVX_VectorPair;

// The compiler's own HVX_UVector still promises an alignment of four.
using UnalignedVector __attribute__((aligned(1))) = Vector;

// These two take any alignment.
inline Vector load(const uint8_t* from) { return *reinterpret_cast<const UnalignedVector*>(from); }
inline void store(uint8_t* to, Vector bytes) { *reinterpret_cast<UnalignedVector*>(to) = bytes; }

// Stores the bytes that `mask` selects, and leaves the others as they are: they may be another worker's.
inline void store_masked(uint8_t* to, Vector bytes, HVX_VectorPred mask) {
  const auto address = static_cast<int32_t>(reinterpret_cast<uintptr_t>(to));
  const Vector flags = Q6_V_vand_QR(mask, -1);
  const HVX_VectorPred rotated = Q6_Q_vand_VR(Q6_V_vlalign_VVR(flags, flags, address), -1);
  const HVX_VectorPred wrapped = Q6_Q_vsetq_R(address);
  bytes = Q6_V_vlalign_VVR(bytes, bytes, address);
  // A vector store ignores the low bits of its address.
  Q6_vmem_QRIV(Q6_Q_and_QQn(rotated, wrapped), to, bytes);
  Q6_vmem_QRIV(Q6_Q_and_QQ(rotated, wrapped), to + kVectorBytes, bytes);
}

// `count` is 1 to 128.
inline HVX_VectorPred first_bytes(uint32_t count) { return Q6_Q_vsetq2_R(static_cast<int32_t>(count)); }

// As `store_masked`, for the first 1 to 128 bytes.
inline void store_prefix(uint8_t* to, Vector bytes, uint32_t count) {
  const auto address = static_cast<int32_t>(reinterpret_cast<uintptr_t>(to));
  const uint32_t end = address % kVectorBytes + count;
  const uint32_t first_end = least(end, kVectorBytes);
  bytes = Q6_V_vlalign_VVR(bytes, bytes, address);
  Q6_vmem_QRIV(Q6_Q_and_QQn(first_bytes(first_end), Q6_Q_vsetq_R(address)), to, bytes);
  Q6_vmem_QRIV(Q6_Q_vsetq_R(static_cast<int32_t>(end - first_end)), to + kVectorBytes, bytes);
}

inline void store_first(uint8_t* to, Vector bytes, uint32_t count) {
  if (count >= kVectorBytes) return store(to, bytes);
  store_prefix(to, bytes, count);
}

inline bool are_aligned(auto... addresses) {
  return ((uintptr_t(addresses) | ...) & (kVectorBytes - 1)) == 0;
}

template <bool kWide>
Vector larger(Vector a, Vector b) {
  return kWide ? Q6_Vuh_vmax_VuhVuh(a, b) : Q6_Vub_vmax_VubVub(a, b);
}

// 128 bytes in the order that `vlut32` wants.
inline Vector as_table(Vector bytes) { return Q6_Vb_vshuff_Vb(bytes); }

// Adds to `found` the entries for the indices from kFirst to kFirst + 127.
template <int kFirst>
Vector look_up(Vector found, Vector indices, Vector table) {
  constexpr int kSegment = kFirst / 32;
  found = Q6_Vb_vlut32or_VbVbVbI(found, indices, table, kSegment);
  found = Q6_Vb_vlut32or_VbVbVbI(found, indices, table, kSegment + 1);
  found = Q6_Vb_vlut32or_VbVbVbI(found, indices, table, kSegment + 2);
  return Q6_Vb_vlut32or_VbVbVbI(found, indices, table, kSegment + 3);
}

// Writes an element of kBytes from each of the four vectors in turn.
template <int kBytes>
[[gnu::always_inline]] inline void interleave_four(Vector a, Vector b, Vector c, Vector d, Vector* to) {
  const VectorPair first = Q6_W_vshuff_VVR(b, a, -kBytes);
  const VectorPair second = Q6_W_vshuff_VVR(d, c, -kBytes);
  const VectorPair low = Q6_W_vshuff_VVR(Q6_V_lo_W(second), Q6_V_lo_W(first), -2 * kBytes);
  const VectorPair high = Q6_W_vshuff_VVR(Q6_V_hi_W(second), Q6_V_hi_W(first), -2 * kBytes);
  to[0] = Q6_V_lo_W(low);
  to[1] = Q6_V_hi_W(low);
  to[2] = Q6_V_lo_W(high);
  to[3] = Q6_V_hi_W(high);
}

// A table of 256 bytes, which lies aligned in memory.
class ByteTable {
 public:
  explicit ByteTable(const Vector* entries) : low_(as_table(entries[0])), high_(as_table(entries[1])) {}
  Vector operator()(Vector indices) const {
    return look_up<128>(look_up<0>(Q6_V_vzero(), indices, low_), indices, high_);
  }

 private:
  Vector low_;
  Vector high_;
};

}  // namespace staffa::dsp
