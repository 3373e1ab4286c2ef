// Attention masks. A mask adds a huge negative number to the scores that it hides, which no encoding can
// hold. It need only push them well below the others by the time that they reach the Softmax.
#pragma once

#include "quantize/statistics.h"

namespace staffa {

struct Masking {
  ValueId scores;
  ValueId mask;
  ValueId sum;
};

struct Masks {
  bool may_hold_masked(ValueId id) const { return levels.contains(id); }

  std::vector<Masking> maskings;
  // For each mask, and each tensor between its sum and the Softmax: a value this low or lower is masked.
  std::map<ValueId, float> levels;
};

// It first writes as sums the masks that are filled in by Where, or subtracted.
std::vector<Masking> find_maskings(Graph& graph);
Masks follow_masks(const Graph& graph, std::vector<Masking> maskings);

// The values that go into masks and nothing else. An attention node's mask and a rotation's tables count too,
// and stay float32.
std::vector<bool> find_mask_makers(const Graph& graph, const std::vector<Masking>& maskings);

// The range of each tensor in `masks.levels`, whether or not calibration saw anything hidden. Twice these do
// too.
std::map<ValueId, Range> masked_ranges(const Graph& graph, const Masks& masks, const Extents& extents);

}  // namespace staffa
