#include "base/system.h"

#include <io.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "base/fork.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/windows/win32.h"

namespace staffa {
namespace {

// In characters. No path and no variable is longer.
constexpr DWORD kLongestText = 32'768;

// A path converts between UTF-8 and UTF-16, whatever its text means.
std::wstring wide(std::string_view text) { return path_from(text).native(); }
std::string narrow(std::wstring_view text) { return text_of(text); }

// `fill` writes into the room that it is given, and returns the length.
std::wstring text_from(const auto& fill) {
  std::wstring text(kLongestText, L'\0');
  text.resize(std::min<size_t>(fill(text.data(), kLongestText), kLongestText));
  return text;
}

std::filesystem::path file_of(HMODULE module) {
  return text_from([&](wchar_t* text, DWORD room) { return GetModuleFileNameW(module, text, room); });
}

// From now on the library cannot be unloaded, as drivers leave threads behind.
HMODULE pin_own_module() noexcept {
  static const wchar_t kMarker = 0;
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN, &kMarker,
                     &module);
  return module;
}

HINSTANCE__* const kOwnModule = pin_own_module();

// The kernel has its own ways to write a path.
std::filesystem::path as_win32_path(std::wstring_view path) {
  const auto strip = [&](std::wstring_view prefix) {
    const bool is_there =
        _wcsnicmp(std::wstring(path).c_str(), std::wstring(prefix).c_str(), prefix.size()) == 0;
    if (is_there) path.remove_prefix(prefix.size());
    return is_there;
  };
  if (!strip(L"\\??\\") && !strip(L"\\SystemRoot\\")) strip(L"%SystemRoot%\\");
  // An absolute path takes the place of the folder.
  return std::filesystem::path(text_from(GetSystemWindowsDirectoryW)) / path;
}

}  // namespace

std::optional<SharedLibrary> SharedLibrary::open(const std::string& name, std::string& why_not) {
  std::filesystem::path path = path_from(name);
  // Neither the working folder nor PATH is searched, since anyone may have put a file there.
  DWORD places = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
  if (path.has_parent_path()) {
    path = std::filesystem::absolute(path).make_preferred();
    places |= LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR;
  }
  // Otherwise a damaged file brings up a dialog box.
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
  HMODULE module = LoadLibraryExW(path.c_str(), nullptr, places);
  if (module == nullptr) {
    const std::string cause = GetLastError() == ERROR_BAD_EXE_FORMAT
                                  ? "it is not a DLL for the processor that this program was built for"
                                  : last_system_error();
    why_not = concat(name, ": ", cause);
  }
  SetThreadErrorMode(mode, nullptr);
  return module != nullptr ? std::optional(SharedLibrary(module)) : std::nullopt;
}

void* SharedLibrary::address_of(const char* name) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), name));
}

std::filesystem::path SharedLibrary::path_of(const char* /*symbol*/) const {
  return file_of(static_cast<HMODULE>(handle_));
}

void SharedLibrary::close() const { FreeLibrary(static_cast<HMODULE>(handle_)); }

std::optional<SharedLibrary> open_vendor_library(const std::string& name, std::string& why_not) {
  return SharedLibrary::open(name, why_not);
}

std::optional<std::filesystem::path> service_binary(const std::string& name, std::string& why_not) {
  using Handle = std::unique_ptr<SC_HANDLE__, decltype(&CloseServiceHandle)>;
  // The function's documentation promises that this is enough.
  constexpr DWORD kRoom = 8192;
  std::vector<uint64_t> room(kRoom / sizeof(uint64_t));
  auto* config = reinterpret_cast<QUERY_SERVICE_CONFIGW*>(room.data());
  const std::wstring wide_name = wide(name);

  const Handle manager(OpenSCManagerW(nullptr, nullptr, SC_MANAGER_CONNECT), CloseServiceHandle);
  const Handle service(
      manager ? OpenServiceW(manager.get(), wide_name.c_str(), SERVICE_QUERY_CONFIG) : nullptr,
      CloseServiceHandle);
  if (DWORD needed = 0; service && QueryServiceConfigW(service.get(), config, kRoom, &needed) != 0)
    return as_win32_path(config->lpBinaryPathName);
  const std::string cause = last_system_error();
  why_not = concat("the service ", name, ": ", cause);
  return std::nullopt;
}

std::filesystem::path own_folder() { return file_of(kOwnModule).parent_path(); }

std::optional<std::string> environment_variable(const char* name) {
  const std::wstring wide_name = wide(name);
  if (GetEnvironmentVariableW(wide_name.c_str(), nullptr, 0) == 0) return std::nullopt;
  return narrow(text_from(
      [&](wchar_t* text, DWORD room) { return GetEnvironmentVariableW(wide_name.c_str(), text, room); }));
}

// This sets both the C library's copy and the process's own.
void set_environment_variable(const char* name, const std::optional<std::string>& value) {
  if (environment_variable(name) != value) _wputenv_s(wide(name).c_str(), wide(value.value_or("")).c_str());
}

uint32_t process_id() { return GetCurrentProcessId(); }
uint32_t user_id() { return 0; }

bool may_read(const std::filesystem::path& path) { return _waccess(path.c_str(), 4) == 0; }
bool may_write(const std::filesystem::path& path) { return _waccess(path.c_str(), 2) == 0; }

// Windows has no signal that interrupts a call, no fork, and no limit on handles that a program would meet.
SignalsBlocked::SignalsBlocked() = default;
SignalsBlocked::~SignalsBlocked() = default;
void around_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}
std::string descriptor_shortage() { return ""; }

std::string last_system_error() {
  const DWORD code = GetLastError();
  constexpr DWORD kOneLine =
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
  std::array<wchar_t, 512> room{};
  const std::wstring_view words(
      room.data(), FormatMessageW(kOneLine, nullptr, code, 0, room.data(), room.size(), nullptr));
  return concat(narrow(words.substr(0, words.find_last_not_of(L". ") + 1)), " (error ", code, ")");
}

}  // namespace staffa
