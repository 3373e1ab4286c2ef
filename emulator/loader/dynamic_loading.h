// dlopen and its kin, and the part of the C library that an opened library may import.
#pragma once

#include <stdint.h>

namespace fastrpc_emulator {

// These give 0 for a name that is not theirs.
uint32_t address_of_loading_function(const char* name);
uint32_t address_of_c_function(const char* name);

}  // namespace fastrpc_emulator
