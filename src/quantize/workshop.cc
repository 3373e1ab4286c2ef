#include "quantize/workshop.h"

#include <bit>
#include <cmath>
#include <exception>
#include <numbers>
#include <utility>

namespace staffa {

// It counts with the bits reversed.
Samples spread(const Samples& samples, size_t count) {
  count = std::min(count, samples.size());
  Samples chosen;
  const int bits = std::bit_width(count);
  for (size_t number = 0; number < size_t{1} << bits; ++number) {
    size_t place = 0;
    for (int bit = 0; bit < bits; ++bit) place = 2 * place + (number >> bit & 1);
    if (place < count) chosen.push_back(samples[place * samples.size() / count]);
  }
  return chosen;
}

Workshop::Workshop(const Calibration& calibration, int threads, bool holds_out, bool is_stream)
    : calibration_(calibration), pool_(thread_count(threads)), is_stream_(is_stream) {
  // A stream's steps are short, and each says less.
  const size_t most_held_out = is_stream ? 1024 : 256;
  const size_t all = sample_count();
  const size_t count = holds_out && all >= kLeastToHoldOut ? std::min(all / 4, most_held_out) : 0;
  // Neighbours are often alike, as frames of one film are, so they are held out in a few unbroken runs. The
  // places of those fall into no pattern with the order of the samples.
  const size_t runs = std::min(count, kHeldOutRuns);
  for (size_t run = 0; run < runs; ++run) {
    const size_t length = count * (run + 1) / runs - count * run / runs;
    const size_t room = all * (run + 1) / runs - all * run / runs - length + 1;
    const size_t first = all * run / runs +
                         static_cast<size_t>(static_cast<double>(room) *
                                             std::fmod(static_cast<double>(run + 1) / std::numbers::phi, 1));
    for (size_t i = 0; i < length; ++i) held_out_.push_back(first + i);
  }
  for (size_t sample = 0; sample < all; ++sample) {
    if (!std::ranges::binary_search(held_out_, sample)) fitting_.push_back(sample);
  }
}

void Workshop::in_parallel(int64_t count, const std::function<void(int64_t)>& task) {
  std::vector<std::exception_ptr> thrown(threads());
  pool_.run(count, [&](int64_t index, int thread) {
    try {
      task(index);
    } catch (...) {
      thrown[thread] = std::current_exception();
    }
  });
  for (const std::exception_ptr& error : thrown) {
    if (error) std::rethrow_exception(error);
  }
}

void Workshop::searched(double share) {
  report(std::min(2 * sample_count() + static_cast<size_t>(share * static_cast<double>(sample_count())),
                  total() - 1));
}

void Workshop::report(size_t done) {
  done_ = std::max(done_, done);
  calibration_.on_progress(done_, total());
}

Observer::Observer(ModelFile file, const Values& tensors, Workshop& workshop, const char* runtime)
    : workshop_(workshop),
      lent_(workshop.is_stream()
                ? std::make_unique<Session>(Model(file), SessionOptions{.runtimes = runtime, .threads = 1})
                : nullptr),
      player_(std::move(file), tensors, Loop::kFedBack,
              {.runtimes = runtime, .threads = workshop.threads(), .checks_inputs = false}) {
  for (size_t i = 0; i < tensors.size(); ++i) places_[tensors[i]] = i;
}

void Observer::run(size_t sample) {
  if (lent_ == nullptr) return take_step(sample);
  if (sample < next_step_) fail(Status::kInternal, "a stream cannot go back to an earlier step");
  while (next_step_ <= sample) take_step(next_step_++);
}

void Observer::take_step(size_t sample) {
  Session& bound = lent_ != nullptr ? *lent_ : player_.session();
  bound.unbind_inputs();
  workshop_.calibration().bind_sample(sample, bound);
  with_context(
      [&] { return workshop_.calibration().name_sample(sample); },
      [&] {
        written_.clear();
        const Graph& graph = bound.model().graph();
        for (size_t state = 0; state < graph.states.size(); ++state) {
          const auto [known, is_new] = state_edits_.try_emplace(state);
          if (std::exchange(known->second, bound.state_edits(state)) != bound.state_edits(state) || is_new)
            written_.emplace(state, copy_of(bound.read_state(state)));
        }
        for (size_t i = 0; lent_ != nullptr && i < graph.caller_inputs().size(); ++i)
          player_.session().bind_input(i, bound.input(i));
        player_.step(written_);
      });
}

}  // namespace staffa
