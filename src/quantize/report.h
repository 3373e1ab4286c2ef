// Fills in the quantiser's report.
#pragma once

#include "quantize/search.h"
#include "quantize/wording.h"

namespace staffa {

// Why a part is in float32.
using Reasons = std::map<Part, std::string>;

// The verdict, each output's figure, and the warnings about those.
void report_accuracy(const Search& search, const Trial& chosen, const QuantizeSettings& settings,
                     QuantizeReport& report);
void report_nothing_judged(QuantizeReport& report);

void report_precisions(const Candidate& candidate, const Precisions& chosen, const Reasons& reasons,
                       QuantizeReport& report);

}  // namespace staffa
