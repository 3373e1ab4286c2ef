// The part of `staffa quantize` that does not depend on how samples are read.
#pragma once

#include "options.h"
#include "samples.h"

namespace staffa::cli {

// `settings` binds the samples. It first checks that `options.destination` may be written.
Model quantize_with_progress(const Model& model, const std::vector<Sample>& samples, QuantizeOptions settings,
                             const Options& options);
void save_with_report(const Model& quantized, size_t sample_count, const Options& options);

}  // namespace staffa::cli
