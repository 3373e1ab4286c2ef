// The one list of the callers' buffers that the DSP can reach. A tensor is found to lie in one by its
// address.
#pragma once

#include "backends/device.h"
#include "backends/hexagon/shared_buffer.h"

namespace staffa::hexagon {

class ListedBuffer : public DeviceBuffer {
 public:
  // Where the skel finds a region between calls.
  struct Residence {
    dsp::ResidentPlace place;
    const SharedBuffer* shared_with_host;  // Null if nobody touches it any more.
  };

  // These two are the ways in which a region gets to the DSP without a copy. Neither is open unless it starts
  // on a vector within one buffer. A forked child finds none of its parent's.
  static bool is_argument(Connection& connection, const RemoteBuffer& region);
  static std::optional<Residence> residence_of(Connection& connection, const RemoteBuffer& region,
                                               bool is_written, const Deadline& deadline);

  ListedBuffer(const ListedBuffer&) = delete;
  ListedBuffer& operator=(const ListedBuffer&) = delete;

  std::byte* data() const override { return memory_.data(); }
  size_t room() const override { return memory_.size(); }

 protected:
  ListedBuffer() = default;

  // A derived class calls these last in its constructor, and first in its destructor. With `child_gets_copy`,
  // a forked child gets one as it does of any other memory, where it would otherwise write into its parent's.
  void enlist(std::span<std::byte> memory, bool child_gets_copy);
  void delist();
  std::span<std::byte> memory() const { return memory_; }

  // Calls take turns. The place is that of the buffer's start.
  virtual bool becomes_argument(Connection& /*connection*/) { return false; }
  virtual std::optional<Residence> reside(Connection& connection, bool is_written,
                                          const Deadline& deadline) = 0;

 private:
  static ListedBuffer* holder_of(const RemoteBuffer& region);
  static void snapshot_all();
  static void finish_fork(bool in_child);

  std::span<std::byte> memory_;
  bool child_gets_copy_ = false;
  std::optional<PageSnapshot> for_child_;
};

}  // namespace staffa::hexagon
