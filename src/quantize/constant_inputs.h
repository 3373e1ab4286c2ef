// An input that never changes in calibration, such as a stream's state that is left at zero, has no known
// range. Nor has anything that is computed from it.
#pragma once

#include "quantize/candidate.h"

namespace staffa {

// Gives the groups to leave in float32, each with the reason. Fails if a layer is among them, since the model
// would hardly be quantised. Where the target is not promised, it only warns. An input whose precision is
// `stated` passes.
std::map<Part, std::string> find_unknown_ranges(const Candidate& candidate, const std::set<Part>& stated,
                                                bool promises_target, std::vector<std::string>& warnings);

}  // namespace staffa
