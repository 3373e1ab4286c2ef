#include "weight_store.h"

#include "buffers.h"
#include "log.h"
#include "matrices.h"

namespace staffa::ggml {
namespace {

// Training writes parameters in place.
bool is_fixed_weight(const ggml_tensor& tensor) {
  return tensor.data != nullptr && is_own(tensor.buffer) && tensor.view_src == nullptr &&
         ggml_backend_buffer_get_usage(tensor.buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS &&
         (tensor.flags & GGML_TENSOR_FLAG_PARAM) == 0;
}

}  // namespace

WeightStore::Key WeightStore::key_of(const ggml_tensor& tensor) {
  return {reinterpret_cast<uintptr_t>(tensor.data), tensor.type, tensor.ne[0], tensor.ne[1]};
}

size_t WeightStore::free_bytes() {
  const std::scoped_lock lock(mutex_);
  return weight_room() - reserved_;
}

size_t WeightStore::weight_bytes() {
  const std::scoped_lock lock(mutex_);
  return reserved_;
}

size_t WeightStore::packed_count() {
  const std::scoped_lock lock(mutex_);
  return packed_count_;
}

bool WeightStore::admit(const ggml_tensor& tensor, bool is_multiplied) {
  if (!is_fixed_weight(tensor)) return true;
  const size_t bytes = is_multiplied ? packed_bytes(tensor) : 0;
  const std::scoped_lock lock(mutex_);
  const auto known = entries_.find(key_of(tensor));
  if (known != entries_.end() && known->second.reserved >= bytes) return true;
  if (!is_full_ && bytes > weight_room() - reserved_) {
    is_full_ = true;
    log(GGML_LOG_LEVEL_WARN,
        "the DSP has room for " + std::to_string(weight_room() >> 20) + " MiB of weights, so '" +
            tensor.name + "' and the layers after it stay on the CPU; fewer layers in -ngl are faster");
  }
  if (is_full_) return false;
  entries_.try_emplace(key_of(tensor), Entry{tensor.buffer, ggml_nbytes(&tensor)}).first->second.reserved =
      bytes;
  reserved_ += bytes;
  return true;
}

std::shared_ptr<const Weights> WeightStore::packed(const ggml_tensor& matrix) {
  const auto pack = [&] {
    try {
      ++packed_count_;
      return std::make_shared<const Weights>(source_of(matrix).value_or(defaults<staffa_weights_source>()));
    } catch (const Exception& error) {
      throw Exception(error.status(), "tensor '" + std::string(matrix.name) + "': " + error.what());
    }
  };
  const std::scoped_lock lock(mutex_);
  if (!is_fixed_weight(matrix)) return pack();
  Entry& entry =
      entries_.try_emplace(key_of(matrix), Entry{matrix.buffer, ggml_nbytes(&matrix)}).first->second;
  if (entry.packed == nullptr) {
    entry.packed = pack();
    let_pages_go(matrix);
  }
  return entry.packed;
}

bool WeightStore::admit_cache(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  size_t loaded = 0;
  for (ggml_backend_buffer_t buffer : buffers_) {
    if (ggml_backend_buffer_get_usage(buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS)
      loaded += ggml_backend_buffer_get_size(buffer);
  }
  // Packed weights may be this much larger than their file.
  const size_t wanted = std::max(reserved_, std::min(loaded + loaded / 8, capacity_));
  if (wanted + cache_bytes_ + bytes > room_) return false;
  cache_bytes_ += bytes;
  return true;
}

void WeightStore::forget_cache(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  cache_bytes_ -= bytes;
}

void WeightStore::add(ggml_backend_buffer_t buffer) {
  const std::scoped_lock lock(mutex_);
  buffers_.insert(buffer);
}

void WeightStore::invalidate(const void* start, size_t bytes) {
  const auto first = reinterpret_cast<uintptr_t>(start);
  const std::scoped_lock lock(mutex_);
  for (auto& [key, entry] : entries_) {
    const uintptr_t address = std::get<0>(key);
    if (address < first + bytes && first < address + entry.source_bytes) entry.packed = nullptr;
  }
}

void WeightStore::forget(ggml_backend_buffer_t buffer) {
  const std::scoped_lock lock(mutex_);
  buffers_.erase(buffer);
  const size_t erased = std::erase_if(entries_, [&](const auto& entry) {
    if (entry.second.buffer == buffer) reserved_ -= entry.second.reserved;
    return entry.second.buffer == buffer;
  });
  if (erased > 0) is_full_ = false;
}

}  // namespace staffa::ggml
