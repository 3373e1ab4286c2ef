// The DSP's on-chip memory, and after it the queue of HMX packets. The loader maps both.
#pragma once

#include <span>

#include "host/shared_memory.h"
#include "wire.h"

namespace fastrpc_emulator {

class Vtcm {
 public:
  explicit Vtcm(uint32_t bytes) : bytes_(bytes), memory_(queue_offset(bytes) + kQueueBytes) {}

  int fd() const { return memory_.fd(); }
  std::span<uint8_t> bytes() const { return {reinterpret_cast<uint8_t*>(memory_.data()), bytes_}; }
  MatrixQueue& queue() const {
    return *reinterpret_cast<MatrixQueue*>(memory_.data() + queue_offset(bytes_));
  }
  // Other programs have used the part that was just acquired.
  void fill_with_junk() const;

 private:
  uint32_t bytes_;
  SharedMemory memory_;
};

}  // namespace fastrpc_emulator
