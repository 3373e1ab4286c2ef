// Finds the samples that --calibration names: a folder, an SNPE input list, or one sample.
#pragma once

#include "samples.h"

namespace staffa::cli {

std::vector<Sample> find_calibration_samples(const std::filesystem::path& path, Ports inputs);

}  // namespace staffa::cli
