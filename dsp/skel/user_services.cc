// The eleven functions that a user's library may call.
#include "skel/user_operation.h"

namespace staffa::dsp {

struct Services {
  static constexpr int kFailed = -1;

  static UserOperation& operation_of(void* cookie) { return *static_cast<UserOperation*>(cookie); }

  static int set_output_size(void* cookie, uint32_t output, uint32_t bytes) {
    const UserOperation& operation = operation_of(cookie);
    if (output >= operation.header().output_count) return kFailed;
    const UserTensor& record = operation.description_.record(operation.header().input_count + output);
    const uint32_t dense = product_of(record.form.dimensions, record.form.rank, record.form.element_bytes);
    if (bytes > vectors_for(dense) * kVectorBytes && bytes > record.tile_bytes) return kFailed;
    operation.written_.get()[output].has_bytes = true;
    operation.written_.get()[output].bytes = bytes;
    return 0;
  }

  static int get_paddings(void* cookie, uint32_t input, uint32_t* top, uint32_t* bottom, uint32_t* left,
                          uint32_t* right, uint32_t* front, uint32_t* back) {
    const UserOperation& operation = operation_of(cookie);
    if (input >= operation.header().input_count || operation.description_.record(input).tile_bytes == 0)
      return kFailed;
    const Tiling tiling = Tiling::of(operation.description_.record(input).form.dimensions);
    *top = tiling.height.before;
    *bottom = tiling.height.after;
    *left = tiling.width.before;
    *right = tiling.width.after;
    *front = tiling.depth.before;
    *back = tiling.depth.after;
    return 0;
  }

  static int set_tiling(void* cookie, uint32_t output, uint32_t batch, uint32_t height, uint32_t top,
                        uint32_t bottom, uint32_t width, uint32_t left, uint32_t right, uint32_t depth,
                        uint32_t front, uint32_t back, SnpeUdo_DataType_t type) {
    const UserOperation& operation = operation_of(cookie);
    const Tiling tiling = {batch, {height, top, bottom}, {width, left, right}, {depth, front, back}};
    if (output >= operation.header().output_count ||
        (tiling.height.padded() | tiling.width.padded() | tiling.depth.padded()) > UINT32_MAX)
      return kFailed;
    const uint32_t index = operation.header().input_count + output;
    const uint32_t room = operation.description_.record(index).tile_bytes;
    const uint32_t padded[] = {batch, height + top + bottom, width + left + right, depth + front + back};
    constexpr uint32_t kByteTypes = SNPE_UDO_DATATYPE_FIXED_4 | SNPE_UDO_DATATYPE_FIXED_8 |
                                    SNPE_UDO_DATATYPE_UINT_8 | SNPE_UDO_DATATYPE_INT_8;
    if (room == 0 || product_of(padded, 4) > room || padded[2] % 4 != 0 || padded[3] % Tiling::kDepth != 0 ||
        (type & kByteTypes) == 0)
      return kFailed;
    operation.written_.get()[output] = {.has_tiling = true, .tiling = tiling};
    const uint32_t sizes[] = {batch, height, width, depth};
    __builtin_memcpy(operation.description_.tensors()[index].currDimensions, sizes, sizeof(sizes));
    return 0;
  }

  // One function frees every kind of block, so each has the heap's own pointer in the word before it.
  static void* allocate_aligned(size_t alignment, size_t bytes) {
    if (alignment < 8) alignment = 8;
    if ((alignment & (alignment - 1)) != 0 || uint64_t{bytes} + alignment > kMaxRegionBytes) return nullptr;
    void* block = __wrap_malloc(bytes + alignment);
    if (block == nullptr) return nullptr;
    auto* start =
        reinterpret_cast<void**>((reinterpret_cast<uintptr_t>(block) + alignment) & ~(alignment - 1));
    start[-1] = block;
    return static_cast<void*>(start);
  }

  static void* allocate(size_t bytes) { return allocate_aligned(8, bytes); }

  static void* allocate_zeroed(size_t count, size_t bytes) {
    void* block = uint64_t{count} * bytes <= kMaxRegionBytes ? allocate(count * bytes) : nullptr;
    return block != nullptr ? __builtin_memset(block, 0, count * bytes) : nullptr;
  }

  static void release(void* memory) {
    if (memory != nullptr) __wrap_free(static_cast<void**>(memory)[-1]);
  }

  static uint32_t vtcm_size(void* cookie) { return operation_of(cookie).has_vtcm_ ? kUserVtcmBytes : 0; }
  static void* vtcm(void* cookie) { return operation_of(cookie).vtcm_; }
  static uint32_t vtcm_is_real(void* cookie) { return operation_of(cookie).has_vtcm_ ? 1 : 0; }

  static void run_workers(void* cookie, uint32_t threads, workerThread_t work, void* user) {
    UserOperation& operation = operation_of(cookie);
    // A worker that asks for workers would wait for itself.
    if (operation.workers_are_busy_) return work(cookie, user);
    const struct Job {
      void* cookie;
      uint32_t threads;
      workerThread_t work;
      void* user;
    } job = {cookie, threads, work, user};
    operation.workers_are_busy_ = true;
    const Status status = operation.pool_.run(
        [](const void* argument, uint32_t index, uint32_t) {
          const Job& own = *static_cast<const Job*>(argument);
          if (index < own.threads) own.work(own.cookie, own.user);
        },
        &job);
    operation.workers_are_busy_ = false;
    if (status != Status::kOk) operation.worker_status_ = status;
  }
};

SnpeUdo_HexNNv2GlobalInfra_t UserOperation::services() {
  return {Services::set_output_size,  Services::get_paddings, Services::set_tiling,
          Services::allocate_aligned, Services::allocate,     Services::allocate_zeroed,
          Services::release,          Services::vtcm_size,    Services::vtcm,
          Services::vtcm_is_real,     Services::run_workers};
}

}  // namespace staffa::dsp
