// The QuRT and HAP functions that a skel may import.
#pragma once

#include "loader/matrix_queue.h"

namespace fastrpc_emulator {

// No import begins before the matrix unit has done what its caller has queued.
template <auto function, typename Result, typename... Arguments>
uint32_t entry_of(Result (*)(Arguments...)) {
  return reinterpret_cast<uintptr_t>(+[](Arguments... arguments) -> Result {
    finish_matrix_work();
    return function(arguments...);
  });
}

// Looks for one name among those that are offered.
struct Exports {
  template <auto function>
  void offer(const char* name) {
    if (same_text(wanted, name)) address = entry_of<function>(function);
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
