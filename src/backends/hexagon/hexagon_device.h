// The DSP, outside any session.
#pragma once

#include "backends/device.h"

namespace staffa {

class HexagonDevice final : public Device {
 public:
  DeviceReport examine() const override;
  std::unique_ptr<DeviceBuffer> allocate(size_t bytes) const override;
  std::unique_ptr<DeviceBuffer> import(int descriptor, size_t bytes) const override;
  std::unique_ptr<DeviceBuffer> allocate_constant(int64_t bytes,
                                                  const std::function<void(std::byte*)>& fill) const override;
};

}  // namespace staffa
