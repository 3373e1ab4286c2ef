// Packed weights, which every plan and session of one model shares.
#pragma once

#include <functional>

#include "backends/cpu/workers.h"

namespace staffa::cpu {

using PackedWeights = std::shared_ptr<const std::byte>;

// `pack(bytes)` runs unless the store has the layer's weights for the same tier and `settings`.
PackedWeights packed_weights(const Graph& graph, const Node& layer, const Workers& workers, Ints settings,
                             int64_t bytes, const std::function<void(std::byte*)>& pack);

}  // namespace staffa::cpu
