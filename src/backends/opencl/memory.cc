#include "backends/opencl/memory.h"

#include <algorithm>

#include "base/convert.h"

namespace staffa::opencl {
namespace {

constexpr int64_t kForever = INT64_MAX;

struct Lifetime {
  TensorId tensor;
  int64_t first = kForever;
  int64_t last = -1;
};

// In launches, ordered by their start. Uploads are there before the first launch.
std::vector<Lifetime> lifetimes_of(const Schedule& schedule) {
  std::vector<Lifetime> lives;
  lives.reserve(schedule.tensors.size());
  for (TensorId id = 0; id < std::ssize(schedule.tensors); ++id) {
    // Those that share their memory with nothing are alive from before the first until after the last.
    lives.push_back(schedule.tensors[id].contents || id == schedule.findings ? Lifetime{id, -1, kForever}
                                                                             : Lifetime{id});
  }
  const auto use = [&](TensorId id, int64_t time) {
    lives[id] = {id, std::min(lives[id].first, time), std::max(lives[id].last, time)};
  };
  for (const Transfer& upload : schedule.uploads) use(upload.tensor, -1);
  for (int64_t i = 0; i < std::ssize(schedule.launches); ++i) {
    for (const Argument& argument : schedule.launches[i].arguments) {
      if (const auto* tensor = std::get_if<TensorArgument>(&argument)) use(tensor->tensor, i);
    }
  }
  for (const Transfer& download : schedule.downloads) use(download.tensor, kForever);
  std::ranges::stable_sort(lives, {}, &Lifetime::first);
  return lives;
}

}  // namespace

// Of the free blocks, the one nearest in size. It grows if it must.
size_t Memory::find_block(const Schedule& schedule, TensorId id, int64_t first_use) {
  const Block wanted{schedule.tensors[id].type, schedule.fits_image(id), schedule.capacity(id)};
  const auto misfit = [&](size_t i) { return std::abs(blocks_[i].capacity - wanted.capacity); };
  size_t best = blocks_.size();
  for (size_t i = 0; i < blocks_.size(); ++i) {
    const Block& block = blocks_[i];
    if (block.last_use >= first_use || block.type != wanted.type || block.fits_image != wanted.fits_image)
      continue;
    if (best == blocks_.size() || misfit(i) < misfit(best)) best = i;
  }
  if (best == blocks_.size()) blocks_.push_back({wanted.type, wanted.fits_image});
  blocks_[best].capacity = std::max(blocks_[best].capacity, wanted.capacity);
  return best;
}

void Memory::assign_blocks(const Schedule& schedule) {
  block_of_.resize(schedule.tensors.size());
  for (const Lifetime& life : lifetimes_of(schedule)) {
    block_of_[life.tensor] = find_block(schedule, life.tensor, life.first);
    Block& block = blocks_[block_of_[life.tensor]];
    block.last_use = life.last;
    if (schedule.tensors[life.tensor].contents) block.constant = &schedule.tensors[life.tensor];
  }
}

Tensor Memory::contents_of(const Block& block) {
  Tensor contents = block.constant->contents();
  return contents.type() == block.type ? contents : convert(contents, block.type);
}

std::shared_ptr<const Memory::Buffer> Memory::make_buffer(cl_command_queue queue, const Block& block,
                                                          int64_t size) const {
  if (block.constant != nullptr && block.constant->sides[0] > 0) {
    return std::make_shared<const Buffer>(
        Buffer{device_, make_image(*device_, contents_of(block), block.constant->sides)});
  }
  const Library& cl = device_->cl();
  cl_int code = CL_SUCCESS;
  Owned<cl_mem> memory(cl.clCreateBuffer(device_->context(), CL_MEM_READ_WRITE, size, nullptr, &code),
                       cl.clReleaseMemObject);
  const cl_uint4 zeros{};
  if (code == CL_SUCCESS)
    code = cl.clEnqueueFillBuffer(queue, memory.get(), &zeros, sizeof(zeros), 0, size, 0, nullptr, nullptr);
  device_->check(code, concat("allocate ", size, " bytes, after ", bytes_));
  if (block.constant != nullptr) {
    const Tensor contents = contents_of(block);
    device_->check(cl.clEnqueueWriteBuffer(queue, memory.get(), CL_TRUE, 0, contents.bytes().size(),
                                           contents.bytes().data(), 0, nullptr, nullptr),
                   "take the weights");
    // Other sessions read it through queues of their own.
    device_->check(cl.clFinish(queue), "take the weights");
  }
  return std::make_shared<const Buffer>(Buffer{device_, std::move(memory)});
}

Memory::Memory(const std::shared_ptr<Device>& device, cl_command_queue queue, WeightStore& store,
               const Schedule& schedule)
    : device_(device), spare_(schedule.spare) {
  assign_blocks(schedule);
  for (Block& block : blocks_) {
    const bool is_image = block.constant != nullptr && block.constant->sides[0] > 0;
    const int64_t size = (is_image ? block.constant->count : block.capacity + spare_) * size_of(block.type);
    const auto make = [&] { return make_buffer(queue, block, size); };
    if (block.constant == nullptr) {
      block.buffer = make();
    } else {
      WeightStore::Key key = block.constant->key;
      key.insert(key.end(), {reinterpret_cast<intptr_t>(device.get()), static_cast<int64_t>(block.type), size,
                             is_image ? 1 : 0});
      block.buffer = store.find_or_pack<Buffer>(key, size, make);
    }
    bytes_ += size;
  }
  device->check(device->cl().clFinish(queue), "prepare its memory");
}

cl_mem Memory::object_for(const TensorArgument& argument) {
  Block& block = blocks_[block_of_[argument.tensor]];
  return block.views.find(*device_, block.buffer->memory.get(), block.type, block.capacity + spare_,
                          argument);
}

}  // namespace staffa::opencl
