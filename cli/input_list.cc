#include "input_list.h"

#include <algorithm>

#include "console.h"
#include "files/file.h"

namespace staffa::cli {
namespace {

namespace fs = std::filesystem;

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

}  // namespace

InputList::InputList(fs::path path)
    : path_(std::move(path)),
      lines_(with_context("input list " + in_quotes(path_.string()), [&] { return read_lines(path_); })) {
  for (size_t i = 0; i < lines_.size(); ++i) {
    std::string& line = lines_[i];
    if (!line.starts_with('#') && !line.starts_with('%')) continue;
    for (const std::string& name : split_items(line.substr(1))) {
      if (!name.empty()) (line[0] == '#' ? output_layers : output_tensors).push_back(name);
    }
    output_lines.push_back(place_of(i));
    line.clear();
  }
}

std::string InputList::place_of(size_t line) const {
  return fmt::format("{}, line {}", printable(path_.string()), line + 1);
}

std::vector<Sample> InputList::samples(Ports inputs) const {
  std::vector<Sample> found;
  for (size_t i = 0; i < lines_.size(); ++i) {
    if (lines_[i].empty()) continue;
    found.push_back(
        {place_of(i), with_context(place_of(i), [&] { return parse_line(lines_[i], path_, inputs); })});
  }
  return found;
}

}  // namespace staffa::cli
