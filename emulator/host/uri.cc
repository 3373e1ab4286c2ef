#include "host/uri.h"

#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "host/system.h"
#include "wire.h"

namespace fastrpc_emulator {

std::string find_on_search_path(const std::string& file) {
  const char* variable = std::getenv("DSP_LIBRARY_PATH");
  if (variable == nullptr) variable = std::getenv("ADSP_LIBRARY_PATH");
  std::istringstream folders((variable != nullptr ? variable + std::string(";") : "") +
                             "/usr/lib/rfsa/adsp;/usr/lib/dsp");
  // An empty entry is the working folder.
  for (std::string entry; std::getline(folders, entry, ';');) {
    const std::filesystem::path folder = entry;
    for (const std::filesystem::path& path : {folder / "cdsp" / file, folder / file}) {
      std::error_code ignored;
      if (std::filesystem::is_regular_file(path, ignored)) return path;
    }
  }
  return "";
}

Module resolve(const std::string& uri) {
  constexpr std::string_view kScheme = "file:///";
  const size_t query = uri.find('?');
  const size_t options = uri.find('&', query);
  const auto has = [&](const char* option) { return (uri + '&').find(option, options) != std::string::npos; };
  if (!uri.starts_with(kScheme) || options == std::string::npos || options - query > kMaxText ||
      !has("&_modver=1.0&") || !has("&_dom=cdsp&")) {
    throw Failure(kBadArgument, "the URI is not file:///LIBRARY?SYMBOL&_modver=1.0&_dom=cdsp");
  }
  const std::string path = find_on_search_path(uri.substr(kScheme.size(), query - kScheme.size()));
  if (path.empty()) throw Failure(kOnDsp + kCannotLoad, "not on the search path");
  return {path, uri.substr(query + 1, options - query - 1)};
}

}  // namespace fastrpc_emulator
