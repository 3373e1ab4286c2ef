// What no model may pass, so that a damaged one is refused before it takes the machine's memory or time.
// docs/limits.md lists them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace staffa {

constexpr size_t kMaxRank = 12;
constexpr int64_t kMaxTensorBytes = int64_t{16} << 30;
// Of a graph, also once its functions and composite operators are written out.
constexpr int64_t kMaxNodes = 500'000;
// How deep subgraphs and functions may lie within each other.
constexpr int kMaxNesting = 24;
// Of all loops in one run.
constexpr int64_t kMaxLoopTurns = 10'000'000;

}  // namespace staffa
