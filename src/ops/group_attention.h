// GroupAttention is com.microsoft's GroupQueryAttention: causal attention over caches, with its own rotary
// embedding. It gives the result and the two extended caches.
#pragma once

#include "ops/emitter.h"

namespace staffa {

struct GroupInputs {
  // Without keys and values, the queries hold all three. `kLastPlaces` has each item's length, less one.
  enum : uint8_t { kQueries, kKeys, kValues, kPastKeys, kPastValues, kLastPlaces, kTotal, kCosines, kSines };
};

// Writes the emitter's GroupAttention on these inputs, for pasts that are full. It needs no shapes.
Values attend_in_groups(Emitter& e, const Values& inputs, int64_t depth);

Values expand_group_attention(Emitter& e);

}  // namespace staffa
