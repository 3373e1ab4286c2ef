// What the commands of a DSP program are made of. Every field has 32 bits, so that the layout is the same on
// the host and on the DSP.
#pragma once

#include <stdint.h>

namespace staffa::dsp {

constexpr uint32_t kVectorBytes = 128;
constexpr uint32_t kWordLanes = kVectorBytes / 4;
constexpr uint32_t kHalfLanes = kVectorBytes / 2;

// Kernels load whole vectors, so every region extends this far beyond its last tensor.
constexpr uint32_t kSlackBytes = 4 * kVectorBytes;
constexpr uint32_t kMaxRegionBytes = 0x7FFF0000;
constexpr uint32_t kMaxWorkers = 8;

constexpr uint32_t vectors_for(uint32_t bytes) { return (bytes + kVectorBytes - 1) / kVectorBytes; }
// A chunk is a vector of wide codes, or as many others.
constexpr uint32_t chunks_for(uint32_t codes) { return (codes + kHalfLanes - 1) / kHalfLanes; }

// A run has up to this many input regions, and as many for outputs. Each is an argument of the call.
constexpr uint32_t kEdgeRegions = 15;

// A program reads weights from up to this many buffers, which it may share with other programs.
constexpr uint32_t kWeightRegions = 8;

enum class Region : uint32_t {
  kConstants = 0,  // Read only.
  kArena = 1,
  // Working memory, and then tensors that only vectors read. It is VTCM when that is granted, and else the
  // end of the arena's buffer.
  kFast = 2,
  kTiles = 3,  // VTCM, for the whole of a call. A program that has any needs the matrix unit.
  // These three are parts of a stream's state, which stays on the DSP between calls.
  kState = 4,  // Read only.
  kNextState = 5,
  kKeptState = 6,
  kWeights = 7,                        // The first of them. Read only.
  kInput = kWeights + kWeightRegions,  // The first of them. Read only.
  kOutput = kInput + kEdgeRegions,     // Write only: what they held before the call may not reach the DSP.
  // The first of any number. Each is one tensor, which a run finds in a buffer that stays mapped.
  kResident = kOutput + kEdgeRegions,
};

constexpr uint32_t index_of(Region region) { return static_cast<uint32_t>(region); }
// Without the resident ones.
constexpr uint32_t kRegionCount = index_of(Region::kResident);
constexpr Region weight_region(uint32_t index) {
  return static_cast<Region>(index_of(Region::kWeights) + index);
}
constexpr bool is_constant(Region region) {
  return region == Region::kConstants || (region >= Region::kWeights && region < Region::kInput);
}
constexpr bool is_state(Region region) { return region >= Region::kState && region <= Region::kKeptState; }
constexpr bool is_input(Region region) { return region >= Region::kInput && region < Region::kOutput; }
constexpr bool is_output(Region region) { return region >= Region::kOutput && region < Region::kResident; }
constexpr bool is_resident(Region region) { return region >= Region::kResident; }

struct ResidentRegion {
  uint32_t bytes;
  uint32_t is_written;
};

constexpr uint32_t kStateRegions = 3;
constexpr Region state_region(uint32_t index) {
  return static_cast<Region>(index_of(Region::kState) + index);
}

struct Ref {
  Region region;
  uint32_t offset;

  bool operator==(const Ref&) const = default;
  constexpr Ref operator+(uint32_t bytes) const { return {region, offset + bytes}; }
};

// VTCM passes through no cache, so nothing in it is prefetched.
constexpr bool is_cached(Ref ref) { return ref.region != Region::kFast && ref.region != Region::kTiles; }

// Wide codes have 16 bits.
constexpr uint32_t code_bytes(uint32_t is_wide) { return is_wide != 0 ? 2 : 1; }

struct OutputCodes {
  int32_t zero_point;
  int32_t low;
  int32_t high;
  uint32_t is_wide;  // A command that has no wide form ignores it.
};

struct Rescale {
  int32_t multiplier;
  int32_t shift;
};
constexpr int32_t kShiftedLimit = 1 << 17;

// What turns 32 channels' sums into codes. `bias` includes the term of the input's zero point.
struct ChannelVectors {
  int32_t bias[kWordLanes];
  int32_t multiplier[kWordLanes];
  int32_t shift[kWordLanes];
  int32_t weight_zero_point[kWordLanes];
};

struct WindowAxis {
  uint32_t in;
  uint32_t out;
  uint32_t kernel;
  uint32_t stride;
  uint32_t dilation;
};

// Except for Depthwise, they lie wholly inside their input: a Pad comes first where they would not.
struct Windows {
  Ref input;
  uint32_t batch;
  uint32_t channels;
  WindowAxis rows;
  WindowAxis columns;

  constexpr uint32_t row_bytes() const { return columns.in * channels; }
  constexpr uint32_t output_rows() const { return batch * rows.out; }
};

// (a * a_multiplier + b * b_multiplier + offset) >> shift
struct Sum {
  int32_t a_multiplier;
  int32_t b_multiplier;
  int32_t offset;
  int32_t shift;
  OutputCodes codes;
};

// What a convolution does to its codes while they are still in the cache: a table, and then a sum with a
// dense tensor of the same shape.
struct Epilogue {
  uint32_t looks_up;
  Ref table;
  uint32_t adds;
  Ref residual;
  Sum sum;
};

// A tensor as [outer][length][inner], for the commands that work along its middle axis.
struct Lines {
  Ref input;
  uint32_t outer;
  uint32_t length;
  uint32_t inner;
};

}  // namespace staffa::dsp
