// The element-wise nodes after a layer, done on each piece of its output while that is in the cache.
#pragma once

#include "backends/cpu/element_kernel.h"

namespace staffa::cpu {

// Part of a tensor whose last axis is its channels, and whose other axes count its pixels.
struct Region {
  int64_t first_pixel;
  int64_t pixels;
  int64_t first_channel;
  int64_t channels;
};

// What one thread has during a run.
struct Task {
  const Operands& operands;
  std::byte* scratch;
};

class Epilogue {
 public:
  struct Step {
    // Of the second operand: where its elements for a region lie.
    BlockOperand other(const Operands& operands, const Region& region) const;

    const Node* node;
    ElementKernel kernel;
    int64_t output_bytes;
    size_t own = 0;  // Which of the node's inputs the step before gives.
    // The second operand has a row for each run of `shared` pixels. A row has `other_channels` elements.
    int64_t other_bytes = 0;
    int64_t shared = 1;
    int64_t other_channels = 0;
  };

  // `source` is what the layer itself gives.
  Epilogue(const Value& source, const Microkernels& kernels);

  // Adds a node that reads the last result as its input `own`, unless the node does not suit.
  bool extend(const Graph& graph, const Node& node, size_t own);
  // Takes away the first step, if it adds a float32 tensor of the same shape.
  std::optional<Step> take_sum();

  bool is_empty() const { return steps_.empty(); }
  int64_t source_bytes() const { return source_bytes_; }
  int64_t output_bytes() const { return steps_.empty() ? source_bytes_ : steps_.back().output_bytes; }
  int64_t scratch_bytes(int64_t most_elements) const;

  // Where the layer should put a region that is to end up at `target`.
  RowsOut entry(const Region& region, RowsOut target, std::byte* scratch) const {
    return place(0, region, target, scratch);
  }
  void run(const Region& region, RowsIn source, RowsOut target, const Task& task) const;

 private:
  bool suits_steps(const Region& region, RowsOut target) const;
  RowsOut place(size_t step, const Region& region, RowsOut target, std::byte* scratch) const;
  void run_step(const Step& step, const Region& region, BlockOperand own, RowsOut output,
                const Task& task) const;

  const Microkernels* kernels_;
  Shape shape_;
  int64_t channels_;
  int64_t fold_;
  int64_t source_bytes_;
  std::vector<Step> steps_;
};

}  // namespace staffa::cpu
