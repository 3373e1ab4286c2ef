// All that the skel takes from the DSP's operating system. One missing import fails the load on a device,
// so this list stays short, and `tests/test_skel.py` holds the skel to it.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace staffa::dsp {

struct alignas(8) Semaphore {
  uint32_t opaque[4];
};

struct alignas(8) ThreadAttributes {
  char name[16];
  uint8_t partition;
  // Older systems read a mask of hardware threads here, and newer ones are known to work with 0.
  uint8_t affinity = __HEXAGON_ARCH__ < 68 ? 0xFF : 0;
  uint16_t priority;
  uint8_t address_space;
  uint8_t bus_priority = 255;
  uint16_t trace_id = 0xFFFE;
  uint32_t stack_bytes;
  void* stack;  // Its lowest address.
  uint8_t reserved[32];
};
static_assert(offsetof(ThreadAttributes, priority) == 18 && offsetof(ThreadAttributes, stack) == 28);

constexpr int kHvx128Bytes = 1;
constexpr int kCacheFlushAndInvalidate = 2;
constexpr int kCacheFlushAndInvalidateAll = 4;
constexpr int kDataCache = 1;
constexpr int kBindNow = 2;

struct alignas(8) PowerRequest {
  uint8_t type;
  alignas(8) uint8_t fields[112];  // From offset 8.
};
static_assert(sizeof(PowerRequest) == 120);

struct alignas(8) ResourceAttributes {
  uint8_t opaque[256];
};

extern "C" {
int qurt_thread_create(uint32_t* id, ThreadAttributes* attributes, void (*entry)(void*), void* argument);
void qurt_thread_exit(int status);
int qurt_thread_join(uint32_t id, int* status);
uint32_t qurt_thread_get_id();
int qurt_thread_get_priority(uint32_t id);

void qurt_sem_init_val(Semaphore* semaphore, uint16_t count);
int qurt_sem_down(Semaphore* semaphore);
int qurt_sem_add(Semaphore* semaphore, uint32_t count);
void qurt_sem_destroy(Semaphore* semaphore);

int qurt_hvx_get_units();
int qurt_hvx_lock(int mode);
int qurt_hvx_unlock();

int qurt_mem_cache_clean(uint32_t address, uint32_t bytes, int operation, int kind);
int HAP_mmap_get(int fd, void** address, uint64_t* physical);
int HAP_mmap_put(int fd);

int HAP_power_set(void* client, PowerRequest* request);

// The skel works without these.
[[gnu::weak]] int qurt_sysenv_get_max_hw_threads(uint32_t* count);
[[gnu::weak]] int qurt_thread_set_priority(uint32_t id, uint16_t priority);
// NOLINTNEXTLINE(readability-identifier-naming)
[[gnu::weak]] int compute_resource_query_VTCM(uint32_t application, uint32_t* total_bytes, void* total_pages,
                                              uint32_t* free_bytes, void* free_pages);
[[gnu::weak]] int compute_resource_attr_init(ResourceAttributes* attributes);
[[gnu::weak]] int compute_resource_attr_set_vtcm_param(ResourceAttributes* attributes, uint32_t bytes,
                                                       uint8_t single_page);
[[gnu::weak]] uint32_t compute_resource_acquire(ResourceAttributes* attributes, uint32_t timeout_us);
[[gnu::weak]] void* compute_resource_attr_get_vtcm_ptr(ResourceAttributes* attributes);
[[gnu::weak]] int compute_resource_release(uint32_t id);

// Only the matrix unit needs these.
[[gnu::weak]] int compute_resource_attr_set_vtcm_param_v2(ResourceAttributes* attributes, uint32_t bytes,
                                                          uint32_t least_page_bytes, uint32_t least_bytes);
[[gnu::weak]] int compute_resource_attr_set_hmx_param(ResourceAttributes* attributes, uint8_t is_wanted);
[[gnu::weak]] int compute_resource_attr_get_vtcm_ptr_v2(ResourceAttributes* attributes, void** address,
                                                        uint32_t* bytes);
[[gnu::weak]] int compute_resource_hmx_lock(uint32_t id);
[[gnu::weak]] int compute_resource_hmx_unlock(uint32_t id);

// Only user-defined operators need these. A name is looked for on the host's ADSP_LIBRARY_PATH.
[[gnu::weak]] void* dlopen(const char* name, int mode);
[[gnu::weak]] void* dlsym(void* library, const char* symbol);
[[gnu::weak]] int dlclose(void* library);
[[gnu::weak]] char* dlerror();

// The names under which the DSP's allocator is exported.
void* __wrap_malloc(size_t bytes);
void __wrap_free(void* memory);
}

}  // namespace staffa::dsp
