// What the micro-kernels share. Highway includes it once for each target.
#if defined(STAFFA_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STAFFA_VECTORS_INL_H
#undef STAFFA_VECTORS_INL_H
#else
#define STAFFA_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "backends/cpu/simd/microkernels.h"

// Highway always compiles a target without vectors. There the plain kernels run.
#undef STAFFA_HAS_VECTORS
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
#define STAFFA_HAS_VECTORS
#endif

// Unless every loop over a tile is unrolled, and every lambda inlined, GCC keeps the tile in memory.
#define STAFFA_UNROLL _Pragma("GCC unroll 32")
#define STAFFA_INLINED __attribute__((always_inline))

#if HWY_ARCH_X86
#define STAFFA_FOR_TARGET(target, function) \
  ((target) == HWY_AVX3 ? N_AVX3::function : ((target) == HWY_AVX2 ? N_AVX2::function : N_SSE4::function))
#elif HWY_ARCH_ARM_A64
#define STAFFA_FOR_TARGET(target, function) (static_cast<void>(target), N_NEON::function)
#else
#define STAFFA_FOR_TARGET(target, function) [](const auto&...) {}
#endif

#ifdef STAFFA_HAS_VECTORS
HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::ScalableTag<int32_t>;
using FloatVector = hn::Vec<FloatTag>;
using IntVector = hn::Vec<IntTag>;
template <typename D>
constexpr int64_t kLanesOf = hn::MaxLanes(D());
constexpr int64_t kLanes = kLanesOf<FloatTag>;

// For fewer than kLimit bytes, a power of two. A call to memcpy would cost more, and spill the caller's
// vectors.
template <int64_t kLimit = 32>
HWY_INLINE void copy_few_bytes(void* to, const void* from, int64_t bytes) {
  int64_t done = 0;
  STAFFA_UNROLL for (int64_t size = kLimit / 2; size > 0; size /= 2) {
    if ((bytes & size) == 0) continue;
    std::memcpy(static_cast<std::byte*>(to) + done, static_cast<const std::byte*>(from) + done, size);
    done += size;
  }
}

// These two touch no memory past `count` elements.
template <typename D>
HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* from, int64_t count) {
  if (count >= kLanesOf<D>) return hn::LoadU(d, from);
#if HWY_TARGET == HWY_AVX3
  return hn::MaskedLoad(hn::FirstN(d, count), d, from);
#else
  hn::TFromD<D> lanes[kLanesOf<D>] = {};
  copy_few_bytes<sizeof(lanes)>(lanes, from, count * sizeof(*from));
  return hn::LoadU(d, lanes);
#endif
}

template <typename D>
HWY_INLINE void store_first(hn::Vec<D> vector, D d, hn::TFromD<D>* to, int64_t count) {
  if (count >= kLanesOf<D>) return hn::StoreU(vector, d, to);
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(vector, hn::FirstN(d, count), d, to);
#else
  hn::TFromD<D> lanes[kLanesOf<D>];
  hn::StoreU(vector, d, lanes);
  copy_few_bytes<sizeof(lanes)>(to, lanes, count * sizeof(*to));
#endif
}

// Calls `visit(first, lanes in use)`.
template <int64_t kStep = kLanes, typename Visit>
HWY_INLINE void for_each_vector(int64_t count, const Visit& visit) {
  int64_t first = 0;
  for (; first + kStep <= count; first += kStep) visit(first, kStep);
  if (first < count) visit(first, count - first);
}

// Brings memory into the second-level cache, a step at a time. It may run past the end of that memory.
struct Fetcher {
  HWY_INLINE void step() {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
    address += stride;
  }

  uintptr_t address;
  int64_t stride = 0;
};

// Keeps a loaded vector in a register. GCC would load it again for each use.
template <typename V>
HWY_INLINE V held(V x) {
#if HWY_ARCH_X86
  asm("" : "+v"(x.raw));
#endif
  return x;
}

// Keeps GCC from working out each of a tile's addresses ahead of the loop, which it then has to spill.
template <typename T>
HWY_INLINE void advance(T& address, int64_t step) {
  address += step;
  asm volatile("" : "+r"(address));
}

// Calls `visit(row, its start)`.
template <int kRows, typename Byte, typename Visit>
HWY_INLINE void for_each_row(Pitched<Byte> rows, const Visit& visit) {
  advance(rows.data, 0);
  STAFFA_UNROLL for (int r = 0; r < kRows; ++r, advance(rows.data, rows.pitch)) visit(r, rows);
}

// Calls `visit(row, column)` for each place in a tile.
template <int kRows, int kVectors, typename Visit>
HWY_INLINE void for_tile(const Visit& visit) {
  STAFFA_UNROLL for (int r = 0; r < kRows; ++r) {
    STAFFA_UNROLL for (int v = 0; v < kVectors; ++v) visit(r, v);
  }
}

// NaN passes through these three.
template <typename V>
HWY_INLINE V at_least(V x, V low) {
#if HWY_ARCH_ARM_A64
  return V(vmaxq_f32(x.raw, low.raw));
#else
  return hn::Max(low, x);
#endif
}

template <typename V>
HWY_INLINE V at_most(V x, V high) {
#if HWY_ARCH_ARM_A64
  return V(vminq_f32(x.raw, high.raw));
#else
  return hn::Min(high, x);
#endif
}

template <typename V>
HWY_INLINE V clamped(V x, V low, V high) {
  return at_most(at_least(x, low), high);
}

template <typename D>
HWY_INLINE hn::Vec<D> load_codes(D d, const uint8_t* codes, int64_t count) {
  return hn::PromoteTo(d, load_first(hn::Rebind<uint8_t, D>(), codes, count));
}

// A `Clamp` for a tile of vectors. It costs nothing where it has no limit.
template <typename D, size_t kCount>
HWY_INLINE void clamp_all(D d, hn::Vec<D> (&vectors)[kCount], Clamp clamp) {
  const auto apply = [&](const auto& limit) STAFFA_INLINED {
    STAFFA_UNROLL for (size_t i = 0; i < kCount; ++i) vectors[i] = limit(vectors[i]);
  };
  if (clamp.low != Clamp().low)
    apply([&](auto x) STAFFA_INLINED { return at_least(x, hn::Set(d, clamp.low)); });
  if (clamp.high != Clamp().high)
    apply([&](auto x) STAFFA_INLINED { return at_most(x, hn::Set(d, clamp.high)); });
}

inline BlockKernel find_listed(std::span<const std::pair<Op, BlockKernel>> kernels, Op op) {
  for (const auto& [listed, kernel] : kernels) {
    if (listed == op) return kernel;
  }
  return nullptr;
}

// Calls `visit(flag)` with the flag as a constant.
template <typename Visit>
HWY_INLINE void with_flag(bool flag, const Visit& visit) {
  flag ? visit(std::true_type()) : visit(std::false_type());
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
