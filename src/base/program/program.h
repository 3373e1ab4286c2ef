// What Staffa's commands ask of the operating system. The library does not hold this, and it uses none of the
// library. On Windows, windows.manifest makes UTF-8 the code page of a command's arguments and paths.
#pragma once

#include <csignal>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>

namespace staffa::program {

// The first request to stop sets `interrupted`, and the second ends the program. A closed pipe or a limit on
// the size of files becomes an error of the call that meets it. The terminal shows UTF-8.
void set_up(volatile std::sig_atomic_t& interrupted);

bool errors_go_to_terminal();

// The same for every name of one file. Only a regular file has one.
using FileIdentity = std::pair<uint64_t, uint64_t>;
std::optional<FileIdentity> identity_of(const std::filesystem::path& path);

// Whether a file can have this name, which is one part of a path.
bool is_usable_name(const std::string& name);

std::filesystem::path own_file();

void set_variable(const char* name, const char* value);

struct SystemNames {
  std::string kernel;   // With its release.
  std::string machine;  // Such as aarch64.
};
SystemNames system_names();

}  // namespace staffa::program
