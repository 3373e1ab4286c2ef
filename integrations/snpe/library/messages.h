// Each thread's last error and notes, and the logging of them. staffa-zdl/library.hpp describes these.
#pragma once

#include <cstdint>

namespace staffa::snpe_library {

void set_error(uint32_t code, const char* cause) noexcept;
uint32_t last_error_code() noexcept;
const char* last_error() noexcept;
void set_notes(const char* notes) noexcept;
const char* last_notes() noexcept;

bool start_logging(int level, const char* folder) noexcept;
bool set_log_level(int level) noexcept;
bool stop_logging() noexcept;

}  // namespace staffa::snpe_library
