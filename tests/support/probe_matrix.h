// A probe skel that uses the matrix unit as a script tells it to. Its one method takes the steps and an image
// of VTCM, and gives a result for each step and the image as it has become.
#pragma once

#include <stdint.h>

namespace probe {

enum class Op : uint32_t {
  kVote,     // Of type a, to power up if b is 1. Gives the result.
  kAcquire,  // a bytes in pages of at least b, with the unit if c is 1, or at least d. Gives the bytes, or 0.
  kAddress,  // Gives VTCM's.
  kRelease,  // These three give the result.
  kLock,     //
  kUnlock,   //
  kCopyIn,   // The image.
  kCopyOut,  //
  kInThread,  // Runs the next step in a second thread.

  // Instructions. a and b are Rs and Rt, and c and d those of the weights. Rs is relative to VTCM.
  kClear,
  kTable,
  kMultiply,  // These eight in turn have bit 0 set for :cm, bit 1 for :single and bit 2 for :deep weights.
  kStore = kMultiply + 8,  // And these bit 0 for :cm, bit 1 to wrap and bit 2 for :retain.
  kStoreWide = kStore + 8,
  kMultiplyHalves,
  kStoreBefore,
  kClearBesideAnother,  // In one packet with a scalar instruction.

  kKeepRegisters,  // Runs a x b clears in two hardware loops. Gives what changed of the registers, or 0.
  kReadConstant,   // Gives word a of a constant table that looks like HMX packets.
  kLoop,           // Of a packets.
  kFork,           // Wakes two workers for loops of a and b packets.
  kJoin,
};

struct Step {
  Op op;
  uint32_t a, b, c, d;
};

}  // namespace probe
