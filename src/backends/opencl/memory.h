// The buffers of a schedule on the device. Tensors that are never alive together share one.
#pragma once

#include "backends/opencl/device.h"
#include "backends/opencl/schedule.h"

namespace staffa::opencl {

class Memory {
 public:
  // Zeroes the buffers, and loads the constants.
  Memory(Device& device, cl_command_queue queue, const Schedule& schedule);

  cl_mem buffer(TensorId id) const { return blocks_[block_of_[id]].buffer.get(); }
  cl_mem image(TensorId id);
  int64_t zeros_of(TensorId id) const { return blocks_[block_of_[id]].capacity; }
  int64_t bytes() const { return bytes_; }

 private:
  struct Block {
    Type type;
    bool fits_image;
    int64_t capacity;  // In elements, without the spare ones.
    int64_t last_use;
    Owned<cl_mem> buffer{nullptr, nullptr};
    Owned<cl_mem> image{nullptr, nullptr};
  };

  void assign_blocks(const Schedule& schedule);
  size_t find_block(const Schedule& schedule, TensorId id, int64_t first_use);

  Device& device_;
  int64_t spare_;
  std::vector<Block> blocks_;
  std::vector<size_t> block_of_;
  int64_t bytes_ = 0;
};

}  // namespace staffa::opencl
