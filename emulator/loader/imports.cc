#include "loader/imports.h"

#include "loader/dynamic_loading.h"
#include "loader/mapped_fds.h"
#include "loader/power.h"
#include "loader/resources.h"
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

constexpr uint32_t kLiveSemaphore = 0x53454D41;

Semaphore& live(Semaphore* semaphore) {
  if (semaphore->mark != kLiveSemaphore) {
    crash("a semaphore was used before qurt_sem_init_val or after its destruction");
  }
  return *semaphore;
}

void sem_init(Semaphore* semaphore, uint16_t count) { *semaphore = {.count = count, .mark = kLiveSemaphore}; }

int sem_down(Semaphore* semaphore) {
  semaphore_down(live(semaphore));
  return 0;
}

int sem_add(Semaphore* semaphore, uint32_t amount) {
  semaphore_add(live(semaphore), amount);
  return 0;
}

void sem_destroy(Semaphore* semaphore) { live(semaphore).mark = 0; }

int hvx_units() { return static_cast<int>(device.hvx_units << 8); }

int hardware_threads(uint32_t* count) {
  *count = device.hardware_threads;
  return 0;
}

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
  exports.offer<thread_create>("qurt_thread_create");
  exports.offer<end_this_thread>("qurt_thread_exit");
  exports.offer<thread_join>("qurt_thread_join");
  exports.offer<this_thread_id>("qurt_thread_get_id");
  exports.offer<thread_priority>("qurt_thread_get_priority");
  exports.offer<set_thread_priority>("qurt_thread_set_priority");
  exports.offer<sem_init>("qurt_sem_init_val");
  exports.offer<sem_down>("qurt_sem_down");
  exports.offer<sem_add>("qurt_sem_add");
  exports.offer<sem_destroy>("qurt_sem_destroy");
  exports.offer<hvx_units>("qurt_hvx_get_units");
  if (device.hardware_threads != 0) exports.offer<hardware_threads>("qurt_sysenv_get_max_hw_threads");
  exports.offer<hvx_lock>("qurt_hvx_lock");
  exports.offer<hvx_unlock>("qurt_hvx_unlock");
  exports.offer<cache_clean>("qurt_mem_cache_clean");
  exports.offer<mmap_get>("HAP_mmap_get");
  exports.offer<mmap_put>("HAP_mmap_put");
  exports.offer<allocate>("__wrap_malloc");
  exports.offer<release>("__wrap_free");
  exports.offer<memcpy>("memcpy");
  exports.offer<memset>("memset");
  exports.offer<power_set>("HAP_power_set");
  return exports.address != 0 ? exports.address : address_of_resource_function(name);
}

}  // namespace fastrpc_emulator
