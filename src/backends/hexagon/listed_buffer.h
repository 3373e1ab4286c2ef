// The one list of the callers' buffers that the DSP can reach. A tensor is found to lie in one by its
// address.
#pragma once

#include "backends/device.h"
#include "backends/hexagon/shared_buffer.h"

namespace staffa::hexagon {

class ListedBuffer : public DeviceBuffer {
 public:
  // How a region gets to the DSP without a copy: as a call's argument, or as a buffer that the skel has
  // pinned.
  struct Route {
    bool is_argument = false;
    uint32_t pinned = 0;
  };

  // Neither, unless the region starts on a vector within one buffer. A forked child finds none of its
  // parent's.
  static Route route_for(Connection& connection, const RemoteBuffer& region, bool is_input,
                         const Deadline& deadline);

  ListedBuffer(const ListedBuffer&) = delete;
  ListedBuffer& operator=(const ListedBuffer&) = delete;

  std::byte* data() const override { return memory_.data(); }

 protected:
  ListedBuffer() = default;

  // A derived class calls these last in its constructor, and first in its destructor. With `child_gets_copy`,
  // a forked child gets one as it does of any other memory, where it would otherwise write into its parent's.
  void enlist(std::span<std::byte> memory, bool child_gets_copy);
  void delist();
  std::span<std::byte> memory() const { return memory_; }

  // Calls take turns.
  virtual Route route(Connection& connection, const RemoteBuffer& region, bool is_input,
                      const Deadline& deadline) = 0;

 private:
  static void snapshot_all();
  static void finish_fork(bool in_child);

  std::span<std::byte> memory_;
  bool child_gets_copy_ = false;
  std::optional<PageSnapshot> for_child_;
};

}  // namespace staffa::hexagon
