// An LSTM's cell may count far beyond where its size matters, and exporters often keep the hidden state in
// the same tensor. A range that covers the cell then leaves the hidden state few steps.
#pragma once

#include "quantize/shares.h"

namespace staffa {

// Narrows the 16-bit range of each state in `groups`, as far as the stream shows that clipping it does less
// harm than rounding. It keeps the usual headroom above that point. `steps` is how many it may run at a time.
void narrow_state_ranges(Candidate& candidate, std::vector<Part> groups, const std::vector<Judged>& judged,
                         const Noises& targets, size_t steps, Workshop& workshop);

}  // namespace staffa
