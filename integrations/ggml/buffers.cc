#include "buffers.h"

#include <linux/mman.h>  // glibc 2.28 lacks MADV_PAGEOUT.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "compatibility.h"
#include "log.h"
#include "weight_store.h"

namespace staffa::ggml {
namespace {

constexpr size_t kAlignment = 32;  // A GGUF file's.

const char* buffer_type_name(ggml_backend_buffer_type_t) { return "Staffa"; }

WeightStore& store_of(ggml_backend_buffer_t buffer) {
  return *static_cast<WeightStore*>(buffer->buft->context);
}

// A buffer's context.
struct Memory {
  static Memory& of(ggml_backend_buffer_t buffer) { return *static_cast<Memory*>(buffer->context); }

  void* data;
  bool is_borrowed = false;
  std::optional<Buffer> shared;
};

void* about_to_write(ggml_backend_buffer_t buffer, void* base, size_t offset, size_t bytes) {
  void* start = static_cast<char*>(base) + offset;
  if (buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS) store_of(buffer).invalidate(start, bytes);
  return start;
}

void free_memory(ggml_backend_buffer_t buffer) {
  const std::unique_ptr<Memory> memory(&Memory::of(buffer));
  store_of(buffer).forget(buffer);
  if (memory->shared) {
    store_of(buffer).forget_cache(buffer->size);
  } else if (!memory->is_borrowed) {
    std::free(memory->data);
  }
}

ggml_backend_buffer_t wrap(ggml_backend_buffer_type_t type, Memory memory, size_t size) {
  const ggml_backend_buffer_i functions{
      .free_buffer = free_memory,
      .get_base = [](ggml_backend_buffer_t buffer) { return Memory::of(buffer).data; },
      .memset_tensor =
          [](ggml_backend_buffer_t buffer, ggml_tensor* tensor, uint8_t value, size_t offset, size_t bytes) {
            std::memset(about_to_write(buffer, tensor->data, offset, bytes), value, bytes);
          },
      .set_tensor =
          [](ggml_backend_buffer_t buffer, ggml_tensor* tensor, const void* source, size_t offset,
             size_t bytes) {
            std::memcpy(about_to_write(buffer, tensor->data, offset, bytes), source, bytes);
          },
      .get_tensor =
          [](ggml_backend_buffer_t, const ggml_tensor* tensor, void* target, size_t offset, size_t bytes) {
            std::memcpy(target, static_cast<const char*>(tensor->data) + offset, bytes);
          },
      .clear =
          [](ggml_backend_buffer_t buffer, uint8_t value) {
            std::memset(about_to_write(buffer, Memory::of(buffer).data, 0, buffer->size), value,
                        buffer->size);
          }};
  ggml_backend_buffer_t buffer =
      ggml_backend_buffer_init(type, functions, new Memory(std::move(memory)), size);
  store_of(buffer).add(buffer);
  return buffer;
}

ggml_backend_buffer_t allocate_buffer(ggml_backend_buffer_type_t type, size_t bytes) {
  void* data = nullptr;
  return posix_memalign(&data, type->iface.get_alignment(type), bytes) == 0 ? wrap(type, {data}, bytes)
                                                                            : nullptr;
}

ggml_backend_buffer_t allocate_cache(ggml_backend_buffer_type_t type, size_t bytes) {
  WeightStore& store = *static_cast<WeightStore*>(type->context);
  std::string reason = "it does not fit beside the weights";
  if (store.admit_cache(bytes)) {
    try {
      Buffer shared = Buffer::allocate(bytes);
      return wrap(type, {.data = shared.bytes().data(), .shared = std::move(shared)}, bytes);
    } catch (const Exception& error) {
      store.forget_cache(bytes);
      reason = error.what();
    }
  }
  log(GGML_LOG_LEVEL_WARN, "the DSP cannot have the KV cache of " + std::to_string(bytes >> 20) +
                               " MiB, as " + reason +
                               ". Attention stays on the CPU; a smaller context in -c is faster");
  return allocate_buffer(type, bytes);
}

// Nothing but its name tells a cache from other tensors when it is allocated.
bool is_half_cache(const ggml_tensor* tensor) {
  return tensor->type == GGML_TYPE_F16 && std::string_view(tensor->name).starts_with("cache_");
}

// ggml places the tensors, for a type that has no such function.
ggml_backend_buffer_t allocate_tensors(ggml_backend_buffer_type_t type, ggml_tensor** tensors, int count) {
  ggml_backend_buffer_type plain = *type;
  plain.iface.alloc_buffer_n = nullptr;
  if (std::any_of(tensors, tensors + count, is_half_cache)) {
    plain.iface.alloc_buffer = allocate_cache;
    plain.iface.get_alignment = [](ggml_backend_buffer_type_t) { return size_t{STAFFA_BUFFER_ALIGNMENT}; };
  }
  ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer_n(&plain, tensors, count);
  if (buffer != nullptr) buffer->buft = type;
  return buffer;
}

}  // namespace

ggml_backend_buffer_type make_buffer_type(ggml_backend_dev_t device, WeightStore& store) {
  return {.iface = {.get_name = buffer_type_name,
                    .alloc_buffer = allocate_buffer,
                    .alloc_buffer_n = allocate_tensors,
                    .get_alignment = [](ggml_backend_buffer_type_t) { return kAlignment; },
                    .is_host = [](ggml_backend_buffer_type_t) { return true; }},
          .device = device,
          .context = &store};
}

ggml_backend_buffer_t borrow_buffer(ggml_backend_buffer_type_t type, void* data, size_t bytes) {
  return wrap(type, {.data = data, .is_borrowed = true}, bytes);
}

bool is_own(ggml_backend_buffer_t buffer) {
  return buffer != nullptr && buffer->buft->iface.get_name == buffer_type_name;
}

bool is_shared_with_dsp(ggml_backend_buffer_t buffer) {
  return buffer->iface.free_buffer == free_memory && Memory::of(buffer).shared;
}

void let_pages_go(const ggml_tensor& tensor) {
  if (tensor.buffer->iface.free_buffer != free_memory || !Memory::of(tensor.buffer).is_borrowed) return;
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* start = tensor.data;
  size_t bytes = ggml_nbytes(&tensor);
  // Unlike MADV_DONTNEED, this loses nothing if the memory is no file after all. It is only advice.
  if (std::align(page, page, start, bytes) != nullptr) madvise(start, bytes / page * page, MADV_PAGEOUT);
}

}  // namespace staffa::ggml
