// Keeps exceptions from crossing into C. Each failure becomes the thread's last error.
#pragma once

#include <exception>
#include <new>
#include <string>

#include "DlSystem/DlError.h"
#include "DlSystem/DlError.hpp"

namespace staffa::snpe_library {

using zdl::detail::Code;

// Its cause is the last error already.
struct Failed : std::exception {};

inline void require(bool has_succeeded) {
  if (!has_succeeded) throw Failed();
}

[[noreturn]] inline void refuse(Code code, const std::string& cause) {
  zdl::detail::fail(code, cause);
  throw Failed();
}

template <typename T>
T* required(T* pointer, const char* what) {
  if (pointer == nullptr) refuse(Code::SNPE_CAPI_BAD_ARGUMENT, std::string("the ") + what + " is null");
  return pointer;
}

template <typename Work>
Snpe_ErrorCode_t status_of(const Work& work) noexcept {
  const zdl::detail::Library& library = zdl::detail::library();
  try {
    work();
    return SNPE_SUCCESS;
  } catch (const Failed&) {
    return static_cast<Snpe_ErrorCode_t>(library.error_code());
  } catch (const std::bad_alloc&) {
    library.set_error(SNPE_ERRORCODE_CAPI_BAD_ALLOC, "out of memory");
  } catch (const std::exception& error) {
    library.set_error(SNPE_ERRORCODE_STD_LIBRARY_ERROR, error.what());
  } catch (...) {
    library.set_error(SNPE_ERRORCODE_UNKNOWN_EXCEPTION, "an unknown exception was thrown");
  }
  return static_cast<Snpe_ErrorCode_t>(library.error_code());
}

// What `work` gives, or else `answer`.
template <typename Work>
auto guarded(const Work& work, decltype(work()) answer = {}) noexcept {
  status_of([&] { answer = work(); });
  return answer;
}

}  // namespace staffa::snpe_library
