#include "quantize/workshop.h"

#include <cmath>
#include <exception>
#include <numbers>

namespace staffa {

Workshop::Workshop(const Calibration& calibration, int threads, bool holds_out)
    : calibration_(calibration), pool_(thread_count(threads)) {
  constexpr size_t kMostHeldOut = 64;
  const size_t all = sample_count();
  const size_t count = holds_out && all >= kLeastToHoldOut ? std::min(all / 4, kMostHeldOut) : 0;
  // One from each stretch, at a place that falls into no pattern with the order of the samples.
  for (size_t i = 0; i < count; ++i) {
    const size_t first = all * i / count;
    const auto length = static_cast<double>(all * (i + 1) / count - first);
    held_out_.push_back(
        first + static_cast<size_t>(length * std::fmod(static_cast<double>(i + 1) / std::numbers::phi, 1)));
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

Model showing(ModelFile file, const Values& tensors) {
  file.graph.outputs.clear();
  for (const ValueId id : tensors)
    file.graph.outputs.push_back({.name = std::to_string(file.graph.outputs.size()), .value = id});
  return Model(std::move(file));
}

Observer::Observer(ModelFile file, const Values& tensors, Workshop& workshop)
    : workshop_(workshop),
      session_(showing(std::move(file), tensors),
               {.runtimes = "cpu-fp32", .threads = workshop.threads(), .checks_inputs = false}) {
  for (size_t i = 0; i < tensors.size(); ++i) places_[tensors[i]] = i;
}

void Observer::run(size_t sample) {
  session_.unbind_inputs();
  workshop_.calibration().bind_sample(sample, session_);
  with_context([&] { return workshop_.calibration().name_sample(sample); }, [&] { session_.run(); });
}

}  // namespace staffa
