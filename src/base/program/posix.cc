#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>

#include "program.h"

namespace staffa::program {

void set_up(volatile std::sig_atomic_t& interrupted) {
  static volatile std::sig_atomic_t* flag = &interrupted;
  struct sigaction action{};
  action.sa_handler = [](int) { *flag = 1; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

bool errors_go_to_terminal() { return isatty(STDERR_FILENO) != 0; }

std::optional<FileIdentity> identity_of(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileIdentity(status.st_dev, status.st_ino);
}

bool is_usable_name(const std::string& name) { return name != ".."; }

std::filesystem::path own_file() { return std::filesystem::read_symlink("/proc/self/exe"); }

void set_variable(const char* name, const char* value) { setenv(name, value, 1); }

SystemNames system_names() {
  utsname names{};
  uname(&names);
  return {std::string(names.sysname) + " " + names.release, names.machine};
}

}  // namespace staffa::program
