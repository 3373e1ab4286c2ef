// The methods of the probe skel, which misbehaves on request. Each takes one input buffer with a number.
#pragma once

#include <stdint.h>

namespace probe {

enum Method : uint32_t {
  kLoop = 2,           // Runs a loop of one packet that many times.
  kLoopInThread,       // The same in a second thread.
  kUseStack,           // Uses that many KiB of stack.
  kUseVectors,         // Runs a vector instruction, holding the HVX lock if the number is 1.
  kWriteToHeap,        // Writes at that offset in a block of 64 bytes.
  kIncrement,          // Adds one to the first word of the buffer with this fd.
  kIncrementAndClean,  // The same, with a cache operation before and after.
};

}  // namespace probe
