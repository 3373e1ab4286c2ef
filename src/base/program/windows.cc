#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "../windows/win32.h"
#include "program.h"

#ifdef __MINGW32__
// cmd.exe leaves it to each program to expand *.jpg. With Microsoft's library, setargv.obj asks for that.
extern "C" {
int _dowildcard = -1;  // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)
}
#endif

namespace staffa::program {
namespace {

// The console is the shell's, so it gets its code page back.
void show_utf8() {
  static const UINT kBefore = GetConsoleOutputCP();
  if (SetConsoleOutputCP(CP_UTF8) != 0) std::atexit([] { SetConsoleOutputCP(kBefore); });
}

// Windows takes these for devices, whatever extension follows.
bool is_device_name(std::string stem) {
  stem.erase(stem.find_last_not_of(' ') + 1);
  const bool is_numbered = stem.size() == 4 && stem[3] >= '0' && stem[3] <= '9';
  if (is_numbered) stem[3] = '#';
  return std::ranges::any_of(std::array{"CON", "PRN", "AUX", "NUL", "COM#", "LPT#"},
                             [&](const char* device) { return _stricmp(stem.c_str(), device) == 0; });
}

}  // namespace

void set_up(volatile std::sig_atomic_t& interrupted) {
  static volatile std::sig_atomic_t* flag = &interrupted;
  // The C library puts the default handler back before it calls this one.
  for (const int number : {SIGINT, SIGBREAK}) std::signal(number, [](int) { *flag = 1; });
  show_utf8();
}

// A console that cannot erase a line does not count.
bool errors_go_to_terminal() {
  HANDLE errors = GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  return GetConsoleMode(errors, &mode) != 0 &&
         SetConsoleMode(errors, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

std::optional<FileIdentity> identity_of(const std::filesystem::path& path) {
  HANDLE file = CreateFileW(path.c_str(), 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                            OPEN_EXISTING, 0, nullptr);
  if (file == INVALID_HANDLE_VALUE) return std::nullopt;
  BY_HANDLE_FILE_INFORMATION about{};
  const bool is_regular =
      GetFileType(file) == FILE_TYPE_DISK && GetFileInformationByHandle(file, &about) != 0;
  CloseHandle(file);
  if (!is_regular) return std::nullopt;
  return FileIdentity(about.dwVolumeSerialNumber, uint64_t{about.nFileIndexHigh} << 32 | about.nFileIndexLow);
}

// A colon would name a hidden stream of another file, and Windows drops a final dot or blank.
bool is_usable_name(const std::string& name) {
  const auto is_barred = [](unsigned char c) {
    return c < 0x20 || std::string_view(R"(<>:"/\|?*)").find(static_cast<char>(c)) != std::string_view::npos;
  };
  return std::ranges::none_of(name, is_barred) && !name.ends_with('.') && !name.ends_with(' ') &&
         !is_device_name(name.substr(0, name.find('.')));
}

std::filesystem::path own_file() {
  constexpr DWORD kLongestPath = 32'768;
  std::wstring path(kLongestPath, L'\0');
  path.resize(GetModuleFileNameW(nullptr, path.data(), kLongestPath));
  return path;
}

void set_variable(const char* name, const char* value) { _putenv_s(name, value); }

SystemNames system_names() {
  // GetVersionEx gives the release that a program says it knows, and this the real one.
  OSVERSIONINFOW version{.dwOSVersionInfoSize = sizeof(version)};
  void* function = reinterpret_cast<void*>(GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "RtlGetVersion"));
  if (function != nullptr) reinterpret_cast<LONG(WINAPI*)(OSVERSIONINFOW*)>(function)(&version);
  SYSTEM_INFO system{};
  GetSystemInfo(&system);
  return {"Windows " + std::to_string(version.dwMajorVersion) + "." + std::to_string(version.dwMinorVersion) +
              "." + std::to_string(version.dwBuildNumber),
          system.wProcessorArchitecture == PROCESSOR_ARCHITECTURE_ARM64 ? "aarch64" : "x86_64"};
}

}  // namespace staffa::program
