// Prefetches. Scalar loads come through a small L1 cache, and vector loads straight from L2.
#pragma once

#include "protocol/terms.h"

namespace staffa::dsp {

constexpr uint32_t kL1LineBytes = 64;

// It takes any address, and the line should have 15 packets to arrive.
inline void fetch_to_l1(const void* address) { __builtin_prefetch(address); }

// Asks for `rows` runs to be brought into L2, and does not wait. It stops the thread's request before it, and
// `start` must be readable. Each of the three numbers has 16 bits.
inline void fetch_box(const void* start, uint32_t stride, uint32_t width, uint32_t rows) {
  const uint64_t box = uint64_t{stride} << 32 | width << 16 | rows;
  __builtin_HEXAGON_Y5_l2fetch(const_cast<void*>(start), static_cast<int64_t>(box));
}

// The same for one run.
inline void fetch(const void* start, uint32_t bytes) {
  constexpr uint32_t kMostRows = UINT16_MAX;
  const uint32_t rows = vectors_for(bytes);
  if (rows > 0) fetch_box(start, kVectorBytes, kVectorBytes, rows < kMostRows ? rows : kMostRows);
}

}  // namespace staffa::dsp
