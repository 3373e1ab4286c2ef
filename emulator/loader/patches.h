// QEMU cannot decode HMX. So each such packet becomes a jump to a stub, which queues it for the host.
#pragma once

#include "loader/linux.h"

namespace fastrpc_emulator {

// Memory for stubs, which must lie within a jump's reach of the code.
struct StubSpace {
  uint32_t* next;
  uint32_t* end;
};

// False if the stubs do not fit, or are out of reach.
bool patch_matrix_packets(uint32_t* code, uint32_t words, StubSpace& space);

}  // namespace fastrpc_emulator
