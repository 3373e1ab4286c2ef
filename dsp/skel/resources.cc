#include "skel/resources.h"

namespace staffa::dsp {
namespace {

enum PowerType : uint8_t { kHvx = 2, kClientClass = 3, kClocks = 7, kClocksAndBus = 12 };
// Places in the fields of those last two.
enum PowerField : uint8_t { kLatency = 4, kCore = 8, kBus = 28 };
constexpr uint8_t kPerformancePolicy = 0x10;

void put_corners(uint8_t* fields, const ClockVote& vote) {
  fields[0] = 1;
  fields[4] = static_cast<uint8_t>(vote.target);
  fields[5] = static_cast<uint8_t>(vote.least);
  fields[6] = static_cast<uint8_t>(vote.most);
}

PowerRequest clock_request(PowerType type, const ClockVote& vote) {
  const uint8_t scales = vote.target == Corner::kOpen || vote.least != vote.most;
  PowerRequest request = type == kClocks ? PowerRequest{type, {scales, kPerformancePolicy, 1}}
                                         : PowerRequest{type, {1, scales, kPerformancePolicy, 1}};
  const uint32_t microseconds = vote.wakes_quickly != 0 ? 100 : UINT16_MAX;
  __builtin_memcpy(request.fields + kLatency, &microseconds, sizeof(microseconds));
  put_corners(request.fields + kCore, vote);
  if (type == kClocksAndBus) put_corners(request.fields + kBus, vote);
  return request;
}

}  // namespace

bool Clocks::vote(const ClockVote& wanted) {
  constexpr uint8_t kCompute = 4;
  if (wanted == last_) return is_held_;
  const auto send = [this](PowerRequest request) { return HAP_power_set(this, &request) == 0; };
  if (last_.target == Corner::kHighest) send(clock_request(kClocksAndBus, {}));
  last_ = wanted;

  const bool votes = wanted.target != Corner::kOpen;
  send({kClientClass, {kCompute}});
  send({kHvx, {votes}});
  if (wanted.target != Corner::kHighest) return is_held_ = send(clock_request(kClocks, wanted)) && votes;
  // Firmware from before the Snapdragon 865 has only the older request.
  constexpr ClockVote kNextBest = {Corner::kTurboPlus, Corner::kTurboPlus, Corner::kOpen, 1};
  return is_held_ = send(clock_request(kClocksAndBus, wanted)) || send(clock_request(kClocks, kNextBest));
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

uint32_t total_vtcm_bytes() {
  uint32_t bytes = 0;
  const bool tells = compute_resource_query_VTCM != nullptr &&
                     compute_resource_query_VTCM(0, &bytes, nullptr, nullptr, nullptr) == 0;
  return tells ? bytes : 0;
}

uint64_t core_cycles() {
  uint64_t cycles = 0;
  asm volatile("%0 = upcycle" : "=r"(cycles));
  return cycles;
}

}  // namespace staffa::dsp
