// A loaded program: a private, checked copy of its commands, and its mapped constants, weights and arena.
#pragma once

#include "skel/command_run.h"
#include "skel/matrix_unit.h"
#include "skel/pinned_buffers.h"
#include "skel/user_operation.h"

namespace staffa::dsp {

// The arguments of a run that are its input regions, or its output regions.
struct Buffers {
  Buffer items[kEdgeRegions];
};

class Program : public OnHeap {
 public:
  Program(uint32_t number, const LoadRequest& request) : number_(number), request_(request) {}
  ~Program();
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  uint32_t number() const { return number_; }
  bool needs_matrix_unit() const { return bytes(Region::kTiles) > 0; }

  // `libraries` and `pool` outlive it.
  Reply load(const Buffer& residents, const Buffer& commands, UserLibraries& libraries, WorkerPool& pool);
  bool bind_state(const StateRequest& request, const Buffer& buffer);
  bool bind_residents(const Buffer& places, const PinnedBuffers& pinned);
  Reply run(const RunRequest& request, const Buffers& inputs, const Buffers& outputs, WorkerPool& pool,
            MatrixPower& power);

  Program* next = nullptr;  // In its connection's list.

 private:
  uint8_t*& base(Region region) { return regions_.get()[index_of(region)]; }
  uint32_t bytes(Region region) const { return request_.region_bytes[index_of(region)]; }
  uint32_t mapped_bytes(Region region) const;
  bool map(Region region, const MappedBuffer& mapped) {
    return (base(region) = map_buffer(mapped, mapped_bytes(region))) != nullptr;
  }
  void unmap(Region region, const MappedBuffer& mapped) {
    if (regions_.get() != nullptr) unmap_buffer(mapped, {base(region), mapped_bytes(region)});
  }
  bool bind(Region first, const Buffers& buffers);
  // `fast` is null if that region has no place in VTCM.
  Reply run_commands(const RunRequest& request, uint8_t* fast, WorkerPool& pool);
  Reply create_operations(UserLibraries& libraries, WorkerPool& pool);

  uint32_t number_;
  LoadRequest request_;
  HeapArray<uint8_t*> regions_;  // The resident ones too.
  HeapArray<ResidentRegion> residents_;
  uint32_t resident_count_ = 0;
  LoadedCommand* commands_ = nullptr;
  uint32_t command_count_ = 0;
  HeapArray<UserOperation*> operations_;  // For each command, if any is a UserCall.
};

}  // namespace staffa::dsp
