// The power manager. Nothing here has a clock, so it checks a request and remembers it.
#pragma once

#include "wire.h"

namespace fastrpc_emulator {

// HAP_power_set.
int power_set(const void* client, const uint8_t* request);
Vote last_vote();
bool is_matrix_unit_powered();

}  // namespace fastrpc_emulator
