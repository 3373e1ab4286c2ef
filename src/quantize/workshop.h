// What every step of one quantisation shares: the samples, the threads and the progress so far.
#pragma once

#include "base/thread_pool.h"
#include "quantize/player.h"
#include "quantize/quantize.h"

namespace staffa {

inline std::span<const float> floats_of(const TensorView& view) {
  return {reinterpret_cast<const float*>(view.data), view.capacity / sizeof(float)};
}

using Samples = std::vector<size_t>;

// Up to `count` of them, of which any first few are spread evenly.
Samples spread(const Samples& samples, size_t count);

class Workshop {
 public:
  // With fewer samples than this, none can be spared for judging alone.
  static constexpr size_t kLeastToHoldOut = 8;
  static constexpr size_t kHeldOutRuns = 4;

  Workshop(const Calibration& calibration, int threads, bool holds_out, bool is_stream);

  const Calibration& calibration() const { return calibration_; }
  size_t sample_count() const { return calibration_.sample_count; }
  // The samples that set the ranges and the weights, and the others, each in order.
  const Samples& fitting() const { return fitting_; }
  const Samples& held_out() const { return held_out_; }
  int threads() const { return pool_.threads(); }
  // Whether the model has states, so that each sample is the step after the one before.
  bool is_stream() const { return is_stream_; }

  // A task may throw.
  void in_parallel(int64_t count, const std::function<void(int64_t)>& task);

  // Each of the two passes over the samples takes a step for each, and the search as many again. The caller
  // may cancel at any of these calls.
  void advance(size_t steps) { report(std::min(done_ + steps, total() - 1)); }
  void searched(double share);
  void finish() { report(total()); }

 private:
  size_t total() const { return 3 * sample_count(); }
  void report(size_t done);

  const Calibration& calibration_;
  ThreadPool pool_;
  bool is_stream_;
  Samples fitting_;
  Samples held_out_;
  size_t done_ = 0;
};

// Runs the model, in float32 unless the runtime is another, and shows some of its tensors.
class Observer {
 public:
  Observer(ModelFile file, const Values& tensors, Workshop& workshop, const char* runtime = "cpu-fp32");

  // A stream also takes the steps that lead there, so its samples must come in order.
  void run(size_t sample);
  TensorView view(ValueId id) const { return player_.shown(places_.at(id)); }
  // What the last step started from: every state, and those that its sample reset or wrote.
  const StateValues& states() const { return player_.states(); }
  const StateValues& written_states() const { return written_; }

 private:
  void take_step(size_t sample);

  Workshop& workshop_;
  std::map<ValueId, size_t> places_;
  // For a stream, the session that the caller binds its samples to. It never runs.
  std::unique_ptr<Session> lent_;
  Player player_;
  std::map<size_t, uint64_t> state_edits_;
  StateValues written_;
  size_t next_step_ = 0;
};

}  // namespace staffa
