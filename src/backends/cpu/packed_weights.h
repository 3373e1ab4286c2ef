// Packed weights, which every plan and session of one model shares.
#pragma once

#include <functional>

#include "backends/cpu/workers.h"

namespace staffa::cpu {

using PackedWeights = std::shared_ptr<const std::byte>;

// `pack(bytes)` runs unless a live plan has packed the same constant for the same tier and `settings`.
// Any thread may call it.
PackedWeights packed_weights(const Value& weights, const Workers& workers, const Ints& settings,
                             int64_t bytes, const std::function<void(std::byte*)>& pack);

}  // namespace staffa::cpu
