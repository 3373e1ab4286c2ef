// Loads a Hexagon shared library, and refuses what a device's loader is reported to refuse.
#pragma once

#include "wire.h"

namespace fastrpc_emulator {

// The reply has the address of `symbol`, or a result and the reason in its log.
Reply load_library(const uint8_t* file, uint32_t bytes, const char* symbol);

}  // namespace fastrpc_emulator
