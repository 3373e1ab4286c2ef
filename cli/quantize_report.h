// What `staffa quantize` says after its verdict.
#pragma once

#include "report.h"

namespace staffa::cli {

Json to_json(const staffa_quantize_report& report, size_t samples);
void print_report(const staffa_quantize_report& report, size_t samples);

}  // namespace staffa::cli
