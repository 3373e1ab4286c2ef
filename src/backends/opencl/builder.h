// Turns a subgraph's nodes into a schedule, each by its operator's rule.
#pragma once

#include "backends/opencl/finish.h"

namespace staffa::opencl {

class Builder {
 public:
  Builder(const Subgraph& subgraph, const Target& target, const WeightStore& store);

  // The element-wise nodes that are the only readers of a node's result run in that node's kernel.
  Schedule build() &&;

  // The rest is for the rules.

  const Graph& graph() const { return subgraph_.graph; }
  const Target& target() const { return target_; }
  const WeightStore& store() const { return store_; }
  const DeviceTensor& tensor(TensorId id) const { return schedule_.tensors[id]; }

  TensorId add_tensor(DeviceTensor tensor);
  TensorId add_constant(const Tensor& contents);
  // Of a value that holds floats.
  Type storage(ValueId id) const { return storage_[id]; }
  // In its storage type, unless it holds bools.
  TensorId input(const Node& node, size_t index);
  TensorId output(const Node& node) { return tensor_for(node.outputs[0]); }
  // Where the value lies, if that is in the device's own state memory.
  std::optional<StatePlace> state_place(ValueId id) const;
  // One of the host's float32 inputs that a kernel changes. The run ends by copying it back.
  TensorId edited_input(ValueId id);
  // For a kernel that writes its own tensors: makes one the value's, in the value's storage type.
  void give(ValueId id, TensorId tensor) { tensors_[id] = converted(tensor, storage(id)); }
  // Those at the node's `index_input`, as int32.
  TensorId indices(const Node& node);
  // A value broadcast over results of `shape`. A constant stays float32.
  Operand operand(ValueId id, const Shape& shape);

  // It applies the node's limits and the nodes fused with it, and stores the last one's output.
  Finish finish(const Node& node);

  // Whether the host gives it.
  bool is_input(TensorId id) const;

  // With `in_floats`, its products are float32 on every runtime.
  KernelCall call(std::vector<std::string_view> files, int lanes, bool in_floats = false) const;
  Launch& launch(KernelCall call, int64_t across, int64_t down);
  // A kernel in which `finish` does all the work.
  void launch_elementwise(const Finish& finish, int64_t count);

 private:
  std::vector<std::vector<const Node*>> find_chains() const;
  void add_chain(const std::vector<const Node*>& chain);
  void add_user_call(const Node& node);
  TensorId tensor_for(ValueId id);
  TensorId tensor_of(ValueId id);
  TensorId uploaded(ValueId id);
  TensorId converted(TensorId from, Type type);
  TensorId constant_as(ValueId id, Type type);

  const Subgraph& subgraph_;
  Target target_;
  const WeightStore& store_;
  std::vector<Type> storage_;
  Schedule schedule_;
  std::map<ValueId, StatePlace> states_;  // With their aliases.
  std::map<ValueId, TensorId> tensors_;
  std::map<std::pair<ValueId, Type>, TensorId> constants_;
  std::span<const Node* const> chain_;
  size_t node_ = 0;
};

}  // namespace staffa::opencl
