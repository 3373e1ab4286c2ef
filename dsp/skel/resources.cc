#include "skel/resources.h"

namespace staffa::dsp {

bool Clocks::vote(const ClockVote& wanted) {
  enum Type : uint8_t { kHvx = 2, kClientClass = 3, kClocks = 7 };
  // Places in a request's fields.
  enum Field : uint8_t { kScaling = 0, kPolicy = 1, kSetCorners = 8, kTarget = 12, kLeast = 13, kMost = 14 };
  constexpr uint8_t kCompute = 4;
  constexpr uint8_t kPerformance = 0x10;
  if (wanted == last_) return is_held_;
  last_ = wanted;

  const auto corner = static_cast<uint8_t>(wanted.corner);
  PowerRequest client_class{kClientClass, {kCompute}};
  PowerRequest hvx{kHvx, {corner != 0}};
  PowerRequest clocks{kClocks};
  clocks.fields[kScaling] = corner == 0 || wanted.may_scale_down != 0;
  clocks.fields[kPolicy] = kPerformance;
  clocks.fields[kSetCorners] = 1;
  clocks.fields[kTarget] = clocks.fields[kMost] = corner;
  clocks.fields[kLeast] = wanted.may_scale_down != 0 ? 0 : corner;
  HAP_power_set(this, &client_class);
  HAP_power_set(this, &hvx);
  return is_held_ = HAP_power_set(this, &clocks) == 0 && corner != 0;
}

CallerPriority::CallerPriority(int32_t change) {
  // QuRT keeps 0 and 255 for itself.
  constexpr int64_t kMostUrgent = 1;
  constexpr int64_t kLeastUrgent = 254;
  if (change == 0 || qurt_thread_set_priority == nullptr) return;
  before_ = static_cast<uint16_t>(qurt_thread_get_priority(qurt_thread_get_id()));
  int64_t wanted = int64_t{before_} + change;
  if (wanted < kMostUrgent) wanted = kMostUrgent;
  if (wanted > kLeastUrgent) wanted = kLeastUrgent;
  qurt_thread_set_priority(qurt_thread_get_id(), static_cast<uint16_t>(wanted));
}

CallerPriority::~CallerPriority() {
  if (before_ != 0) qurt_thread_set_priority(qurt_thread_get_id(), before_);
}

VtcmLease::VtcmLease(uint32_t bytes, bool in_one_page) {
  if (bytes == 0 || compute_resource_attr_init == nullptr ||
      compute_resource_attr_set_vtcm_param == nullptr || compute_resource_acquire == nullptr ||
      compute_resource_attr_get_vtcm_ptr == nullptr || compute_resource_release == nullptr) {
    return;
  }
  ResourceAttributes attributes{};
  if (compute_resource_attr_init(&attributes) != 0 ||
      compute_resource_attr_set_vtcm_param(&attributes, bytes, in_one_page) != 0) {
    return;
  }
  id_ = compute_resource_acquire(&attributes, 0);
  if (id_ != 0) memory_ = static_cast<uint8_t*>(compute_resource_attr_get_vtcm_ptr(&attributes));
}

VtcmLease::~VtcmLease() {
  if (id_ != 0) compute_resource_release(id_);
}

uint64_t core_cycles() {
  uint64_t cycles = 0;
  asm volatile("%0 = upcycle" : "=r"(cycles));
  return cycles;
}

}  // namespace staffa::dsp
