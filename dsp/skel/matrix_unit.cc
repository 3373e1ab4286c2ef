#include "skel/matrix_unit.h"

#include "kernels/kernels.h"
#include "protocol/check.h"

namespace staffa::dsp {
namespace {

// Long enough for another client to finish a frame of its own, or to give back what it only caches.
constexpr uint32_t kPatienceMicroseconds = 5000;

Status run_trial(MatrixLease& lease, const Buffer& commands, const Buffer& operands, const Buffer& results) {
  uint8_t* regions[kRegionCount]{};
  uint32_t region_bytes[kRegionCount]{};
  regions[index_of(Region::kTiles)] = lease.memory();
  region_bytes[index_of(Region::kTiles)] = operands.bytes + results.bytes + kSlackBytes;
  __builtin_memcpy(lease.memory(), operands.data, operands.bytes);
  for (uint32_t at = 0; commands.bytes - at >= sizeof(Command); at += sizeof(Command)) {
    Command command;
    __builtin_memcpy(&command, static_cast<const uint8_t*>(commands.data) + at, sizeof(command));
    if (command.opcode != Opcode::kMatrixProduct || !is_safe(command, region_bytes, 1))
      return Status::kBadCommand;
    run(command.matrix_product, {regions, 0, 1});
  }
  lease.unlock();
  __builtin_memcpy(results.data, lease.memory() + operands.bytes, results.bytes);
  return Status::kOk;
}

}  // namespace

bool may_have_matrix_unit() {
  return __HEXAGON_ARCH__ >= 68 && compute_resource_attr_init != nullptr &&
         compute_resource_attr_set_vtcm_param_v2 != nullptr &&
         compute_resource_attr_set_hmx_param != nullptr && compute_resource_acquire != nullptr &&
         compute_resource_attr_get_vtcm_ptr_v2 != nullptr && compute_resource_hmx_lock != nullptr &&
         compute_resource_hmx_unlock != nullptr && compute_resource_release != nullptr;
}

// Chips up to v73 take the first request, and later ones the second, which also sets the unit's own clock.
// The chip may be newer than the skel, so both are sent.
bool MatrixPower::send(bool is_on, bool at_full_speed) {
  enum : uint8_t { kPower = 13, kPowerAndClock = 14 };
  const uint8_t corner = at_full_speed ? 0xFF : 0;
  PowerRequest older{kPower, {is_on}};
  PowerRequest newer{
      kPowerAndClock,
      {1, is_on, at_full_speed || is_at_full_speed_, 0, corner, corner, corner, corner, corner, corner}};
  const bool takes_older = HAP_power_set(this, &older) == 0;
  is_at_full_speed_ = at_full_speed;
  return HAP_power_set(this, &newer) == 0 || takes_older;
}

bool MatrixPower::vote(bool at_full_speed) {
  if (is_held_ && at_full_speed == is_at_full_speed_) return true;
  return is_held_ = send(true, at_full_speed);
}

void MatrixPower::withdraw() {
  if (is_held_) send(false, false);
  is_held_ = false;
}

MatrixLease::MatrixLease(MatrixPower& power, bool at_full_speed, const VtcmRequest& vtcm) {
  if (!may_have_matrix_unit() || !power.vote(at_full_speed)) {
    status_ = Status::kNoMatrixPower;
  } else if (!acquire(vtcm)) {
    status_ = Status::kMatrixUnitBusy;
  } else {
    is_locked_ = compute_resource_hmx_lock(id_) == 0;
    status_ = is_locked_ ? Status::kOk : Status::kNoMatrixLock;
  }
}

void MatrixLease::unlock() {
  if (is_locked_) compute_resource_hmx_unlock(id_);
  is_locked_ = false;
}

MatrixLease::~MatrixLease() {
  unlock();
  if (id_ != 0) compute_resource_release(id_);
}

bool MatrixLease::acquire(const VtcmRequest& vtcm) {
  ResourceAttributes attributes{};
  if (compute_resource_attr_init(&attributes) != 0 ||
      compute_resource_attr_set_vtcm_param_v2(&attributes, vtcm.bytes, vtcm.page_bytes, vtcm.bytes) != 0 ||
      compute_resource_attr_set_hmx_param(&attributes, 1) != 0) {
    return false;
  }
  id_ = compute_resource_acquire(&attributes, kPatienceMicroseconds);
  uint32_t bytes = 0;
  // The low bits of an operand's address are fields of the instruction, and small pages count from the start.
  const uint32_t alignment = vtcm.page_bytes < vtcm.bytes ? VtcmRequest::kSmallPage : kTileBytes;
  return id_ != 0 && compute_resource_attr_get_vtcm_ptr_v2(&attributes, &memory_, &bytes) == 0 &&
         memory_ != nullptr && bytes >= vtcm.bytes &&
         (reinterpret_cast<uintptr_t>(memory_) & (alignment - 1)) == 0;
}

Reply try_matrix_unit(MatrixPower& power, const TrialRequest& request, const Buffer& commands,
                      const Buffer& operands, const Buffer& results) {
  const uint32_t most = least(request.vtcm_bytes, VtcmRequest::kSmallPage);
  if (uint64_t{operands.bytes} + results.bytes + kSlackBytes > most) return {Status::kBadRequest};
  const uint32_t page_sizes[] = {request.vtcm_bytes, most};
  Reply reply{};
  for (const uint32_t page_bytes : page_sizes) {
    MatrixLease lease(power, false, {request.vtcm_bytes, page_bytes});
    reply = {lease.status() == Status::kOk ? run_trial(lease, commands, operands, results) : lease.status(),
             page_bytes};
    if (lease.status() != Status::kMatrixUnitBusy) break;
  }
  return reply;
}

}  // namespace staffa::dsp
