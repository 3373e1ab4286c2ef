#include "calibration_set.h"

#include <algorithm>
#include <set>

#include "console.h"
#include "files/file.h"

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

// Blanks part the items, except inside double quotes.
std::vector<std::string> split_items(std::string_view line) {
  std::vector<std::string> items(1);
  bool in_quoted_part = false;
  for (const char c : line) {
    if (c == '"') {
      in_quoted_part = !in_quoted_part;
    } else if (in_quoted_part || (c != ' ' && c != '\t')) {
      items.back() += c;
    } else if (!items.back().empty()) {
      items.emplace_back();
    }
  }
  return items;
}

// A relative path starts at the working folder, as in SNPE; failing that, at the list's.
fs::path locate(const fs::path& path, const fs::path& list) {
  std::error_code ignored;
  const fs::path beside_list = list.parent_path() / path;
  return !fs::exists(path, ignored) && fs::exists(beside_list, ignored) ? beside_list : path;
}

std::vector<SampleFile> parse_line(const std::string& line, const fs::path& list, Ports inputs) {
  // One file may have blanks in its name, and may be an .npz for several inputs.
  std::error_code ignored;
  if (fs::exists(locate(line, list), ignored)) return {{locate(line, list), std::nullopt}};

  const std::vector<std::string> items = split_items(line);
  if (items.size() != inputs.size()) {
    fail("{} is no file, and as a list it has {} where the model has {}", in_quotes(line),
         count_of(items.size(), "item"), count_of(inputs.size(), "input"));
  }
  std::vector<SampleFile> files;
  for (const std::string& item : items) {
    const size_t mark = item.find(":=");
    const bool named = mark != std::string::npos;
    const size_t input = named ? index_of_input(inputs, item.substr(0, mark)) : files.size();
    if (std::ranges::count(files, input, &SampleFile::input) > 0) {
      fail("input {} is given twice", in_quotes(inputs[input]->name));
    }
    files.push_back({locate(named ? item.substr(mark + 2) : item, list), input});
  }
  return files;
}

std::vector<Sample> samples_in_list(const fs::path& list, Ports inputs) {
  const auto lines = with_context("input list " + in_quotes(list.native()), [&] { return read_lines(list); });
  std::vector<Sample> samples;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string& line = lines[i];
    const std::string place = fmt::format("{}, line {}", printable(list.native()), i + 1);
    if (line.empty()) continue;
    if (line[0] == '#' || line[0] == '%') {
      tell("warning", place + " is passed over. In SNPE such a line chooses outputs; here --outputs does");
      continue;
    }
    samples.push_back({place, with_context(place, [&] { return parse_line(line, list, inputs); })});
  }
  return samples;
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
