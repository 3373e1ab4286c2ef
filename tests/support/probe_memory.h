// What the memory probe is asked to do: loops of accesses whose cost is known.
#pragma once

#include <stdint.h>

namespace probe {

enum class Access : uint32_t {
  kScalarLoads,
  kFetchedScalarLoads,  // Each comes `wait` packets after its dcfetch.
  kVectorLoads,
  kUnalignedLoads,
  kVectorStores,
  kUnalignedStores,
  kFetchBox,       // One l2fetch, of `count` rows of 128 bytes.
  kFetchShortBox,  // The same, in the form whose box is one word.
  kWait,           // For `count` packets.
};

struct Sweep {
  Access access;
  uint32_t count;
  uint32_t stride = 128;
  uint32_t start = 0;
  uint32_t wait = 0;
  uint32_t in_vtcm = 0;
};

constexpr uint32_t kMemoryBytes = 4 << 20;

}  // namespace probe
