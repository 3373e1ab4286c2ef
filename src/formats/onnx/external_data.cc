#include "formats/onnx/external_data.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "base/paths.h"

namespace staffa::onnx {
namespace {

namespace fs = std::filesystem;

uint64_t read_number(const std::map<std::string, std::string>& entries, const std::string& key,
                     uint64_t fallback) {
  const auto entry = entries.find(key);
  if (entry == entries.end()) return fallback;
  const std::string& text = entry->second;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  require(error == std::errc() && end == text.data() + text.size(), "its external ", key, " is ",
          quote(text));
  return number;
}

bool lies_in(const fs::path& folder, const fs::path& file) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

}  // namespace

fs::path ExternalData::resolve(const std::string& location) const {
  if (model_.empty()) {
    fail(Status::kInvalidArgument, "its data is in the file ", quote(location),
         ", so open the model by its path, not from bytes");
  }
  require(!location.empty() && is_plain_utf8(location) && !path_from(location).has_root_path(),
          "its data file, ", quote(location), ", must be a path relative to the model's folder");
  // A model that is itself a link, as in Hugging Face's cache, also has the folder that the link leads to.
  std::error_code error;
  const std::array folders = {fs::canonical(fs::absolute(model_).parent_path(), error),
                              fs::canonical(model_, error).parent_path()};
  for (const fs::path& folder : folders) {
    fs::path file = folder.empty() ? folder : fs::canonical(folder / path_from(location), error);
    if (file.empty()) continue;
    require(lies_in(folders[0], file) || lies_in(folders[1], file), "its data file, ", quote(location),
            ", leads outside the model's folder; put the file itself there");
    require(fs::is_regular_file(file, error), "its data file, ", quote(location), ", is not a regular file");
    return file;
  }
  fail(Status::kIo, "its data file, ", quote(location), ", is not in the model's folder ",
       quote_path(folders[0]), "; copy it there");
}

SharedBytes ExternalData::read(const std::map<std::string, std::string>& entries, int64_t size) {
  const std::string location = entries.contains("location") ? entries.at("location") : "";
  if (!files_.contains(location))
    files_[location] = read_file(paths_.emplace_back(resolve(location)), access_);
  const SharedBytes& file = files_[location];
  const uint64_t offset = read_number(entries, "offset", 0);
  const uint64_t stated = read_number(entries, "length", 0);
  const uint64_t length = stated > 0 ? stated : size;
  require(offset <= file.bytes.size() && length <= file.bytes.size() - offset, "it needs ", length,
          " bytes from offset ", offset, " of ", quote(location), ", which has only ", file.bytes.size(),
          "; that file may be cut short");
  return file.slice(file.bytes.subspan(offset, length));
}

}  // namespace staffa::onnx
