// The QuRT and HAP functions that a skel may import.
#pragma once

#include <stdint.h>

namespace fastrpc_emulator {

// 0 for a name that the DSP does not export.
uint32_t address_of_import(const char* name);

// The table behind HAP_mmap_get. An fd cannot be withdrawn while the skel holds a reference to it.
bool publish_fd(int fd, uint32_t address);
bool withdraw_fd(int fd);

}  // namespace fastrpc_emulator
