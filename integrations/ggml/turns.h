// The cosines and sines of a rotary embedding. They depend only on the tokens' positions, so the host works
// them out once for a call, and all layers share them.
#pragma once

#include <optional>
#include <vector>

#include "region.h"

namespace staffa::ggml {

// What a ROPE node has in its `op_params`.
struct RopeSettings {
  static RopeSettings of(const ggml_tensor& node);

  bool operator==(const RopeSettings&) const = default;
  // The factor by which a rotation also stretches.
  float stretch() const;

  int32_t unused;
  int32_t rotated;  // Two for each pair.
  int32_t mode;
  int32_t keeps_fractions;
  int32_t trained_context;
  float base;
  float scale;
  float extrapolation;
  float attention_factor;
  float fast_turns;
  float slow_turns;
  std::array<int32_t, 4> sections;
  int32_t first;
};

struct Turns {
  static constexpr float kMostStretch = 4;

  static Turns of(const ggml_tensor& node);

  bool operator==(const Turns&) const = default;
  // Fills `table` from what the regions now hold. The result refers to it, and to this.
  staffa_tensor compute(std::vector<int32_t>& table) const;

  RopeSettings settings;
  Region positions;
  std::optional<Region> divisors;  // Of each pair's frequency.
  std::array<int64_t, 3> shape;
};

}  // namespace staffa::ggml
