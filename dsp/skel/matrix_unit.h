// Getting the matrix unit. An instruction of the unit without its power hangs the DSP until the device is
// restarted, so only a thread that holds a good MatrixLease may run one.
#pragma once

#include "protocol/calls.h"
#include "skel/imports.h"
#include "skel/pinned_buffers.h"

namespace staffa::dsp {

// Whether this skel has code for the unit, and the system the functions to ask for it.
bool may_have_matrix_unit();

// One client of the power manager.
class MatrixPower {
 public:
  MatrixPower() = default;
  ~MatrixPower() { withdraw(); }
  MatrixPower(const MatrixPower&) = delete;
  MatrixPower& operator=(const MatrixPower&) = delete;

  // True when the unit has power. Repeating the last vote costs nothing.
  bool vote(bool at_full_speed);
  void withdraw();

 private:
  bool send(bool is_on, bool at_full_speed);

  bool is_held_ = false;
  bool is_at_full_speed_ = false;
};

// The unit and VTCM, for the calling thread and for one call. Other clients get them between calls.
class MatrixLease {
 public:
  MatrixLease(MatrixPower& power, bool at_full_speed, const VtcmRequest& vtcm);
  ~MatrixLease();
  MatrixLease(const MatrixLease&) = delete;
  MatrixLease& operator=(const MatrixLease&) = delete;

  Status status() const { return status_; }
  uint8_t* memory() const { return static_cast<uint8_t*>(memory_); }
  // Ends the unit's work early. VTCM is still held.
  void unlock();

 private:
  bool acquire(const VtcmRequest& vtcm);

  Status status_;
  bool is_locked_ = false;
  uint32_t id_ = 0;
  void* memory_ = nullptr;
};

// Method::kTryMatrixUnit. It asks for all of VTCM in one page, and else in small ones.
Reply try_matrix_unit(MatrixPower& power, const TrialRequest& request, const Buffer& commands,
                      const Buffer& operands, const Buffer& results);

}  // namespace staffa::dsp
