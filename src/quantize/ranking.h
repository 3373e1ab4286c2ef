// Orders the ways to widen a model by the noise that each removes for the DSP's work that it adds.
#pragma once

#include "quantize/shares.h"

namespace staffa {

struct Ranking {
  // Moves the steps from `first` up to `end`, so that they start at the earlier place `to`. It keeps `costs`
  // in step.
  void bring_forward(size_t first, size_t end, size_t to);

  std::vector<Setting> steps;
  // These two are for the first so many steps, from none to all.
  std::vector<double> costs;     // Added, over the 8-bit model's.
  std::vector<double> excesses;  // The noise that the shares say is left, over what is allowed.
};

// `narrow` has each part's noise as it is in `precisions`, and `scaled` that with scaled copies, where it has
// any. Together they may add `allowed`. After the last step every part has 16 bits.
Ranking rank_widenings(Shares narrow, const Shares& scaled, const Noises& allowed, Precisions precisions,
                       const PacketEstimate& estimate);

}  // namespace staffa
