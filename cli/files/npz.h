// NumPy's .npz format: a ZIP archive of .npy files.
#pragma once

#include <filesystem>
#include <map>

#include "files/npy.h"

namespace staffa::cli {

std::map<std::string, Array> read_npz(const std::filesystem::path& path);

// The same tensors always give the same bytes.
void write_npz(const std::filesystem::path& path,
               const std::vector<std::pair<std::string, staffa_tensor>>& tensors);

}  // namespace staffa::cli
