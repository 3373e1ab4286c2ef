// A caller's memory that the DSP can reach. A tensor is found to lie in one by its address.
#pragma once

#include <memory>
#include <optional>

#include "backends/hexagon/fastrpc.h"
#include "base/files.h"

namespace staffa::hexagon {

class UserBuffer {
 public:
  explicit UserBuffer(size_t bytes);
  // It keeps a descriptor of its own. FastRPC is not opened until the DSP needs the buffer.
  UserBuffer(int descriptor, size_t bytes);
  ~UserBuffer();
  UserBuffer(const UserBuffer&) = delete;
  UserBuffer& operator=(const UserBuffer&) = delete;

  std::byte* data() const { return memory_.data(); }

  // Whether `region` starts on a vector within one buffer, and so can be an argument that FastRPC does not
  // copy.
  static bool offer(const FastRpc& rpc, const RemoteBuffer& region);

 private:
  void enlist();

  std::optional<MappedDescriptor> imported_;
  std::optional<FastRpc> rpc_;  // Set once FastRPC knows the memory.
  std::span<std::byte> memory_;
};

}  // namespace staffa::hexagon
