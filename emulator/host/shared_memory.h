// A block of memory that the host and the DSP can both map.
#pragma once

#include <cstddef>

#include "host/system.h"

namespace fastrpc_emulator {

class SharedMemory {
 public:
  explicit SharedMemory(size_t bytes);
  ~SharedMemory();
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;

  std::byte* data() const { return data_; }
  uint32_t bytes() const { return bytes_; }
  int fd() const { return descriptor_.get(); }

 private:
  Descriptor descriptor_;
  std::byte* data_ = nullptr;
  uint32_t bytes_ = 0;
};

}  // namespace fastrpc_emulator
