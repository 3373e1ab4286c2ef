// Chooses the program for a session's next run, and joins the session's states to it. Without states, that is
// simply the model's own program.
#pragma once

#include "runtime/program.h"
#include "runtime/state.h"

namespace staffa {

class CacheStep;
class CacheSteps;
class CopiedStates;

class Stream {
 public:
  // `graph` and `runtimes` outlive it. It adds a note to `runtimes` if the caches cannot stay in place.
  Stream(const Graph& graph, RuntimeList& runtimes, const SessionOptions& options);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  StreamState& state() { return state_; }
  const StreamState& state() const { return state_; }
  bool has_caches() const { return caches_ != nullptr; }
  int64_t plan_count() const { return plan_count_; }

  // The arguments here and below are of the caller's ports. This needs only the inputs' types and shapes.
  const std::shared_ptr<Stage>& stage_for(Views inputs, const std::vector<bool>& coded_outputs);
  // The rest take that stage, compiled. This one gives all of its inputs.
  Views begin_step(Stage& stage, Views inputs);
  void end_step(const Stage& stage, Views results);
  // Binds the states for a run that is no step. False if the caches have no room for one.
  bool begin_trial(Stage& stage);

 private:
  const std::shared_ptr<Stage>& stage_of(Program& program, const std::vector<bool>& coded_outputs);
  const std::shared_ptr<Stage>& stage_with_caches(const std::vector<bool>& coded_outputs);
  Views program_inputs();
  std::span<TensorView> state_views() { return std::span(views_).last(state_.size()); }
  void bind_states(Stage& stage);

  const Graph& graph_;
  RuntimeList& runtimes_;
  BufferType buffer_type_;
  Program program_;
  StreamState state_;
  // With growing states, the first makes the programs, until it fails to and the second takes over.
  std::unique_ptr<CacheSteps> caches_;
  std::unique_ptr<CopiedStates> copied_;
  CacheStep* step_ = nullptr;
  std::vector<TensorView> views_;  // The caller's inputs, and then the states.
  std::vector<bool> coded_outputs_;
  int64_t plan_count_ = 0;
};

}  // namespace staffa
