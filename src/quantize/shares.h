// How much of each output's noise comes from each part of a model.
#pragma once

#include "quantize/candidate.h"
#include "quantize/judge.h"

namespace staffa {

using Shares = std::map<Part, Noises>;

// Rounds parts alone in the float32 model. A small model gets a run for each part. A large one gets a fixed
// number of runs, so that time grows only with its size: they start with stretches of parts, and halve the
// noisiest.
class ShareMeter {
 public:
  // It uses the samples that were `measured` to be worst.
  ShareMeter(Candidate& candidate, const std::vector<Judged>& judged, Noises goal,
             const Measurement& measured, Workshop& workshop);

  // `parts` are in the model's order.
  Shares measure(const std::vector<Part>& parts, Precision precision, size_t most_runs);

 private:
  double guess(Part part, Precision precision) const;

  Candidate& candidate_;
  Noises goal_;
  Judge judge_;
};

// The largest of `noises` over `goal`, output by output.
double excess(const Noises& noises, const Noises& goal);

}  // namespace staffa
