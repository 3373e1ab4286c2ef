// A placed graph, compiled: its steps, and one arena for the tensors in host memory.
#pragma once

#include "runtime/placement.h"

namespace staffa {

struct NodeReport {
  std::string name;
  std::string op;
  Placement placement;
  NodeWork work;
  bool is_conversion = false;
  bool is_deferred = false;  // It waits for data, so it has no placement yet.
  bool is_fixed_point = false;
  int64_t macs = 0;
  int64_t bytes = 0;  // Of its inputs, weights and outputs.
  Cost cost;
  // The tensors, by the model's names for them.
  std::string output;
  int output_bits = 0;
  std::vector<std::string> inputs;
};

struct Report {
  std::vector<NodeReport> nodes;
  int64_t memory_bytes = 0;
};

class Plan {
 public:
  explicit Plan(PlacedGraph placed) : placed_(std::move(placed)) {}
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  const PlacedGraph& placed() const { return placed_; }
  const Value& output(size_t index) const { return placed_.graph.values[placed_.graph.outputs[index].value]; }

  // The second time, it only restores what a lost device held. Everything below needs it first.
  void compile();

  int64_t memory_bytes() const;
  // A state stays on the keeper's device if only that reads and writes it.
  bool is_state_on_device(size_t state) const { return state < is_on_device_.size() && is_on_device_[state]; }
  NodeWork work_of(size_t node) const;
  std::string_view method_of(size_t node) const { return work_of(node).method; }
  std::span<const std::byte> arena() const { return {arena_.data(), static_cast<size_t>(arena_bytes_)}; }

  // Dense and aligned memory. A null output goes to the arena.
  void bind_input(size_t index, const std::byte* data);
  void bind_output(size_t index, std::byte* data);
  std::byte* output_data(size_t index) const { return addresses_[placed_.graph.outputs[index].value]; }

  // These add to the cost of the whole, or to that of each node.
  void run(Cost& cost);
  void profile(std::span<Cost> costs);

 private:
  struct Step {
    Backend* backend;
    size_t first_node;
    Subgraph subgraph;
    std::unique_ptr<Executable> executable;
  };

  std::vector<Step> split_into_steps();
  void place_states(std::vector<Step>& steps);
  void plan_memory(const std::vector<Step>& steps);
  void set_addresses(const std::vector<int64_t>& offsets);

  PlacedGraph placed_;

  bool compiled_ = false;
  std::vector<Step> steps_;
  std::vector<bool> is_on_device_;
  AlignedBuffer arena_;
  int64_t arena_bytes_ = 0;
  std::vector<std::byte*> addresses_;
  std::vector<std::byte*> own_outputs_;
};

}  // namespace staffa
