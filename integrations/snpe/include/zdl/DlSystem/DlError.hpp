// A call that fails gives null or false, and leaves its cause for this thread.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_DLERROR_HPP
#define STAFFA_SNPE_DLERROR_HPP

#include "staffa-zdl/library.hpp"

namespace zdl {
namespace DlSystem {

enum class ErrorCode : uint32_t {
#define STAFFA_SNPE_CODE(name, value) SNPE_##name = (value),
#include "staffa-zdl/error_codes.inc"
#undef STAFFA_SNPE_CODE
  NONE = 0
};

inline uint32_t enumToUInt32(ErrorCode code) { return static_cast<uint32_t>(code); }
inline ErrorCode getLastErrorCode() { return static_cast<ErrorCode>(detail::library().error_code()); }
inline const char* getLastErrorString() { return detail::library().error(); }
// What the user should know of the network that was built last, such as that its DSP is emulated.
inline const char* getLastWarningString() { return detail::library().notes(); }
inline const char* getLastInfoString() { return getLastWarningString(); }

}  // namespace DlSystem

namespace detail {

using Code = DlSystem::ErrorCode;

inline bool fail(Code code, const std::string& cause) {
  library().set_error(DlSystem::enumToUInt32(code), cause.c_str());
  return false;
}

inline Code code_of(staffa_status status) {
  switch (status) {
    case STAFFA_INVALID_ARGUMENT:
      return Code::SNPE_CONFIG_INVALID_PARAM;
    case STAFFA_INVALID_MODEL:
      return Code::SNPE_DLCONTAINER_MODEL_PARSING_FAILED;
    case STAFFA_UNSUPPORTED:
      return Code::SNPE_MODEL_VALIDATION_LAYER_NOT_SUPPORTED;
    case STAFFA_IO_ERROR:
      return Code::SNPE_CONFIG_MISSING_FILE;
    case STAFFA_UNAVAILABLE:
      return Code::SNPE_HOST_RUNTIME_TARGET_UNAVAILABLE;
    case STAFFA_OUT_OF_MEMORY:
      return Code::SNPE_CAPI_BAD_ALLOC;
    default:
      return Code::SNPE_NETWORK_EXECUTION_FAILED;
  }
}

inline bool succeeds(staffa_status status) {
  return status == STAFFA_OK || fail(code_of(status), library().last_error());
}

inline bool refuse_gl_buffers() {
  return fail(Code::SNPE_DLSYSTEM_RUNTIME_BUFFER_SOURCE_UNSUPPORTED,
              "Staffa does not support GL buffers; map the buffer, and make a user buffer of its address");
}

}  // namespace detail
}  // namespace zdl

#endif
