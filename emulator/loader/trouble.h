// What the host wants to go wrong in the middle of a call.
#pragma once

#include "loader/linux.h"

namespace fastrpc_emulator {

extern constinit Trouble due_trouble;
extern constinit Pose pose;

// Called before a thread's vector work and after it, and both ways at the end of the call. A hang or a stall
// comes before any is done, and a crash after some.
void make_trouble(bool has_worked);

}  // namespace fastrpc_emulator
