// A placed graph, compiled: its steps, and one arena for the tensors in host memory.
#pragma once

#include "backends/reference/reference_backend.h"
#include "runtime/placement.h"

namespace staffa {

class Plan {
 public:
  Plan(Signature signature, PlacedGraph placed)
      : signature_(std::move(signature)), placed_(std::move(placed)) {}
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  const Signature& signature() const { return signature_; }
  const PlacedGraph& placed() const { return placed_; }
  const Value& output(size_t index) const { return placed_.graph.values[placed_.graph.outputs[index].value]; }

  // Does nothing the second time. Everything below needs it first.
  void compile();

  int64_t memory_bytes() const;
  std::span<const std::byte> arena() const { return {arena_.data(), static_cast<size_t>(arena_bytes_)}; }

  // Dense and aligned memory. A null output goes to the arena.
  void bind_input(size_t index, const std::byte* data);
  void bind_output(size_t index, std::byte* data);
  const std::byte* output_data(size_t index) const { return addresses_[placed_.graph.outputs[index].value]; }

  Cost run();
  // One cost for each node.
  std::vector<Cost> profile();

 private:
  struct Step {
    Backend* backend;
    size_t first_node;
    Subgraph subgraph;
    std::unique_ptr<Executable> executable;
  };

  std::vector<Step> split_into_steps();
  void plan_memory(const std::vector<Step>& steps);

  Signature signature_;
  PlacedGraph placed_;
  ReferenceBackend converter_;
  bool compiled_ = false;
  std::vector<Step> steps_;
  AlignedBuffer arena_;
  int64_t arena_bytes_ = 0;
  std::vector<std::byte*> addresses_;
  std::vector<std::byte*> own_outputs_;
};

}  // namespace staffa
