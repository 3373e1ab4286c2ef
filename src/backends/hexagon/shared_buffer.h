// Memory that both the host and the DSP see.
#pragma once

#include "backends/hexagon/connection.h"
#include "base/shared_memory.h"

namespace staffa::hexagon {

// Under 2 GiB. The DSP need not be open. As a call's argument it is not copied, and the driver keeps the
// caches right.
class SharedBuffer {
 public:
  SharedBuffer(const FastRpc& rpc, uint32_t bytes);
  ~SharedBuffer();
  SharedBuffer(const SharedBuffer&) = delete;
  SharedBuffer& operator=(const SharedBuffer&) = delete;

  std::byte* data() const { return data_; }
  uint32_t bytes() const { return bytes_; }
  int fd() const { return fd_; }
  RemoteBuffer argument() const { return {data_, bytes_}; }

  // Nobody else keeps the CPU's cache right for a buffer that the DSP maps, so the CPU uses one only in
  // `work`.
  void access(const auto& work) const {
    sync(CpuAccess::kBegin);
    work(data_);
    sync(CpuAccess::kEnd);
  }
  // For one that the CPU uses except during a run.
  void sync(CpuAccess moment) const;

 private:
  FastRpc rpc_;
  Origin origin_;
  uint32_t bytes_;
  std::byte* data_;
  int fd_ = -1;
};

// While it lives, the skel can reach a buffer between calls. The buffer and the connection outlive it.
class Mapping {
 public:
  Mapping(Connection& connection, const SharedBuffer& buffer);
  ~Mapping();
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  dsp::MappedBuffer for_skel() const { return {buffer_.fd(), static_cast<uint32_t>(address_)}; }

 private:
  const Connection& connection_;
  const SharedBuffer& buffer_;
  uint64_t address_ = 0;
};

// Whether an argument that starts within a page of shared memory arrives where it should. Linux drivers from
// before February 2025 count that offset twice.
bool passes_offsets_in_pages(Connection& connection);

}  // namespace staffa::hexagon
