// The core operators. Each has a shape rule and a plain kernel, which is its specification: every faster
// kernel is tested against it. A file holds a family; `registry.cc` lists the families.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace staffa {

// Where each value's bytes are during one run, by ValueId.
using Addresses = std::span<std::byte* const>;

class Operands {
 public:
  Operands(const Node& node, Addresses addresses) : node_(node), addresses_(addresses) {}

  // Null for an input that was left out.
  template <typename T>
  const T* in(size_t index) const {
    return node_.has_input(index) ? reinterpret_cast<const T*>(addresses_[node_.inputs[index]]) : nullptr;
  }
  template <typename T>
  T* out() const {
    return reinterpret_cast<T*>(addresses_[node_.outputs[0]]);
  }

 private:
  const Node& node_;
  Addresses addresses_;
};

// Made for one node with fixed shapes, and never called for an empty output. It allocates nothing.
using Kernel = std::function<void(const Operands&)>;

struct TensorInfo {
  Type type;
  Shape shape;
};

// How an operator relates to the place of the channel axis.
enum class LayoutRule : uint8_t {
  kAsGiven,       // It depends on the order of the axes.
  kChannelsLast,  // It takes either order, told by "channels_last"; fast kernels need the last place.
  kElementwise,   // Any order will do.
  kAlongAxis,     // Any order will do, once "axis" is renumbered.
};

struct Operator {
  static constexpr size_t kEveryInput = SIZE_MAX;

  std::string_view name;
  // Checks a node and gives its outputs. Null for the operators that lowering makes: no model holds them.
  std::vector<TensorInfo> (*infer)(const Graph&, const Node&) = nullptr;
  Kernel (*prepare)(const Graph&, const Node&) = nullptr;
  // Set when the output is a strided copy of input 0: the input's stride, in elements, for each output axis.
  Shape (*source_strides)(const Graph&, const Node&) = nullptr;
  // Multiply-accumulates for each output element.
  int64_t (*depth)(const Graph&, const Node&) = nullptr;
  // This many leading inputs are activations. The rest are weights or sizes.
  size_t data_inputs = 1;
  LayoutRule layout = LayoutRule::kAsGiven;
  bool takes_clamp = false;   // It limits its output to "min" and "max".
  bool only_selects = false;  // Each output element is one of the input elements, so it works on codes too.
  bool is_alias = false;      // The output has the bytes of input 0.
};

// Fails on a name that is no core operator.
const Operator& operator_of(const Node& node);

// The node's activation inputs.
std::span<const ValueId> data_inputs(const Node& node);

int64_t count_macs(const Graph& graph, const Node& node);

// Helpers for shape rules.
size_t normalize_axis(int64_t axis, size_t rank);
void require_float(const Value& value);
void require_same_type(const Value& a, const Value& b);

}  // namespace staffa
