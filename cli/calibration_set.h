// Finds the samples that --calibration names: a folder, an SNPE input list, or one sample.
#pragma once

#include "samples.h"

namespace staffa::cli {

// For a model with states, the samples in each folder are the steps of one stream, in the order of their
// numbers.
std::vector<Sample> find_calibration_samples(const std::filesystem::path& path, const Model& model);

}  // namespace staffa::cli
