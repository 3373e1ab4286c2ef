// Two models, or one on two runtimes, tensor by tensor.
#pragma once

#include <array>
#include <limits>
#include <optional>

#include "options.h"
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

struct ComparedLayer {
  // Infinite where the two are the same.
  double sqnr() const;

  std::string name;
  std::string op;
  std::string tensor;
  std::vector<std::string> inputs;
  size_t place = 0;  // In the order of running.
  std::array<LayerSide, 2> sides;
  double signal = 0;
  double noise = 0;
  double largest_error = 0;
  std::optional<double> loss;  // The decibels by which it is worse than its worst input.
};

struct Comparison {
  std::array<std::string, 2> models;
  std::array<std::string, 2> runtimes;
  std::array<bool, 2> is_emulated{};
  size_t samples = 0;
  std::vector<ComparedLayer> layers;  // Worst first.
};

Comparison compare_models(const Options& options);

// "31.4", "same" or "no match".
std::string sqnr_text(double sqnr);
std::string range_text(const LayerSide& side);
// "dsp, 8 bits"
std::string placement_text(const LayerSide& side);
// Packets where the DSP is emulated, since its time there says nothing.
std::string cost_text(const LayerSide& side);

// It needs no other file, and runs no script.
std::string comparison_page(const Comparison& comparison);

}  // namespace staffa::cli
