// Objects on the DSP's heap. There is no C++ library here, and no exception.
#pragma once

#include "skel/imports.h"

namespace staffa::dsp {

// A base for classes made with `new`, which then gives null when memory runs out.
struct OnHeap {
  static void* operator new(size_t bytes) noexcept { return __wrap_malloc(bytes); }
  static void operator delete(void* memory) { __wrap_free(memory); }
};

}  // namespace staffa::dsp
