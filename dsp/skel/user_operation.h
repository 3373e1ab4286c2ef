// One command of a program that calls a user's library, and the services which that library calls back.
#pragma once

#include "skel/user_library.h"
#include "skel/worker_pool.h"

namespace staffa::dsp {

// A program's memory. The constants and the arena never move.
struct Regions {
  uint8_t* at(Ref ref) const { return bases[index_of(ref.region)] + ref.offset; }

  uint8_t* const* bases;
  const uint32_t (&bytes)[kRegionCount];
};

class UserOperation : public OnHeap {
 public:
  static SnpeUdo_HexNNv2GlobalInfra_t services();

  // All three outlive it.
  UserOperation(UserLibraries& libraries, WorkerPool& pool, const Regions& regions)
      : libraries_(libraries), pool_(pool), regions_(regions) {}
  ~UserOperation();
  UserOperation(const UserOperation&) = delete;
  UserOperation& operator=(const UserOperation&) = delete;

  Reply create(const UserCall& call, uint32_t program);
  // `vtcm` is null when none was granted.
  Reply execute(uint8_t* vtcm);

 private:
  friend struct Services;

  // What the library has said of an output during this execution.
  struct Written {
    bool has_bytes;
    bool has_tiling;
    uint32_t bytes;
    Tiling tiling;
  };

  const UserHeader& header() const { return description_.header(); }
  bool fits(Ref ref, uint32_t bytes, bool is_written) const;
  bool is_safe(const UserTensor& record, bool is_output) const;
  bool copy_tiles(const UserTensor& record, const Tiling& tiling, bool to_tiles);
  Reply collect(uint32_t output);

  UserLibraries& libraries_;
  WorkerPool& pool_;
  Regions regions_;
  UserDescription description_;
  HeapArray<Written> written_;
  UserLibrary* library_ = nullptr;
  SnpeUdo_OpFactory_t factory_ = nullptr;
  SnpeUdo_Operation_t operation_ = nullptr;
  bool has_factory_ = false;
  bool has_operation_ = false;
  bool has_vtcm_ = true;  // Until an execution shows otherwise.
  uint8_t* vtcm_ = nullptr;
  bool workers_are_busy_ = false;
  Status worker_status_ = Status::kOk;
};

}  // namespace staffa::dsp
