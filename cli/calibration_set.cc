#include "calibration_set.h"

#include <algorithm>
#include <set>

#include "console.h"
#include "files/file.h"
#include "input_list.h"

namespace staffa::cli {
namespace {

namespace fs = std::filesystem;

bool is_named_as_sample(const fs::path& path) {
  static const std::set<std::string> kExtensions = {".jpeg", ".jpg", ".npy", ".npz", ".png", ".raw"};
  return kExtensions.contains(lower_case_extension(path));
}

std::vector<Sample> samples_in_folder(const fs::path& folder) {
  std::set<fs::path> found;
  std::set<fs::path> passed_over;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    if (entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_symlink() || !entry->is_directory()) {
      (is_named_as_sample(entry->path()) ? found : passed_over).insert(entry->path());
    }
  }
  if (!passed_over.empty()) {
    tell("warning",
         fmt::format("passed over {} that {} no JPEG, PNG, .npy, .npz or .raw: {}{}",
                     count_of(passed_over.size(), "file"), passed_over.size() == 1 ? "is" : "are",
                     in_quotes(passed_over.begin()->native()), passed_over.size() == 1 ? "" : " and others"));
  }
  std::vector<Sample> samples;
  samples.reserve(found.size());
  for (const fs::path& path : found) samples.push_back(Sample::of_file(path));
  return samples;
}

std::vector<Sample> samples_in_list(const fs::path& path, Ports inputs) {
  const InputList list(path);
  for (const std::string& place : list.output_lines)
    tell("warning", place + " is passed over. In SNPE such a line chooses outputs; here --outputs does");
  return list.samples(inputs);
}

}  // namespace

std::vector<Sample> find_calibration_samples(const fs::path& path, Ports inputs) {
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  if (!is_folder && is_named_as_sample(path)) return {Sample::of_file(path)};
  std::vector<Sample> samples = is_folder ? samples_in_folder(path) : samples_in_list(path, inputs);
  if (samples.empty()) {
    fail("{} has no samples; calibration needs some typical inputs", in_quotes(path.native()));
  }
  return samples;
}

}  // namespace staffa::cli
