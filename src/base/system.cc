#include "base/system.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <vector>

#include "base/text.h"

namespace staffa {
namespace {

std::filesystem::path find_own_folder() noexcept try {
  static const char kMarker = 0;
  Dl_info info{};
  std::error_code error;
  if (dladdr(&kMarker, &info) == 0 || info.dli_fname == nullptr) return {};
  return std::filesystem::weakly_canonical(info.dli_fname, error).parent_path();
} catch (const std::bad_alloc&) {
  return {};
}

// Found at load time: the loader's name for us may be relative to a folder that the program later leaves.
const std::filesystem::path kOwnFolder = find_own_folder();

}  // namespace

std::optional<SharedLibrary> SharedLibrary::open(const std::string& name, std::string& why_not) {
  if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return SharedLibrary(handle);
  why_not = dlerror();
  return std::nullopt;
}

void* SharedLibrary::address_of(const char* name) const { return dlsym(handle_, name); }

std::filesystem::path SharedLibrary::path_of(const char* symbol) const {
  Dl_info info{};
  std::error_code ignored;
  if (dladdr(address_of(symbol), &info) == 0 || info.dli_fname == nullptr) return {};
  const std::filesystem::path path = std::filesystem::absolute(info.dli_fname, ignored);
  return std::filesystem::weakly_canonical(path.parent_path(), ignored) / path.filename();
}

void SharedLibrary::close() const { dlclose(handle_); }

std::filesystem::path own_folder() { return kOwnFolder; }

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

void set_environment_variable(const char* name, const std::optional<std::string>& value) {
  if (environment_variable(name) != value) value ? setenv(name, value->c_str(), 1) : unsetenv(name);
}

SignalsBlocked::SignalsBlocked() {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &before_);
}

SignalsBlocked::~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

std::string descriptor_shortage() {
  // The driver has closed again those that it did get.
  constexpr size_t kFew = 12;
  std::vector<int> taken;
  while (taken.size() < kFew && taken.emplace_back(open("/", O_PATH | O_CLOEXEC)) >= 0) {
  }
  const bool is_short = taken.back() < 0 && (errno == EMFILE || errno == ENFILE);
  for (const int descriptor : taken) {
    if (descriptor >= 0) close(descriptor);
  }
  rlimit limit{};
  if (!is_short || getrlimit(RLIMIT_NOFILE, &limit) != 0) return "";
  return concat("; the process has run out of file descriptors (too many open files, with a limit of ",
                limit.rlim_cur, "): release some sessions or buffers, or raise the limit with `ulimit -n`");
}

std::string last_system_error() { return std::generic_category().message(errno); }

int64_t page_bytes() { return sysconf(_SC_PAGESIZE); }

CpuExtensions cpu_extensions() {
#if defined(__aarch64__)
  return {(getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0, (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0};
#elif defined(__x86_64__) || defined(__i386__)
  return {.has_byte_dot = __builtin_cpu_supports("avx512vnni") != 0,
          .has_avx_vnni = __builtin_cpu_supports("avxvnni") != 0};
#else
  return {};
#endif
}

}  // namespace staffa
