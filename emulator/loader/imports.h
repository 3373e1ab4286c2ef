// The QuRT and HAP functions that a skel may import.
#pragma once

#include "loader/linux.h"

namespace fastrpc_emulator {

// Looks for one name among those that are offered.
struct Exports {
  void offer(const char* name, auto* function) {
    if (same_text(wanted, name)) address = reinterpret_cast<uintptr_t>(function);
  }

  const char* wanted;
  uint32_t address = 0;
};

// The DSP's heap.
void* allocate(uint32_t bytes);
void release(void* block);

// 0 for a name that the DSP does not export.
uint32_t address_of_import(const char* name);

// The table behind HAP_mmap_get. An fd cannot be withdrawn while the skel holds a reference to it.
bool publish_fd(int fd, uint32_t address);
bool withdraw_fd(int fd);

}  // namespace fastrpc_emulator
