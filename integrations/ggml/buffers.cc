#include "buffers.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "weight_store.h"

namespace staffa::ggml {
namespace {

constexpr size_t kAlignment = 32;  // A GGUF file's.

const char* buffer_type_name(ggml_backend_buffer_type_t) { return "Staffa"; }

WeightStore& store_of(ggml_backend_buffer_t buffer) {
  return *static_cast<WeightStore*>(buffer->buft->context);
}

void* about_to_write(ggml_backend_buffer_t buffer, void* base, size_t offset, size_t bytes) {
  void* start = static_cast<char*>(base) + offset;
  if (buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS) store_of(buffer).invalidate(start, bytes);
  return start;
}

void free_borrowed(ggml_backend_buffer_t buffer) { store_of(buffer).forget(buffer); }

void free_owned(ggml_backend_buffer_t buffer) {
  free_borrowed(buffer);
  std::free(buffer->context);
}

ggml_backend_buffer_t wrap(ggml_backend_buffer_type_t type, void* data, size_t size,
                           void (*release)(ggml_backend_buffer_t)) {
  const ggml_backend_buffer_i functions{
      .free_buffer = release,
      .get_base = [](ggml_backend_buffer_t buffer) { return buffer->context; },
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
            std::memset(about_to_write(buffer, buffer->context, 0, buffer->size), value, buffer->size);
          }};
  return ggml_backend_buffer_init(type, functions, data, size);
}

ggml_backend_buffer_t allocate_buffer(ggml_backend_buffer_type_t type, size_t bytes) {
  void* data = nullptr;
  return posix_memalign(&data, kAlignment, bytes) == 0 ? wrap(type, data, bytes, free_owned) : nullptr;
}

}  // namespace

ggml_backend_buffer_type make_buffer_type(ggml_backend_dev_t device, WeightStore& store) {
  return {.iface = {.get_name = buffer_type_name,
                    .alloc_buffer = allocate_buffer,
                    .get_alignment = [](ggml_backend_buffer_type_t) { return kAlignment; },
                    .is_host = [](ggml_backend_buffer_type_t) { return true; }},
          .device = device,
          .context = &store};
}

ggml_backend_buffer_t borrow_buffer(ggml_backend_buffer_type_t type, void* data, size_t bytes) {
  return wrap(type, data, bytes, free_borrowed);
}

bool is_own(ggml_backend_buffer_t buffer) {
  return buffer != nullptr && buffer->buft->iface.get_name == buffer_type_name;
}

void let_pages_go(const ggml_tensor& tensor) {
  if (tensor.buffer->iface.free_buffer != free_borrowed) return;
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* start = tensor.data;
  size_t bytes = ggml_nbytes(&tensor);
  // Unlike MADV_DONTNEED, this loses nothing if the memory is no file after all. It is only advice.
  if (std::align(page, page, start, bytes) != nullptr) madvise(start, bytes / page * page, MADV_PAGEOUT);
}

}  // namespace staffa::ggml
