#include "probe.h"
#include "skel/imports.h"

namespace {

using namespace staffa::dsp;

union Argument {
  const uint32_t* number;
  uint64_t handle;
};

[[gnu::noinline]] void loop(uint32_t turns) {
  asm volatile("loop0(1f, %0)\n1: { nop }:endloop0" : : "r"(turns) : "lc0", "sa0");
}

int loop_in_thread(uint32_t turns) {
  constexpr uint32_t kStackBytes = 4096;
  ThreadAttributes attributes{
      .priority = 100, .stack_bytes = kStackBytes, .stack = __wrap_malloc(kStackBytes)};
  const auto entry = [](void* argument) {
    loop(*static_cast<uint32_t*>(argument));
    qurt_thread_exit(0);
  };
  uint32_t id = 0;
  int status = 0;
  return qurt_thread_create(&id, &attributes, entry, &turns) != 0 ? -1 : qurt_thread_join(id, &status);
}

[[gnu::noinline]] int use_stack(uint32_t kibibytes) {
  volatile char frame[1024];
  frame[0] = 0;
  // Keeps the whole array.
  asm volatile("" : : "r"(frame) : "memory");
  return kibibytes > 1 ? use_stack(kibibytes - 1) | frame[0] : 0;
}

int use_vectors(bool locked) {
  if (locked) qurt_hvx_lock(kHvx128Bytes);
  asm volatile("v0 = vxor(v0, v0)" : : : "v0", "memory");
  return locked ? qurt_hvx_unlock() : 0;
}

int increment(int fd, bool cleans) {
  void* address = nullptr;
  if (HAP_mmap_get(fd, &address, nullptr) != 0) return -1;
  const auto clean = [&] {
    if (cleans)
      qurt_mem_cache_clean(reinterpret_cast<uintptr_t>(address), 4, kCacheFlushAndInvalidate, kDataCache);
  };
  clean();
  ++*static_cast<uint32_t*>(address);
  clean();
  return HAP_mmap_put(fd);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int probe_invoke(uint64_t, uint32_t scalars, Argument* arguments) {
  switch (scalars >> 24) {
    case 0:
      arguments[2].handle = 1;
      return 0;
    case probe::kLoop:
      loop(*arguments[0].number);
      return 0;
    case probe::kLoopInThread:
      return loop_in_thread(*arguments[0].number);
    case probe::kUseStack:
      return use_stack(*arguments[0].number);
    case probe::kUseVectors:
      return use_vectors(*arguments[0].number == 1);
    case probe::kWriteToHeap:
      static_cast<volatile char*>(__wrap_malloc(64))[*arguments[0].number] = 0;
      return 0;
    case probe::kIncrement:
    case probe::kIncrementAndClean:
      return increment(static_cast<int>(*arguments[0].number), scalars >> 24 == probe::kIncrementAndClean);
    default:
      return 0;
  }
}
