// Objects on the DSP's heap. There is no C++ library here, and no exception.
#pragma once

#include "skel/imports.h"

namespace staffa::dsp {

// A base for classes made with `new`, which then gives null when memory runs out.
struct OnHeap {
  static void* operator new(size_t bytes) noexcept { return __wrap_malloc(bytes); }
  static void operator delete(void* memory) { __wrap_free(memory); }
};

// Plain structs, which start as zeros.
template <typename T>
class HeapArray {
 public:
  HeapArray() = default;
  ~HeapArray() {
    if (items_ != nullptr) __wrap_free(static_cast<void*>(items_));
  }
  HeapArray(const HeapArray&) = delete;
  HeapArray& operator=(const HeapArray&) = delete;

  // Once only. False when memory runs out.
  bool allocate(uint32_t count) {
    if (count == 0) return true;
    if (count > INT32_MAX / sizeof(T)) return false;
    items_ = static_cast<T*>(__wrap_malloc(count * sizeof(T)));
    if (items_ != nullptr) __builtin_memset(static_cast<void*>(items_), 0, count * sizeof(T));
    return items_ != nullptr;
  }
  T* get() const { return items_; }

 private:
  T* items_ = nullptr;
};

}  // namespace staffa::dsp
