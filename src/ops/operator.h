// The core operators. A primitive one has a shape rule and a plain kernel, which is its specification: every
// faster kernel is tested against it. A composite one is expanded into others once shapes are known.
// A file holds a family; `families.h` lists the families.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "ops/parameters.h"

namespace staffa {

// Where each value's bytes are during one run, by ValueId.
using Addresses = std::span<std::byte* const>;

class Operands {
 public:
  Operands(const Node& node, Addresses addresses) : node_(node), addresses_(addresses) {}

  // Those of another node in the same run.
  Operands of(const Node& other) const { return {other, addresses_}; }

  // Null for an input that was left out.
  template <typename T>
  const T* in(size_t index) const {
    return node_.has_input(index) ? reinterpret_cast<const T*>(addresses_[node_.inputs[index]]) : nullptr;
  }
  template <typename T>
  T* out(size_t index = 0) const {
    return reinterpret_cast<T*>(addresses_[node_.outputs[index]]);
  }

 private:
  const Node& node_;
  Addresses addresses_;
};

// Made for one node with fixed shapes, and never called when all outputs are empty. It allocates nothing,
// unless it fails on its data, such as on an index out of range.
using Kernel = std::function<void(const Operands&)>;

struct TensorInfo {
  Type type;
  Shape shape;
};

// How an operator relates to the place of the channel axis.
enum class LayoutRule : uint8_t {
  kAsGiven,       // It depends on the order of the axes.
  kChannelsLast,  // It takes either order, told by `channels_last`; fast kernels need the last place.
  kElementwise,   // Any order will do.
  kAlongAxis,     // Any order will do, once its axis is renumbered.
  kRearranges,    // Any order will do, once its Rearrangement is renumbered.
};

// A copy that reads its input from `offset` on. `sizes` are the output's axes, some of them perhaps split
// into factors. All are counted in elements.
struct StridedSource {
  Shape sizes;
  Shape strides;
  int64_t offset = 0;
};

class Emitter;
using Values = std::vector<ValueId>;

constexpr uint32_t inputs_at(auto... indices) { return ((1U << indices) | ...); }

struct Operator {
  static constexpr size_t kEveryInput = SIZE_MAX;

  // The operators that lowering makes have none of these three, and no model holds them.
  bool can_be_in_a_model() const {
    return (infer != nullptr || expand != nullptr || is_control_flow) && !is_part;
  }
  bool is_size_input(size_t index) const { return index < 32 && (size_inputs & inputs_at(index)) != 0; }

  Op op;
  // Checks a node and gives its outputs.
  std::vector<TensorInfo> (*infer)(const Graph&, const Node&) = nullptr;
  Kernel (*prepare)(const Graph&, const Node&) = nullptr;
  // Writes the node as other operators, and gives its outputs; or gives none, to keep it as it is.
  Values (*expand)(Emitter&) = nullptr;
  // Set when the output is a strided copy of input 0.
  StridedSource (*source)(const Graph&, const Node&) = nullptr;
  // Multiply-accumulates for each output element.
  int64_t (*depth)(const Graph&, const Node&) = nullptr;
  // This many leading inputs are activations. The rest are weights, indices or sizes.
  size_t data_inputs = 1;
  // The inputs whose elements decide a shape. They are constants by the time that a rule sees them.
  uint32_t size_inputs = 0;
  LayoutRule layout = LayoutRule::kAsGiven;
  bool takes_clamp = false;   // It keeps its output within the node's `limits`.
  bool only_selects = false;  // Each output element is one of the input elements, so it works on codes too.
  bool is_alias = false;      // The output has the bytes of input 0.
  bool is_random = false;     // Each run gives another result.
  bool is_control_flow = false;  // It runs subgraphs.
  bool is_part = false;  // Only the expansion of another operator makes it, and has checked its inputs.
};

const Operator& operator_of(const Node& node);

// The node's activation inputs.
std::span<const ValueId> data_inputs(const Node& node);

// Leaving out the work for this many output elements.
int64_t count_macs(const Graph& graph, const Node& node, int64_t left_out = 0);

bool writes_nothing(const Graph& graph, const Node& node);

// A shape seen as [outer, length, inner].
struct AxisSplit {
  static AxisSplit around(const Shape& shape, size_t axis);

  // The lines along the axis, and where each one starts. A line's elements lie `inner` apart.
  int64_t lines() const { return outer * inner; }
  int64_t start(int64_t line) const { return line / inner * length * inner + line % inner; }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

// Working memory for a kernel, made when it is prepared.
template <typename T>
std::shared_ptr<std::vector<T>> make_scratch(int64_t count) {
  return std::make_shared<std::vector<T>>(count);
}

// An index from a run's data, counted from the start. Fails when it is out of range.
int64_t checked_index(int64_t index, int64_t length, size_t axis);

// Helpers for shape rules.
size_t normalize_axis(int64_t axis, size_t rank);
// That of the node's AxisParameters, in input 0.
size_t axis_of(const Graph& graph, const Node& node);
// For each axis, whether it is listed. Fails on one that is listed twice.
std::vector<bool> mark_axes(const Ints& axes, size_t rank);
// The elements of an integer constant.
Ints sizes_in(const Value& value);
void require_type(const Value& value, Type type);
void require_shape(const Value& value, const Shape& shape);
void require_rank(const Value& value, size_t rank);
void require_float(const Value& value);
void require_same_type(const Value& a, const Value& b);

}  // namespace staffa
