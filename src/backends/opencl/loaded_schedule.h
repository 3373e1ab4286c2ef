// A schedule on the device: its memory and its kernels. A run waits for the device once.
#pragma once

#include <deque>

#include "backends/opencl/bound_kernel.h"
#include "backends/opencl/user_kernel.h"

namespace staffa::opencl {

class LoadedSchedule {
 public:
  // The first node of a run whose halves did not hold its results. Null where there was none.
  struct Misfits {
    const Node* overflow = nullptr;
    const Node* underflow = nullptr;
  };

  // `state` is that of whichever run is under way.
  LoadedSchedule(const std::shared_ptr<Device>& device, cl_command_queue queue, WeightStore& store,
                 const Subgraph& subgraph, Schedule schedule, const StateBinding& state);

  // It times each node, unless `node_costs` is empty.
  Misfits run(Addresses addresses, std::span<Cost> node_costs);

  bool has_halves() const { return !findings_.empty(); }
  int64_t memory_bytes() const { return memory_.bytes(); }
  const NodeWork& work_of(size_t node) const { return schedule_.node_work[node]; }
  // Between the host and the device, in the last run.
  int64_t copied_bytes() const { return copied_bytes_; }

 private:
  // It has one of the two kernels.
  struct Task {
    explicit Task(size_t index) : node(index) {}

    size_t node;
    std::optional<BoundKernel> own;
    std::optional<UserKernel> users;
  };

  size_t bytes_of(TensorId id) const;
  void narrow(const Transfer& upload, Addresses addresses, std::span<int32_t> indices) const;
  void upload(Addresses addresses);
  Owned<cl_event> download(Addresses addresses);
  void enqueue_tasks();
  void time_tasks(std::span<Cost> node_costs);
  void execute(Addresses addresses, std::span<Cost> node_costs);
  Misfits read_findings() const;

  Device& device_;
  cl_command_queue queue_;
  const Graph& graph_;
  std::span<const Node> nodes_;
  const StateBinding& state_;
  Schedule schedule_;
  Memory memory_;
  SharedBorders borders_;
  std::deque<Task> tasks_;
  std::vector<std::vector<int32_t>> indices_;  // For each upload.
  std::vector<int32_t> findings_;
  int64_t copied_bytes_ = 0;
};

}  // namespace staffa::opencl
