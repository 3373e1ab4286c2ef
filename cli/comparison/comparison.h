// Two models, or one on two runtimes: how their outputs and their tensors differ, and which layers cause
// that.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>

#include "comparison/reading.h"
#include "report.h"

namespace staffa::cli {

// One tensor in one of the two.
struct LayerSide {
  std::string runtime;
  int bits = 32;
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
  double milliseconds = 0;
  int64_t packets = 0;
};

struct Rounding {
  float operator()(float value) const {
    return scale * std::clamp(std::nearbyint(value / scale), lowest_step, highest_step);
  }

  float scale;
  float lowest_step;  // The ends of its range, in steps from zero.
  float highest_step;
};

struct ComparedLayer {
  double sqnr() const { return agreement.sqnr(); }

  std::string name;
  std::string op;
  std::string tensor;
  std::vector<std::string> inputs;
  size_t place = 0;  // In the order of running.
  // Set for an input that only B rounds, which counts as a layer of its own.
  std::optional<Rounding> input_rounding;
  std::array<LayerSide, 2> sides;
  Agreement agreement;
  std::optional<double> loss;   // The decibels by which it is worse than its worst input.
  std::optional<size_t> cause;  // The one that it belongs to.
};

struct ComparedOutput {
  std::string name;
  bool is_stated = false;
  std::unique_ptr<Reading> reading;
  Agreement agreement;
  std::string worst_sample;
  Agreement on_worst_sample;
};

// A whole output, or one of the parts that its reading has.
struct OutputPart {
  // "output0 (boxes)"
  std::string label() const { return part.empty() ? output : output + " (" + part + ")"; }

  std::string output;
  std::string part;
};

// Layers that run one after another, and what they cost the outputs. The costliest are single layers.
struct Cause {
  size_t size() const { return end - begin; }

  size_t begin = 0;
  size_t end = 0;
  double share = 0;  // Of the error of all outputs.
  // For each part of the outputs: its share of that part's error, and the SQNR that it alone would leave.
  std::vector<double> part_shares;
  std::vector<double> part_sqnrs;
};

struct Comparison {
  // The causes that deserve a reader's eye, which are the first few.
  std::span<const Cause> main_causes(size_t most) const;
  // The part of the outputs that a cause harms most.
  static size_t most_harmed(const Cause& cause);
  // The costliest first, or else those with the least SQNR.
  std::vector<const ComparedLayer*> ranked_layers() const;

  std::array<std::string, 2> models;
  std::array<std::string, 2> runtimes;
  std::array<bool, 2> is_emulated{};
  size_t samples = 0;
  std::vector<ComparedOutput> outputs;
  std::vector<ComparedLayer> layers;  // In the order of running.

  size_t attributed_samples = 0;
  std::vector<OutputPart> parts;
  std::vector<Cause> causes;       // The costliest first. Empty if the outputs are the same.
  std::vector<std::string> notes;  // What could not be measured, and why.
};

Comparison compare_models(const Options& options);

}  // namespace staffa::cli
