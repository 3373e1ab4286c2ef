// What a backend offers outside any session: memory that its device reaches without a copy, and a report on
// that device.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/error.h"

namespace staffa {

// A tensor that lies in one is found by its address.
class DeviceBuffer {
 public:
  // Where a tensor starts within it, and the room that it has after its end.
  static constexpr size_t kAlignment = 128;
  static constexpr size_t kSlack = 512;

  virtual ~DeviceBuffer() = default;
  virtual std::byte* data() const = 0;
  // With the slack that it has.
  virtual size_t room() const = 0;
  // Of the dma-buf that it is the start of, or -1.
  virtual int descriptor() const { return -1; }
};

struct DeviceReport {
  std::optional<Error> failure;  // The rest is then as far as the examination came.
  std::string driver;
  bool is_emulated = false;
  int architecture = 0;
  int vector_units = 0;
  uint64_t fast_memory_bytes = 0;
  uint64_t mappable_bytes = 0;
  struct MatrixUnit {
    bool is_used = false;
    std::string state;  // A phrase: that it works, or why it does not.
    uint64_t page_bytes = 0;
    std::vector<std::pair<std::string, bool>> forms;  // Each that was tested, and whether it was right.
  } matrix_unit;
  std::string library;  // Staffa's own, which runs on the device.
  std::vector<std::string> tried;
  std::shared_ptr<const void> keeps_open;
};

class Device {
 public:
  virtual DeviceReport examine() const = 0;
  virtual std::unique_ptr<DeviceBuffer> allocate(size_t bytes) const = 0;
  virtual std::unique_ptr<DeviceBuffer> import(int descriptor, size_t bytes) const = 0;
  // For weights: `fill` writes it once, and it then stays on the device.
  virtual std::unique_ptr<DeviceBuffer> allocate_constant(
      int64_t bytes, const std::function<void(std::byte*)>& fill) const = 0;

 protected:
  ~Device() = default;
};

}  // namespace staffa
