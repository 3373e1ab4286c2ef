#include "base/system.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <vector>

#include "base/error.h"
#include "base/fork.h"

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

std::optional<SharedLibrary> open_vendor_library(const std::string& name, std::string& why_not) {
  if (const auto library = SharedLibrary::open(name, why_not)) return library;
  std::string ignored;
  const auto support = SharedLibrary::open("libvndksupport.so", ignored);
  auto* load = support ? support->find<void*(const char*, int)>("android_load_sphal_library") : nullptr;
  void* handle = load != nullptr ? load(name.c_str(), RTLD_NOW | RTLD_LOCAL) : nullptr;
  return handle != nullptr ? std::optional(SharedLibrary(handle)) : std::nullopt;
}

std::optional<std::filesystem::path> service_binary(const std::string& /*name*/, std::string& why_not) {
  why_not = "only Windows has services";
  return std::nullopt;
}

std::filesystem::path own_folder() { return kOwnFolder; }

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

void set_environment_variable(const char* name, const std::optional<std::string>& value) {
  if (environment_variable(name) != value) value ? setenv(name, value->c_str(), 1) : unsetenv(name);
}

uint32_t process_id() { return getpid(); }
uint32_t user_id() { return getuid(); }

bool may_read(const std::filesystem::path& path) { return access(path.c_str(), R_OK) == 0; }
bool may_write(const std::filesystem::path& path) { return access(path.c_str(), W_OK) == 0; }

void around_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  if (pthread_atfork(before, in_parent, in_child) != 0) fail(Status::kOutOfMemory, "out of memory");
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

}  // namespace staffa
