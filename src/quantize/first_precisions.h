// The precisions that are settled before any search.
#pragma once

#include "quantize/candidate.h"

namespace staffa {

// What the user asked for. Fails on a pattern that matches nothing.
std::vector<Setting> stated_precisions(const Candidate& candidate, const ByPattern<int>& patterns);

// The groups of the outputs, and of all that comes after the last layers. 16 bits cost little there, and
// nothing later averages their noise away.
std::vector<Part> find_tail(const Candidate& candidate);

// The parts of a stream whose steps cost less than a call to the DSP does. 16 bits then add little, and they
// serve the data that calibration never met. Its weights are among them only if they are few.
std::vector<Part> find_parts_of_light_stream(const Candidate& candidate);

// The groups whose errors would add up from step to step with 8 bits: recurrent states, and what goes into
// and stays in a recurrent layer.
std::vector<Part> find_recurrent_groups(const Candidate& candidate);

// The layers that have no fixed-point form, each with the reason.
std::map<Part, std::string> find_float_layers(const Candidate& candidate);

}  // namespace staffa
