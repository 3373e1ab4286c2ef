#include "base/paths.h"

#include "base/error.h"
#include "base/host.h"

namespace staffa {

std::filesystem::path path_from(std::string_view text) {
  // Elsewhere a name may be any bytes.
  if (kIsWindows && !is_plain_utf8(text))
    fail(Status::kInvalidArgument, "the path ", quote(text), " is not UTF-8");
  return std::u8string(text.begin(), text.end());
}

std::string text_of(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

std::string quote_path(const std::filesystem::path& path) { return quote(text_of(path)); }

bool is_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

bool is_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

}  // namespace staffa
