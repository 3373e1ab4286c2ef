// Runs a model that has growing states. A step's program serves every length of the caches.
#pragma once

#include <list>

#include "passes/split_step.h"
#include "runtime/program.h"
#include "runtime/state.h"

namespace staffa {

// For one set of shapes of the inputs that do not grow.
class CacheStep {
 public:
  CacheStep(SplitStep split, std::vector<Shape> shapes, GrowingInputs growing, int64_t rows,
            std::span<const Runtime> runtimes, BufferType buffer_type);

  // `shapes` has one for each input and state.
  bool serves(const std::vector<Shape>& shapes, int64_t length) const;
  int64_t rows() const { return rows_; }
  Program& program() { return program_; }
  // The program's inputs, from the session's. They are valid until the next call.
  Views arrange(Views inputs);
  // Evaluates the prelude into those inputs.
  void make_feeds(Views inputs, int64_t length);
  // Without that, the feeds are those of an earlier run, or zeros.
  void set_length(int64_t length) { length_ = static_cast<int32_t>(length); }

 private:
  // Its outputs are constants.
  Graph evaluate_prelude(Views inputs, int64_t length) const;

  SplitStep split_;
  std::vector<Shape> shapes_;
  GrowingInputs growing_;
  int64_t rows_;
  Program program_;
  size_t caller_count_;
  int32_t length_ = 0;
  std::vector<OwnedTensor> feeds_;
  std::vector<TensorView> views_;
};

class CacheSteps {
 public:
  // The graph comes from `with_state_ports`. `runtimes` outlive this.
  CacheSteps(Graph graph, std::span<const Runtime> runtimes, BufferType buffer_type);

  // A cache that the step reads in float32 becomes so in `state`. Fails with the reason, where the model's
  // caches cannot stay in place.
  CacheStep& step_for(Views caller_inputs, int64_t length, StreamState& state);

 private:
  std::pair<LengthTrials, GrowingInputs> find_growth(int64_t length) const;

  Graph graph_;
  std::vector<InputCondition> conditions_;
  std::span<const Runtime> runtimes_;
  BufferType buffer_type_;
  std::vector<Shape> shapes_;
  std::list<CacheStep> steps_;  // The most recently used comes first.
};

}  // namespace staffa
