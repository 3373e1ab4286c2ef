// The DSP that a program is planned for.
#pragma once

#include <cstdint>

namespace staffa::hexagon {

// What a rule's commands need of the DSP.
struct Tier {
  int level;
  bool needs_matrix_unit;
};

constexpr Tier kHvx{.level = 66, .needs_matrix_unit = false};

struct Target {
  bool has(const Tier& tier) const {
    return level >= tier.level && (has_matrix_unit || !tier.needs_matrix_unit);
  }

  int level;           // Of the skel, which may be older than the chip.
  uint32_t hvx_units;  // Each has a worker.
  int64_t vtcm_bytes;  // 0 where the DSP does not tell.
  bool has_matrix_unit;
};

}  // namespace staffa::hexagon
