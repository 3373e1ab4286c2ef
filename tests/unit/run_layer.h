// Runs a layer between guard bytes, and checks that it ran where it was sent.
#pragma once

#include "runtime/session.h"
#include "unit/layers.h"

namespace staffa::testing {

bool has_short_layer(const Graph& lowered);
// Called after the run.
using Inspection = std::function<void(Session&)>;

// T is float, or int32_t for the codes of a layer whose output has an encoding.
template <typename T>
std::vector<T> run(const LayerKind& kind, const Layer& layer, const SessionOptions& options,
                   const Inspection& inspect = nullptr);

}  // namespace staffa::testing
