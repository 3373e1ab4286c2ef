// A buffer that a caller holds. Any backend may find it by its address, and attach its own view of it.
#pragma once

#include <map>
#include <mutex>

#include "backends/device.h"
#include "base/fork.h"

namespace staffa {

class CallerBuffer {
 public:
  struct Attachment {
    virtual ~Attachment() = default;
  };

  // `bytes` is the size that the caller asked for.
  CallerBuffer(std::unique_ptr<DeviceBuffer> memory, size_t bytes);
  ~CallerBuffer();
  CallerBuffer(const CallerBuffer&) = delete;
  CallerBuffer& operator=(const CallerBuffer&) = delete;

  // The one that holds this tensor and nothing else, or null. A forked child finds none of its parent's.
  static CallerBuffer* filled_by(const std::byte* data, size_t bytes);

  const DeviceBuffer& memory() const { return *memory_; }

  // `make` is called once for each owner. What it gives is destroyed before the memory is freed.
  Attachment& attachment_of(const void* owner, const auto& make) {
    const std::scoped_lock lock(mutex_);
    ProcessBound<Attachment>& attachment = attachments_[owner];
    if (attachment == nullptr) attachment = bind_to_process<Attachment>(make());
    return *attachment;
  }

 private:
  std::unique_ptr<DeviceBuffer> memory_;
  size_t bytes_;
  std::mutex mutex_;
  std::map<const void*, ProcessBound<Attachment>> attachments_;
};

}  // namespace staffa
