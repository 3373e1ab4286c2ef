// An input that never changes in calibration, such as a state that nobody declared, has no known
// range. Nor has anything that is computed from it.
#pragma once

#include "quantize/candidate.h"

namespace staffa {

// Gives the groups to leave in float32, each with the reason. Fails if that would take a layer. It only
// warns where the target is not promised, or where a few samples share a value other than zero, which at
// least gives a scale. An input whose precision is `stated` passes.
std::map<Part, std::string> find_unknown_ranges(const Candidate& candidate, const std::set<Part>& stated,
                                                bool promises_target, bool has_enough_samples,
                                                std::vector<std::string>& warnings);

}  // namespace staffa
