// The command line, parsed. `main.cc` fills it in, and each command reads its part.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace staffa::cli {

// Each is "VALUE" for every image input, or "NAME=VALUE" for one.
struct PreparationFlags {
  std::vector<std::string> mean;
  std::vector<std::string> deviation;
  std::vector<std::string> fit;
  std::vector<std::string> layout;
  std::vector<std::string> fill;
  std::vector<std::string> bgr_inputs;
  bool bgr = false;
};

// In the order of staffa_range_rule.
constexpr std::array<std::string_view, 4> kRangeRules = {"least-error", "min-max", "percentile", "tf"};

struct QuantizationFlags {
  std::string calibration;
  std::string activations = "auto";
  std::vector<std::string> precisions;  // Each is "TENSOR=8", "TENSOR=16" or "TENSOR=float".
  std::vector<std::string> targets;     // Each is "DB" for every output, or "OUTPUT=DB" for one.
  std::string ranges{kRangeRules[0]};
  double percentile = 0;  // 0 when it was not given.
  bool no_equalization = false;
  bool no_compensation = false;
  bool no_bias_correction = false;
  std::string encodings;
};

// In the order of OutputKind.
constexpr std::array<std::string_view, 6> kOutputKinds = {"values", "classes", "mask",
                                                          "yolov5", "yolov8",  "yolox"};

struct ComparisonFlags {
  std::vector<std::string> output_kinds;  // Each is "KIND" for every output, or "OUTPUT=KIND" for one.
  double score_threshold = 0.25;
  size_t attribution_samples = 8;
};

struct Options {
  std::string model;
  std::vector<std::string> outputs;
  std::vector<std::string> input_shapes;
  std::vector<std::string> states;  // Each is "OUTPUT=INPUT".
  int64_t capacity = 0;             // 0 when it was not given.
  std::vector<std::string> udo_libraries;
  std::vector<std::string> udo_configs;
  std::string signature;
  PreparationFlags preparation;
  int threads = 0;
  bool json = false;
  bool map_files = false;

  std::string runtime;  // Empty when it was not given.
  std::string profile = "balanced";
  std::string priority = "normal";
  uint32_t timeout_ms = 0;
  bool no_input_check = false;
  bool thorough = false;
  std::string trace;
  bool models_memory = false;
  std::string destination;
  std::string destination_flag = "-o";  // For messages.
  std::vector<std::string> samples;
  std::string raw_layout;
  std::string buffer_type = "FLOAT";
  QuantizationFlags quantization;
  std::string labels;
  size_t top = 5;
  size_t runs = 0;  // 0 when it was not given.

  // `compare` runs `model` on `first_runtime`, and `second_model` on `runtime`.
  std::string second_model;
  std::string first_runtime;
  std::string page;
  ComparisonFlags comparison;
};

void convert(const Options& options);
void quantize(const Options& options);
void wrap(const Options& options);
void run(const Options& options);
void bench(const Options& options);
void info(const Options& options);
void compare(const Options& options);
void doctor(const Options& options);
void new_udo_project(const Options& options);

}  // namespace staffa::cli
