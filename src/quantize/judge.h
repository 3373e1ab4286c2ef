// Measures a model's noise against a reference, on some of the samples.
#pragma once

#include "quantize/judged.h"
#include "quantize/workshop.h"

namespace staffa {

// For each judged tensor, the energy of its error over that of its values.
using Noises = std::vector<double>;

// Up to 200.
double decibels(double noise);

struct Measurement {
  // On the held-out samples or on all, whichever is worse.
  Noises noises;
  // With a margin for other data, which is wider the more the samples disagree.
  Noises bounds;
  // Each sample's part of the noise on all.
  std::map<size_t, Noises> by_sample;
};

// The held-out samples, and then as many others as are `affordable`. Any first few of either are spread
// evenly. Those of a stream are in order, in unbroken stretches.
Samples samples_to_judge(const Workshop& workshop, size_t affordable);

class Judge {
 public:
  // `reference_tensors` are the judged ones, as `reference` numbers them. It keeps as many of `samples` as
  // fit a fixed amount of memory. A stream runs in its own loop, which starts from the reference's states
  // after each gap in `samples`.
  Judge(const ModelFile& reference, const Values& reference_tensors, std::vector<Judged> judged,
        const Samples& samples, Workshop& workshop);

  size_t samples() const { return probes_.size(); }
  size_t held_out_samples() const;
  // Whether the reference gave only zeros, or nothing, for that judged tensor.
  bool is_silent(size_t index) const;

  Measurement measure(ModelFile file);

 private:
  struct Probe {
    size_t sample;
    bool is_held_out;
    std::vector<OwnedTensor> inputs;
    std::vector<OwnedTensor> results;
    StateValues written;
  };

  double weight_of_centred_noise(size_t index);

  std::vector<Judged> judged_;
  Workshop& workshop_;
  std::vector<Probe> probes_;
  std::vector<double> centred_weights_;
  std::unique_ptr<Player> last_;  // It keeps its packed weights for the next to share.
};

Values tensors_of(const std::vector<Judged>& judged);

}  // namespace staffa
