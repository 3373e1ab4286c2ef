// The commands of a DSP program, as the host writes them and the skel reads them.
// Every field has 32 bits, so that the layout is the same on both sides. Tensors are dense unsigned 8-bit
// codes with channels last. The arithmetic is that of `src/ops/`; the host supplies every constant.
#pragma once

#include <stdint.h>

namespace staffa::dsp {

constexpr uint32_t kVectorBytes = 128;
constexpr uint32_t kWordLanes = kVectorBytes / 4;

// Kernels load whole vectors, so every region extends this far beyond its last tensor.
constexpr uint32_t kSlackBytes = 2 * kVectorBytes;
constexpr uint32_t kMaxRegionBytes = 0x7FFF0000;
constexpr uint32_t kMaxWorkers = 8;

constexpr uint32_t vectors_for(uint32_t bytes) { return (bytes + kVectorBytes - 1) / kVectorBytes; }

enum class Region : uint32_t {
  kConstants,  // Read only.
  kArena,
  kInput,   // Read only.
  kOutput,  // Write only: what it held before the call may not reach the DSP.
};
constexpr uint32_t kRegionCount = 4;

struct Ref {
  Region region;
  uint32_t offset;

  constexpr Ref operator+(uint32_t bytes) const { return {region, offset + bytes}; }
};

struct OutputCodes {
  int32_t zero_point;
  int32_t low;
  int32_t high;
};

struct Rescale {
  int32_t multiplier;
  int32_t shift;
};
constexpr int32_t kShiftedLimit = 1 << 20;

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

// Windows that lie wholly inside their input: a Pad comes first where they would not.
struct Windows {
  Ref input;
  uint32_t batch;
  uint32_t channels;
  WindowAxis rows;
  WindowAxis columns;

  constexpr uint32_t row_bytes() const { return columns.in * channels; }
  constexpr uint32_t output_rows() const { return batch * rows.out; }
};

// Copies runs of bytes over nested axes, outermost first.
struct Copy {
  static constexpr uint32_t kAxes = 6;
  struct Axis {
    uint32_t size;
    uint32_t input_stride;
    uint32_t output_stride;
  };

  Ref input;
  Ref output;
  uint32_t run;
  Axis axes[kAxes];
};

// Copies `channels` of each pixel into a larger image, and sets the border to `fill`.
struct Pad {
  struct Axis {
    uint32_t in;
    uint32_t before;
    uint32_t copied;
    uint32_t out;
  };

  Ref input;
  Ref output;
  uint32_t batch;
  Axis rows;
  Axis columns;
  uint32_t channels;
  uint32_t input_pitch;  // Bytes from one pixel to the next.
  uint32_t output_pitch;
  uint32_t fill;
};

// A convolution of one group, with output channels in the lanes. `windows.channels` is a multiple of 4.
// A step is four input channels of one tap. Weights are unsigned codes, [block][step][vector][lane][4].
struct Conv {
  // Where one output pixel's window starts, and the sum of its codes.
  struct WindowEntry {
    uint32_t offset;
    uint32_t sum;
  };

  // The vectors of 32 channels in the block that starts with `remaining` of them left.
  static constexpr uint32_t block_vectors(uint32_t remaining) {
    return remaining >= 4 ? 4 : (remaining >= 2 ? 2 : 1);
  }
  static constexpr uint32_t kExtraRowVectors = 2;

  constexpr uint32_t steps() const {
    return windows.rows.kernel * windows.columns.kernel * (windows.channels / 4);
  }
  constexpr uint32_t vectors() const { return (channels + kWordLanes - 1) / kWordLanes; }

  Windows windows;
  Ref weights;
  Ref channel_vectors;
  Ref output;
  uint32_t channels;
  uint32_t output_pitch;
  OutputCodes codes;
  // Set when no channel has a shift and all have the first one's weight zero point.
  uint32_t uniform;
  // Working memory: an offset for each step, an entry for each output pixel, and for each worker an input
  // row and kExtraRowVectors.
  Ref step_offsets;
  Ref window_entries;
  Ref row_sums;
};

// Lane l of word vector j holds channel 4l + j of each 128. Weights are 16-bit steps from their zero
// point, [128 channels][tap][even channels, odd channels].
struct Depthwise {
  Windows windows;
  Ref weights;
  Ref channel_vectors;
  Ref output;
  OutputCodes codes;
};

struct MaxPool {
  static constexpr uint32_t kExtraRowVectors = 2;

  Windows windows;
  Ref output;
  Ref rows;  // Working memory: for each worker, twice an input row and kExtraRowVectors.
};

struct AveragePool {
  Windows windows;
  Ref rescale;  // One for each output position of an image.
  Ref output;
  int32_t input_zero_point;
  OutputCodes codes;
};

// Add and Lookup write whole vectors.
struct Add {
  Ref a;
  Ref b;
  Ref output;
  uint32_t count;
  int32_t a_multiplier;
  int32_t b_multiplier;
  int32_t offset;
  int32_t shift;
  OutputCodes codes;
};

struct Lookup {
  Ref input;
  Ref table;
  Ref output;
  uint32_t count;
};

// [batch][rows][depth] by [batch][depth][columns].
struct MatMul {
  Ref a;
  Ref b;
  Ref output;
  uint32_t batch;
  uint32_t rows;
  uint32_t depth;
  uint32_t columns;
  int32_t a_zero_point;
  int32_t b_zero_point;
  Rescale rescale;
  OutputCodes codes;
};

// Along the middle axis of [outer][length][inner].
struct Softmax {
  Ref input;
  Ref exp;  // 256 words.
  Ref output;
  uint32_t outer;
  uint32_t length;
  uint32_t inner;
  uint32_t numerator_low;
  uint32_t numerator_high;
  OutputCodes codes;
};

enum class Opcode : uint32_t {
  kCopy = 1,
  kPad,
  kConv,
  kDepthwise,
  kMaxPool,
  kAveragePool,
  kAdd,
  kLookup,
  kMatMul,
  kSoftmax
};

struct Command {
  Opcode opcode;
  union {
    Conv conv;  // The largest comes first, so that `{}` clears every byte.
    Copy copy;
    Pad pad;
    Depthwise depthwise;
    MaxPool max_pool;
    AveragePool average_pool;
    Add add;
    Lookup lookup;
    MatMul matmul;
    Softmax softmax;
  };
};
static_assert(sizeof(Command) == 132 && sizeof(Command) == sizeof(Opcode) + sizeof(Conv));

// Calls `visitor` with the command's own struct. False for an unknown opcode.
template <typename Visitor>
bool visit(const Command& command, const Visitor& visitor) {
  switch (command.opcode) {
    case Opcode::kCopy:
      return visitor(command.copy);
    case Opcode::kPad:
      return visitor(command.pad);
    case Opcode::kConv:
      return visitor(command.conv);
    case Opcode::kDepthwise:
      return visitor(command.depthwise);
    case Opcode::kMaxPool:
      return visitor(command.max_pool);
    case Opcode::kAveragePool:
      return visitor(command.average_pool);
    case Opcode::kAdd:
      return visitor(command.add);
    case Opcode::kLookup:
      return visitor(command.lookup);
    case Opcode::kMatMul:
      return visitor(command.matmul);
    case Opcode::kSoftmax:
      return visitor(command.softmax);
  }
  return false;
}

}  // namespace staffa::dsp
