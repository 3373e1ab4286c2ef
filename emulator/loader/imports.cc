#include "loader/imports.h"

#include "loader/dynamic_loading.h"
#include "loader/mapped_fds.h"
#include "loader/power.h"
#include "loader/threads.h"
#include "loader/trouble.h"
#include "support/include/string.h"

namespace fastrpc_emulator {
namespace {

constexpr int kFailed = -1;

struct ThreadAttributes {
  uint8_t name_and_placement[18];
  uint16_t priority;
  uint32_t bus_and_trace;
  uint32_t stack_bytes;
  uint32_t stack;
};

int thread_create(uint32_t* id, const ThreadAttributes* attributes, void (*entry)(void*), void* argument) {
  if (attributes->stack == 0 || attributes->stack % 8 != 0 || attributes->stack_bytes == 0 ||
      attributes->priority < 1 || attributes->priority > 255) {
    return kFailed;
  }
  *id = create_thread(entry, argument, attributes->stack_bytes, attributes->priority);
  return *id != 0 ? 0 : kFailed;
}

int thread_join(uint32_t id, int* status) {
  *status = 0;
  return join_thread(id) ? 0 : kFailed;
}

// A semaphore's first word is its count, and its second marks it as initialised.
constexpr uint32_t kLiveSemaphore = 0x53454D41;

uint32_t* count_of(uint32_t* semaphore) {
  if (semaphore[1] != kLiveSemaphore) {
    crash("a semaphore was used before qurt_sem_init_val or after its destruction");
  }
  return semaphore;
}

void sem_init(uint32_t* semaphore, uint16_t count) {
  semaphore[0] = count;
  semaphore[1] = kLiveSemaphore;
}

int sem_down(uint32_t* semaphore) {
  semaphore_down(count_of(semaphore));
  return 0;
}

int sem_add(uint32_t* semaphore, uint32_t amount) {
  semaphore_add(count_of(semaphore), amount);
  return 0;
}

void sem_destroy(uint32_t* semaphore) { count_of(semaphore)[1] = 0; }

int hvx_units() { return static_cast<int>(device.hvx_units << 8); }

int hvx_lock(int mode) {
  if (due_trouble != Trouble::kNone) make_trouble(false);
  return mode == 1 && lock_hvx() ? 0 : kFailed;
}

int hvx_unlock() {
  if (due_trouble != Trouble::kNone) make_trouble(true);
  return unlock_hvx() ? 0 : kFailed;
}

struct Allocation {
  uint8_t* mapping;
  uint32_t mapping_bytes;
};

struct ResourceAttributes {
  uint32_t vtcm_bytes;
  uint8_t* vtcm;
};

// VTCM has one holder at a time.  It is unmapped when it is given back.
ResourceAttributes vtcm_holder;

int resource_query_vtcm(uint32_t, uint32_t* total_bytes, void*, uint32_t*, void*) {
  *total_bytes = device.vtcm_bytes;
  return 0;
}

int resource_init(ResourceAttributes* attributes) {
  *attributes = {};
  return 0;
}

int resource_ask_for_vtcm(ResourceAttributes* attributes, uint32_t bytes, uint8_t) {
  attributes->vtcm_bytes = bytes;
  return 0;
}

uint32_t resource_acquire(ResourceAttributes* attributes, uint32_t) {
  if (vtcm_holder.vtcm != nullptr || attributes->vtcm_bytes == 0 ||
      attributes->vtcm_bytes > device.vtcm_bytes) {
    return 0;
  }
  attributes->vtcm = map_private(whole_pages(attributes->vtcm_bytes), kReadWrite);
  vtcm_holder = *attributes;
  return attributes->vtcm != nullptr ? 1 : 0;
}

void* resource_vtcm(const ResourceAttributes* attributes) { return attributes->vtcm; }

int resource_release(uint32_t id) {
  if (id != 1 || vtcm_holder.vtcm == nullptr) return kFailed;
  unmap(vtcm_holder.vtcm, whole_pages(vtcm_holder.vtcm_bytes));
  vtcm_holder = {};
  return 0;
}

}  // namespace

// A block is only 8-aligned, holds junk, and ends at a guard page.
void* allocate(uint32_t bytes) {
  if (bytes > 1U << 30) return nullptr;
  bytes = (bytes + 7) & ~7U;
  const uint32_t usable = whole_pages(bytes + sizeof(Allocation));
  uint8_t* mapping = map_private(usable + page_bytes, kReadWrite);
  if (mapping == nullptr) return nullptr;
  protect(mapping + usable, page_bytes, kNoAccess);
  uint8_t* block = mapping + usable - bytes;
  reinterpret_cast<Allocation*>(block)[-1] = {mapping, usable + page_bytes};
  return memset(block, 0xA5, bytes);
}

void release(void* block) {
  if (block == nullptr) return;
  const Allocation allocation = static_cast<Allocation*>(block)[-1];
  unmap(allocation.mapping, allocation.mapping_bytes);
}

uint32_t address_of_import(const char* name) {
  Exports exports{name, address_of_loading_function(name)};
  exports.offer("qurt_thread_create", thread_create);
  exports.offer("qurt_thread_exit", end_this_thread);
  exports.offer("qurt_thread_join", thread_join);
  exports.offer("qurt_thread_get_id", this_thread_id);
  exports.offer("qurt_thread_get_priority", thread_priority);
  exports.offer("qurt_thread_set_priority", set_thread_priority);
  exports.offer("qurt_sem_init_val", sem_init);
  exports.offer("qurt_sem_down", sem_down);
  exports.offer("qurt_sem_add", sem_add);
  exports.offer("qurt_sem_destroy", sem_destroy);
  exports.offer("qurt_hvx_get_units", hvx_units);
  exports.offer("qurt_hvx_lock", hvx_lock);
  exports.offer("qurt_hvx_unlock", hvx_unlock);
  exports.offer("qurt_mem_cache_clean", cache_clean);
  exports.offer("HAP_mmap_get", mmap_get);
  exports.offer("HAP_mmap_put", mmap_put);
  exports.offer("__wrap_malloc", allocate);
  exports.offer("__wrap_free", release);
  exports.offer("memcpy", memcpy);
  exports.offer("memset", memset);
  exports.offer("HAP_power_set", power_set);
  if (device.vtcm_bytes == 0) return exports.address;
  exports.offer("compute_resource_query_VTCM", resource_query_vtcm);
  exports.offer("compute_resource_attr_init", resource_init);
  exports.offer("compute_resource_attr_set_vtcm_param", resource_ask_for_vtcm);
  exports.offer("compute_resource_acquire", resource_acquire);
  exports.offer("compute_resource_attr_get_vtcm_ptr", resource_vtcm);
  exports.offer("compute_resource_release", resource_release);
  return exports.address;
}

}  // namespace fastrpc_emulator
