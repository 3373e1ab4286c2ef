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

}  // namespace fastrpc_emulator
