// One of a package's libraries on the host, opened and initialised.
#pragma once

#include <mutex>

#include "base/system.h"
#include "staffa/SnpeUdo/UdoReg.h"
#include "udo/vocabulary.h"

namespace staffa::udo {

// A file is initialised once in each role, however many hold it, and terminated when the last lets go.
class Library {
 public:
  enum class Role : uint8_t { kRegistration, kImplementation };

  // Also checks its version. `infrastructure` is for an implementation library's init.
  static std::unique_ptr<Library> open(const std::string& name, Role role, void* infrastructure = nullptr);
  Library(SharedLibrary file, Role role) : file_(file), role_(role) {}
  ~Library();
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  const std::filesystem::path& path() const { return path_; }
  const SnpeUdo_Version_t& api_version() const { return api_version_; }

  // Null when it has no such entry point.
  template <typename Function>
  Function* find(const char* symbol) const {
    return file_.find<Function>(symbol);
  }
  template <typename Function>
  Function* require_entry(const char* symbol) const {
    if (find<Function>(symbol) == nullptr) fail_for_missing(symbol);
    return find<Function>(symbol);
  }

 private:
  void initialize(void* infrastructure);

  SharedLibrary file_;
  Role role_;
  std::filesystem::path path_;
  SnpeUdo_Version_t api_version_{};
  bool is_counted_ = false;
};

// Packages keep state in plain globals, so every call but an execution holds this.
std::unique_lock<std::recursive_mutex> lock_libraries();

// Calls an entry point, and fails on its error code. Generated C++ may also throw.
template <typename Function, typename... Arguments>
void invoke(std::string_view entry_point, Function* function, Arguments... arguments) {
  SnpeUdo_ErrorType_t code = SNPE_UDO_UNKNOWN_ERROR;
  try {
    code = function(arguments...);
  } catch (const std::exception& error) {
    fail(Status::kDevice, entry_point, " threw an exception: ", quote(error.what()));
  }
  check_result(code, entry_point);
}

// The same for a release, whose failure nobody could act on.
template <typename Function, typename... Arguments>
void release(Function* function, Arguments... arguments) noexcept try {
  if (function != nullptr) function(arguments...);
} catch (...) {  // NOLINT(bugprone-empty-catch)
}

}  // namespace staffa::udo
