#include "backends/hexagon/search_path.h"

#include <algorithm>

#include "backends/hexagon/carried_skels.h"
#include "base/error.h"
#include "base/paths.h"
#include "base/system.h"

namespace staffa::hexagon {
namespace {

// Older libraries read only the second. Newer ones ignore it when the first is set, so setting that would
// hide what the program, or another runtime in it, later puts into the second.
constexpr const char* kNewerVariable = "DSP_LIBRARY_PATH";
constexpr const char* kOlderVariable = "ADSP_LIBRARY_PATH";

void change_search_path(const auto& change) {
  if (const auto path = environment_variable(kNewerVariable))
    set_environment_variable(kNewerVariable, change(*path));
  set_environment_variable(kOlderVariable, change(environment_variable(kOlderVariable).value_or("")));
}

// An empty entry would be the working folder.
std::string joined_paths(const std::string& first, const std::string& second) {
  return first.empty() || second.empty() ? first + second : first + ';' + second;
}

}  // namespace

std::filesystem::path support_folder() {
  // The second is for code in bin/: a DLL, or a program that holds the library's code itself.
  const std::filesystem::path beside = own_folder() / "staffa";
  const std::filesystem::path sibling = own_folder().parent_path() / "lib" / "staffa";
  return !is_folder(beside) && is_folder(sibling) ? sibling : beside;
}

std::string search_path() {
  return environment_variable(kNewerVariable).value_or(environment_variable(kOlderVariable).value_or(""));
}

void extend_search_path() {
  change_search_path([](std::string path) {
    for (const std::filesystem::path& folder : {carried_skel_folder(), support_folder(), own_folder()}) {
      const std::string ours = text_of(folder);
      if (std::ranges::count(split(path, ';'), ours) == 0) path = joined_paths(path, ours);
    }
    return path;
  });
}

FirstOnSearchPath::FirstOnSearchPath(const std::filesystem::path& folder)
    : before_{environment_variable(kNewerVariable), environment_variable(kOlderVariable)} {
  if (text_of(folder).find(';') != std::string::npos)
    fail(Status::kUnsupported, "FastRPC cannot search a folder with ';' in its name");
  change_search_path([&](const std::string& path) { return joined_paths(text_of(folder), path); });
}

FirstOnSearchPath::~FirstOnSearchPath() {
  set_environment_variable(kNewerVariable, before_[0]);
  set_environment_variable(kOlderVariable, before_[1]);
}

}  // namespace staffa::hexagon
