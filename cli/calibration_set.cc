#include "calibration_set.h"

#include <algorithm>
#include <set>
#include <tuple>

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
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_symlink() || !entry->is_directory()) {
      (is_named_as_sample(entry->path()) ? found : passed_over).insert(entry->path());
    }
  }
  if (!passed_over.empty()) {
    tell("warning",
         fmt::format("passed over {} that {} no JPEG, PNG, .npy, .npz or .raw: {}{}",
                     count_of(passed_over.size(), "file"), passed_over.size() == 1 ? "is" : "are",
                     in_quotes(passed_over.begin()->string()), passed_over.size() == 1 ? "" : " and others"));
  }
  std::vector<Sample> samples;
  samples.reserve(found.size());
  for (const fs::path& path : found) samples.push_back(Sample::of_file(path));
  return samples;
}

// It sorts "step9" before "step10".
std::string with_long_numbers(const std::string& name) {
  std::string key;
  for (size_t at = 0; at < name.size();) {
    const size_t digits = std::min(name.find_first_not_of("0123456789", at), name.size()) - at;
    key += digits > 0 ? fmt::format("{:0>20}", name.substr(at, digits)) : name.substr(at, 1);
    at += std::max<size_t>(digits, 1);
  }
  return key;
}

void arrange_as_streams(std::vector<Sample>& samples) {
  const auto folder_of = [](const Sample& sample) { return sample.files[0].path.parent_path(); };
  std::ranges::stable_sort(samples, {}, [&](const Sample& sample) {
    return std::tuple(with_long_numbers(folder_of(sample).string()), folder_of(sample),
                      with_long_numbers(sample.files[0].path.filename().string()));
  });
  for (size_t i = 0; i < samples.size(); ++i)
    samples[i].starts_stream = i == 0 || folder_of(samples[i]) != folder_of(samples[i - 1]);
}

std::vector<Sample> samples_in_list(const fs::path& path, Ports inputs) {
  const InputList list(path);
  for (const std::string& place : list.output_lines)
    tell("warning", place + " is passed over. In SNPE such a line chooses outputs; here --outputs does");
  return list.samples(inputs);
}

}  // namespace

std::vector<Sample> find_calibration_samples(const fs::path& path, const Model& model) {
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  if (!is_folder && is_named_as_sample(path)) return {Sample::of_file(path)};
  std::vector<Sample> samples = is_folder ? samples_in_folder(path) : samples_in_list(path, model.inputs());
  if (is_folder && !model.states().empty()) arrange_as_streams(samples);
  if (samples.empty()) {
    fail("{} has no samples; calibration needs some typical inputs", in_quotes(path.string()));
  }
  return samples;
}

}  // namespace staffa::cli
