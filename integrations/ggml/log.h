// Messages go to ggml's log, which the program may have redirected.
#pragma once

#include <ggml-impl.h>

#include <exception>
#include <string>

namespace staffa::ggml {

inline void log(ggml_log_level level, const std::string& text) {
  ggml_log_internal(level, "staffa: %s\n", text.c_str());
}

// No exception may pass into ggml.
template <typename Result, typename Work>
Result guarded(Result on_failure, const Work& work) noexcept {
  try {
    return work();
  } catch (const std::exception& error) {
    ggml_log_internal(GGML_LOG_LEVEL_ERROR, "staffa: %s\n", error.what());
    return on_failure;
  }
}

}  // namespace staffa::ggml
