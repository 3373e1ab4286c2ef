#include "base/host.h"

#include <fstream>

#include "base/error.h"
#include "base/paths.h"
#include "base/system.h"

namespace staffa {
namespace {

#ifdef __ANDROID__
constexpr bool kIsBuiltForAndroid = true;
#else
constexpr bool kIsBuiltForAndroid = false;
#endif

std::filesystem::path folder_in(const char* variable) {
  return path_from(environment_variable(variable).value_or(""));
}

// An app's process is named PACKAGE or PACKAGE:PART. Android empties this folder when the app is upgraded.
std::filesystem::path code_cache_of_app() {
  constexpr uint32_t kIdsPerUser = 100'000;
  std::string name;
  std::getline(std::ifstream("/proc/self/cmdline"), name, '\0');
  const std::string package = name.substr(0, name.find(':'));
  if (package.empty() || package.find('/') != std::string::npos) return {};
  const std::filesystem::path home =
      android_root() / concat("data/user/", user_id() / kIdsPerUser) / path_from(package);
  return may_write(home) ? home / "code_cache" : std::filesystem::path();
}

std::filesystem::path caches_on_android() {
  if (auto folder = code_cache_of_app(); !folder.empty()) return folder;
  if (auto folder = folder_in("TMPDIR"); !folder.empty()) return folder;
  // Only `adb shell` may write there.
  return android_root() / "data/local/tmp";
}

std::filesystem::path caches_of_user() {
  if (is_android()) return caches_on_android();
  if (auto folder = folder_in(kIsWindows ? "LOCALAPPDATA" : "XDG_CACHE_HOME"); !folder.empty()) return folder;
  if (const auto home = folder_in("HOME"); !home.empty()) return home / ".cache";
  fail(Status::kIo, "there is no home folder");
}

}  // namespace

bool is_android() { return kIsBuiltForAndroid || !folder_in("STAFFA_ANDROID_ROOT").empty(); }

std::filesystem::path android_root() { return kIsBuiltForAndroid ? "/" : folder_in("STAFFA_ANDROID_ROOT"); }

std::filesystem::path cache_folder() {
  const std::filesystem::path chosen = folder_in("STAFFA_CACHE");
  return chosen.empty() ? caches_of_user() / "staffa" : chosen;
}

}  // namespace staffa
