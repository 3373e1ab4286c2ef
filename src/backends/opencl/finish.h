// What a kernel does with each result: a chain of element-wise formulas, and the store.
// It becomes the macro FINISH(value, index), where `index` counts the results in dense order.
#pragma once

#include "backends/opencl/kernel_call.h"

namespace staffa::opencl {

// Whether formulas.cl defines it.
bool has_formula(Op op);

// For each result, a place in a tensor.
struct Places {
  struct Run {
    int64_t size;
    int64_t stride;
  };

  // The results have the shape `sizes`.
  Places(TensorId its_tensor, const Shape& sizes, const Shape& strides, int64_t its_offset = 0);
  static Places dense(TensorId tensor, int64_t count) { return {tensor, {count}, {1}}; }

  // Whether vectors of this many results stay within the innermost run; and whether they are then aligned.
  bool suits(int width) const { return runs.empty() || runs[0].size % width == 0; }
  bool is_aligned(int width) const;

  TensorId tensor;
  int64_t results;
  int64_t offset;
  std::vector<Run> runs;  // The innermost comes first. None for one place.
  bool is_dense;          // Each result's place is its index.
};

// The result so far.
struct Own {};
using Operand = std::variant<Own, float, Places>;

class Finish {
 public:
  struct Step {
    std::string_view formula;  // A macro of formulas.cl.
    std::vector<Operand> operands;
  };

  explicit Finish(Places target) : target_(std::move(target)) {}

  void append(Step step) { steps_.push_back(std::move(step)); }
  void prepend(Step step) { steps_.insert(steps_.begin(), std::move(step)); }

  // The widest vector, up to `most`, for a kernel whose results come in runs of `run`.
  int width(int64_t run, int most) const;
  void write(KernelCall& call, int width) const;
  int64_t results() const { return target_.results; }

 private:
  Places target_;
  std::vector<Step> steps_;
};

// The largest of 16, 8, 4 and 1, up to `most`, that divides `count`.
int widest_dividing(int64_t count, int most);

}  // namespace staffa::opencl
