// Owned file descriptors, and the failure that the exported functions turn into a FastRPC result.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace fastrpc_emulator {

struct Failure : std::runtime_error {
  Failure(uint32_t code, const std::string& log) : std::runtime_error(log), result(code) {}
  uint32_t result;
};

class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }

 private:
  int fd_;
};

}  // namespace fastrpc_emulator
