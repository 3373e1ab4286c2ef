#include "loader/resources.h"

#include "loader/imports.h"
#include "loader/power.h"
#include "loader/trouble.h"

namespace fastrpc_emulator {
namespace {

constexpr int kDenied = -1;
constexpr uint32_t kUsualPageBytes = 256 * 1024;

struct ResourceAttributes {
  uint32_t bytes;
  uint32_t least_bytes;  // 0 if no less will do.
  uint32_t least_page_bytes;
  bool wants_unit;
  uint8_t* granted;
  uint32_t granted_bytes;
};

// VTCM and the unit each have one holder at a time. VTCM cannot be touched unless it is held.
uint8_t* vtcm = nullptr;
uint32_t last_id = 0;
uint32_t vtcm_holder = 0;
uint32_t unit_holder = 0;
uint32_t locker = 0;
uint32_t unit_requests = 0;

uint32_t page_that_holds(uint32_t bytes) {
  return bytes <= kUsualPageBytes ? kUsualPageBytes : 2U << (31 - __builtin_clz(bytes - 1));
}

int query_vtcm(uint32_t, uint32_t* total_bytes, void*, uint32_t*, void*) {
  *total_bytes = device.vtcm_bytes;
  return 0;
}

int init_attributes(ResourceAttributes* attributes) {
  *attributes = {};
  return 0;
}

int ask_for_pages(ResourceAttributes* attributes, uint32_t bytes, uint32_t least_page_bytes,
                  uint32_t least_bytes) {
  attributes->bytes = bytes;
  attributes->least_page_bytes = least_page_bytes;
  attributes->least_bytes = least_bytes;
  return 0;
}

int ask_for_vtcm(ResourceAttributes* attributes, uint32_t bytes, uint8_t in_one_page) {
  return ask_for_pages(attributes, bytes, in_one_page != 0 ? bytes : 0, 0);
}

int ask_for_unit(ResourceAttributes* attributes, uint8_t wanted) {
  attributes->wants_unit = wanted != 0;
  return 0;
}

bool grant_vtcm(ResourceAttributes& wish) {
  const Uncounted uncounted;
  const uint32_t bytes = wish.bytes < device.vtcm_bytes ? wish.bytes : device.vtcm_bytes;
  const uint32_t fixed_page = device.vtcm_page_bytes;
  if (vtcm_holder != 0 || (bytes < wish.bytes && (wish.least_bytes == 0 || bytes < wish.least_bytes)) ||
      wish.least_page_bytes > (fixed_page != 0 ? fixed_page : page_that_holds(device.vtcm_bytes))) {
    return false;
  }
  matrix_queue().lease = {
      .address = reinterpret_cast<uintptr_t>(vtcm),
      .bytes = bytes,
      .page_bytes = fixed_page != 0 ? fixed_page : page_that_holds(wish.least_page_bytes)};
  ask_host(kWantsJunk);
  protect(vtcm, whole_pages(bytes), kReadWrite);
  wish.granted = vtcm;
  wish.granted_bytes = bytes;
  return true;
}

uint32_t acquire(ResourceAttributes* wish, uint32_t) {
  if (wish->wants_unit) {
    ++unit_requests;
    if (unit_holder != 0 || pose == Pose::kAbsent || pose == Pose::kBusy) return 0;
  }
  if (wish->bytes != 0 ? !grant_vtcm(*wish) : !wish->wants_unit) return 0;
  ++last_id;
  if (wish->bytes != 0) vtcm_holder = last_id;
  if (wish->wants_unit) unit_holder = last_id;
  return last_id;
}

void* granted_address(const ResourceAttributes* attributes) { return attributes->granted; }

int granted_range(const ResourceAttributes* attributes, void** address, uint32_t* bytes) {
  *address = attributes->granted;
  *bytes = attributes->granted_bytes;
  return attributes->granted != nullptr ? 0 : kDenied;
}

int give_back(uint32_t id) {
  if (id == 0 || (id != vtcm_holder && id != unit_holder)) return kDenied;
  if (id == unit_holder) {
    if (locker != 0) crash("HMX: the resource was released while the unit was locked");
    unit_holder = 0;
  }
  if (id == vtcm_holder) {
    protect(vtcm, whole_pages(matrix_queue().lease.bytes), kNoAccess);
    matrix_queue().lease.bytes = 0;
    vtcm_holder = 0;
  }
  return 0;
}

int lock_unit(uint32_t id) {
  uint32_t nobody = 0;
  if (id == 0 || id != unit_holder || pose == Pose::kNoLock ||
      !__atomic_compare_exchange_n(&locker, &nobody, this_thread_id(), false, __ATOMIC_SEQ_CST,
                                   __ATOMIC_SEQ_CST)) {
    return kDenied;
  }
  ++matrix_queue().locks;
  return 0;
}

int unlock_unit(uint32_t id) {
  if (id == 0 || id != unit_holder || locker == 0) return kDenied;
  if (locker != this_thread_id()) crash("HMX: a thread other than the one that holds the lock unlocked it");
  __atomic_store_n(&locker, 0, __ATOMIC_SEQ_CST);
  return 0;
}

}  // namespace

bool map_vtcm(int fd) {
  const uint32_t alignment = page_that_holds(device.vtcm_bytes);
  const uint32_t bytes = queue_offset(device.vtcm_bytes) + kQueueBytes;
  uint8_t* space = map_private(alignment + bytes, kNoAccess);
  if (space == nullptr) return false;
  vtcm = map_shared_at(space + (-reinterpret_cast<uintptr_t>(space) & (alignment - 1)), fd, bytes);
  if (vtcm == nullptr) return false;
  protect(vtcm, queue_offset(device.vtcm_bytes), kNoAccess);
  return true;
}

uint32_t vtcm_address() { return reinterpret_cast<uintptr_t>(vtcm); }

MatrixQueue& matrix_queue() {
  return *reinterpret_cast<MatrixQueue*>(vtcm + queue_offset(device.vtcm_bytes));
}

uint32_t matrix_unit_locker() { return __atomic_load_n(&locker, __ATOMIC_SEQ_CST); }

MatrixState take_matrix_state() {
  return {.acquisitions = __atomic_exchange_n(&unit_requests, 0, __ATOMIC_SEQ_CST),
          .is_powered = is_matrix_unit_powered(),
          .holds_unit = unit_holder != 0,
          .is_locked = locker != 0,
          .holds_vtcm = vtcm_holder != 0};
}

uint32_t address_of_resource_function(const char* name) {
  if (device.vtcm_bytes == 0) return 0;
  Exports exports{name};
  exports.offer<query_vtcm>("compute_resource_query_VTCM");
  exports.offer<init_attributes>("compute_resource_attr_init");
  exports.offer<ask_for_vtcm>("compute_resource_attr_set_vtcm_param");
  exports.offer<ask_for_pages>("compute_resource_attr_set_vtcm_param_v2");
  exports.offer<acquire>("compute_resource_acquire");
  exports.offer<granted_address>("compute_resource_attr_get_vtcm_ptr");
  exports.offer<granted_range>("compute_resource_attr_get_vtcm_ptr_v2");
  exports.offer<give_back>("compute_resource_release");
  if (device.architecture < kFirstWithMatrixUnit) return exports.address;
  exports.offer<ask_for_unit>("compute_resource_attr_set_hmx_param");
  exports.offer<lock_unit>("compute_resource_hmx_lock");
  exports.offer<unlock_unit>("compute_resource_hmx_unlock");
  return exports.address;
}

}  // namespace fastrpc_emulator
