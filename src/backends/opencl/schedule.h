// A subgraph as the GPU's work: tensors, transfers and kernel launches. It holds no object of the driver's.
//
// A tensor is dense, in a buffer. A kernel that reads it in whole four-channel vectors does so through an
// image over that buffer, and so through the texture cache. Changing a shape therefore moves nothing. Only a
// layer's weights may be an image with no buffer.
#pragma once

#include <array>
#include <utility>
#include <variant>

#include "backends/backend.h"
#include "base/arithmetic.h"

namespace staffa::opencl {

enum class Precision : uint8_t { kHalfStorage, kHalf, kFloat };

using Range = std::array<size_t, 2>;

// What the kernels are made for.
struct Target {
  bool holds_2d(int64_t width, int64_t height) const {
    return std::cmp_less_equal(width, image_sides[0]) && std::cmp_less_equal(height, image_sides[1]);
  }

  Precision precision = Precision::kHalfStorage;
  int64_t image_texels = 0;   // With 0, no image is used.
  Range image_sides{};        // Of the largest 2-D image, in texels.
  int64_t row_alignment = 0;  // Of a 2-D image over a buffer, in texels. With 0, there is none.
  int lanes = 4;              // Of the widest vector.
  // A CPU runs a work-group's items one after another, so each gets more work, and none shares any.
  bool is_serial = false;
  int wave = 1;                    // The work-items that run in step. It is a power of two.
  bool is_tuned = true;            // Work-group sizes are chosen by timing.
  bool halves_everywhere = false;  // With kHalfStorage: also where they lose digits.
};

using TensorId = int32_t;

struct DeviceTensor {
  Type type;  // float16, float32, bool, int32, int8 for weights, or int64 on its way to or from the host.
  int64_t count;
  // Set for a constant. It is called only where the store lacks `key`, and its result is converted to `type`.
  std::function<Tensor()> contents;
  WeightStore::Key key;
  Range sides{};  // Set for a constant that is a 2-D image.
};

struct TensorArgument {
  TensorId tensor;
  bool as_image = false;
  Range sides{};  // Set if that image has two dimensions.
};
// Where the zeros after a tensor's elements start.
struct ZerosOf {
  TensorId tensor;
};
// A number that is no size, and so has no bearing on the best work-group size.
struct Index {
  int32_t value;
};
// Two arguments, which each run sets: the buffer of a stream's state, and the element at which this starts.
struct StateArgument {
  StatePlace place;
};
using Axis = std::array<int32_t, 4>;  // As in tensors.cl.
using Argument = std::variant<TensorArgument, StateArgument, ZerosOf, Index, int32_t, float, Axis>;

struct Launch {
  size_t node;  // Its time counts for this one.
  std::string source;
  std::vector<Argument> arguments;
  Range items;
  size_t team = 0;   // When not 0, the one work-group size that it runs with.
  int64_t macs = 0;  // Set where the work-group size is worth tuning.
  GpuWork work{.launches = 1};
  bool is_relaxed = false;  // It may use the device's rougher multiply-add.
  // Set for a user's operator. It then has only arguments: the inputs and outputs that are present.
  std::shared_ptr<const udo::Call> call;
};

struct Transfer {
  ValueId value;
  TensorId tensor;
  // Set for indices. The host checks them for this node, and narrows them.
  const Node* gather = nullptr;
  std::optional<StatePlace> state;  // Where the value lies, if it is not the host's.
};

// The bits of a launch's word in `Schedule::findings`, as in halves.cl.
enum Finding : uint8_t { kOverflow = 1, kFaint = 2, kSound = 4 };

struct Schedule {
  // A kernel may read this many elements past a tensor's end, and finds as many zeros at ZerosOf.
  int64_t spare = 0;
  int64_t image_texels = 0;
  std::vector<DeviceTensor> tensors;
  std::vector<Transfer> uploads;
  std::vector<Launch> launches;
  std::vector<Transfer> downloads;
  std::vector<NodeWork> node_work;
  // Each launch that stores or sums halves has a word in `findings`, and its node here.
  std::vector<size_t> watched_nodes;
  TensorId findings = -1;

  int64_t capacity(TensorId id) const { return round_up(tensors[id].count, kWidestTile); }
  bool fits_image(TensorId id) const {
    return is_float(tensors[id].type) && capacity(id) + spare <= 4 * image_texels;
  }

  static constexpr int64_t kWidestTile = 64;
};

}  // namespace staffa::opencl
