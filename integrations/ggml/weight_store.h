// The packed forms of a model's weights, and the share of the DSP's address space that they and its caches
// may take.
#pragma once

#include <ggml-backend.h>

#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "staffa/staffa.hpp"

namespace staffa::ggml {

// Any thread may use it.
class WeightStore {
 public:
  // `room` is for weights and caches together, and `capacity` for the weights among them.
  WeightStore(size_t room, size_t capacity) : room_(room), capacity_(capacity) {}

  size_t capacity() const { return capacity_; }
  size_t free_bytes();
  size_t weight_bytes();
  size_t packed_count();

  // Whether the DSP takes nodes that read this tensor. ggml asks in the graph's order, so once one does not
  // fit, no new one is admitted: whole layers then stay on the CPU. Only a matrix that is multiplied takes
  // room.
  bool admit(const ggml_tensor& tensor, bool is_multiplied);
  // A model's weights are packed once. Any other matrix may have changed, and is packed anew.
  std::shared_ptr<const Weights> packed(const ggml_tensor& matrix);

  // Takes room for a cache, unless the weights that are loaded will need it.
  bool admit_cache(size_t bytes);
  void forget_cache(size_t bytes);

  void add(ggml_backend_buffer_t buffer);
  // These bytes are about to be written.
  void invalidate(const void* start, size_t bytes);
  void forget(ggml_backend_buffer_t buffer);

 private:
  struct Entry {
    ggml_backend_buffer_t buffer;
    size_t source_bytes;
    size_t reserved = 0;
    std::shared_ptr<const Weights> packed;
  };
  // The bytes, the type and the sizes.
  using Key = std::tuple<uintptr_t, ggml_type, int64_t, int64_t>;

  static Key key_of(const ggml_tensor& tensor);
  size_t weight_room() const { return std::min(capacity_, room_ - cache_bytes_); }

  std::mutex mutex_;
  size_t room_;
  size_t capacity_;
  size_t cache_bytes_ = 0;
  size_t reserved_ = 0;
  size_t packed_count_ = 0;
  bool is_full_ = false;
  std::map<Key, Entry> entries_;
  std::set<ggml_backend_buffer_t> buffers_;
};

}  // namespace staffa::ggml
