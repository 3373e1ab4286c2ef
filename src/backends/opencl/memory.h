// The buffers of a schedule on the device. Tensors that are never alive together share one,
// and constants lie in the model's store.
#pragma once

#include "backends/opencl/image_views.h"

namespace staffa::opencl {

class Memory {
 public:
  // Zeroes the buffers, and uploads the constants that the store lacks.
  Memory(const std::shared_ptr<Device>& device, cl_command_queue queue, WeightStore& store,
         const Schedule& schedule);

  cl_mem buffer(TensorId id) const { return blocks_[block_of_[id]].buffer->memory.get(); }
  cl_mem object_for(const TensorArgument& argument);
  int64_t zeros_of(TensorId id) const { return blocks_[block_of_[id]].capacity; }
  int64_t bytes() const { return bytes_; }

 private:
  struct Buffer {
    std::shared_ptr<Device> device;  // The store may outlive every session.
    Owned<cl_mem> memory;
  };
  struct Block {
    Type type;
    bool fits_image;
    int64_t capacity;  // In elements, without the spare ones.
    int64_t last_use;
    const DeviceTensor* constant = nullptr;  // Only while it is loaded.
    std::shared_ptr<const Buffer> buffer;
    ImageViews views;
  };

  static Tensor contents_of(const Block& block);
  std::shared_ptr<const Buffer> make_buffer(cl_command_queue queue, const Block& block, int64_t size) const;
  void assign_blocks(const Schedule& schedule);
  size_t find_block(const Schedule& schedule, TensorId id, int64_t first_use);

  std::shared_ptr<Device> device_;
  int64_t spare_;
  std::vector<Block> blocks_;
  std::vector<size_t> block_of_;
  int64_t bytes_ = 0;
};

}  // namespace staffa::opencl
