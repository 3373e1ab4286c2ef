// A call that fails gives null or false, and leaves its cause for this thread.
#pragma once

#include <string>

#include "staffa-zdl/c_api.hpp"

namespace zdl {
namespace detail {

inline std::string& last_error() {
  static thread_local std::string text;
  return text;
}

inline std::string& last_notes() {
  static thread_local std::string text;
  return text;
}

inline bool fail(const std::string& cause) {
  last_error() = cause;
  return false;
}

inline bool succeeds(staffa_status status) { return status == STAFFA_OK || fail(staffa_last_error()); }

}  // namespace detail

namespace DlSystem {

inline const char* getLastErrorString() { return detail::last_error().c_str(); }
// What the user should know of the network that was built last, such as that its DSP is emulated.
inline const char* getLastWarningString() { return detail::last_notes().c_str(); }
inline const char* getLastInfoString() { return getLastWarningString(); }

}  // namespace DlSystem
}  // namespace zdl
