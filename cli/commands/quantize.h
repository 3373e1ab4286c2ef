// The part of `staffa quantize` that does not depend on how samples are read.
#pragma once

#include "options.h"
#include "samples.h"

namespace staffa::cli {

// `settings` binds the samples. It shows progress, writes `options.destination` and prints the report.
void quantize_and_save(const Model& model, const std::vector<Sample>& samples, QuantizeOptions settings,
                       const Options& options);

}  // namespace staffa::cli
