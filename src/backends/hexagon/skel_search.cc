#include "backends/hexagon/skel_search.h"

#include <algorithm>

#include "backends/hexagon/carried_skels.h"
#include "backends/hexagon/search_path.h"
#include "base/host.h"
#include "base/paths.h"
#include "base/text.h"

namespace staffa::hexagon {
namespace {

// Those of Windows' driver are not known.
std::string_view default_folders() {
  if (kIsWindows) return "";
  return is_android() ? ";/vendor/lib/rfsa/adsp;/vendor/dsp" : ";/usr/lib/rfsa/adsp;/usr/lib/dsp";
}

}  // namespace

std::vector<std::string> skel_names(int architecture) {
  std::vector<std::string> names;
  for (const int level : {81, 79, 75, 73, 69, 68, kOldestSkelLevel}) {
    if (level <= (architecture != 0 ? architecture : kOldestSkelLevel))
      names.push_back(concat("libstaffa_skel_v", level, ".so"));
  }
  return names;
}

SkelSearch SkelSearch::of(const std::vector<std::string>& names) {
  SkelSearch search;
  for (const std::string& name : names) {
    for (const std::string& entry : split(concat(search_path(), default_folders()), ';')) {
      const std::filesystem::path folder = path_from(entry);
      for (const std::filesystem::path& path : {folder / "cdsp" / name, folder / name}) {
        search.tried.push_back(text_of(path));
        if (!is_file(path)) continue;
        search.found = text_of(path);
        return search;
      }
    }
  }
  return search;
}

std::string advice_on_signing() {
  if (!kIsWindows) return "";
  return concat(
      "\n  Windows loads a library onto the DSP only if a signed catalogue lists it. Make and sign one from ",
      quote_path(support_folder() / "staffa_skels.inf"), ", as docs/windows.md describes.");
}

std::string advice_on_missing_skel() {
  const bool has_colon = std::ranges::any_of(split(search_path(), ';'), [](const std::string& folder) {
    return !kIsWindows && folder.find(':') != std::string::npos && !is_folder(path_from(folder));
  });
  const bool was_built =
      !carried_skels().empty() || is_file(support_folder() / skel_names(kOldestSkelLevel)[0]);
  return concat(
      "Searched: ", quote(search_path()), " and FastRPC's default folders.\n  ",
      "Put this release's library in one of those, which ADSP_LIBRARY_PATH lists with ';' between them.",
      has_colon
          ? "\n  The path has ':' in it, which FastRPC takes as part of a folder's name. Write ';' instead."
          : "",
      was_built ? ""
                : "\n  This installation has none, as when it was built with no Hexagon compiler: "
                  "install clang-22 and lld-22, and build again.");
}

}  // namespace staffa::hexagon
