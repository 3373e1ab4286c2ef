// The two models, with their runtimes and the samples.
#pragma once

#include "comparison/comparison.h"
#include "samples.h"

namespace staffa::cli {

// Side 0 is A, and side 1 is B.
struct Subjects {
  static Subjects open(const Options& options);

  // A session that gives these tensors, or else the model's own outputs.
  Session session(size_t side, const std::vector<std::string>& tensors = {}) const;
  // The session's outputs may refer to the sample, which lasts until the next call.
  void run(SessionRef session, size_t sample);

  std::array<Options, 2> options;
  std::array<Model, 2> models;
  std::vector<Sample> samples;
  SampleBinder binder;
};

std::vector<std::string> names_of(const std::vector<ComparedOutput>& outputs);

// Each of the three steps fills in its part of the comparison, in this order.
void compare_layers(Subjects& subjects, Comparison& comparison);
// It gives the samples' indices, from the one that the outputs differ on most.
std::vector<size_t> compare_outputs(Subjects& subjects, Comparison& comparison);
void find_causes(Subjects& subjects, std::span<const size_t> samples, Comparison& comparison);

}  // namespace staffa::cli
