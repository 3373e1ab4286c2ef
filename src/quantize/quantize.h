// Makes an 8-bit model from a float32 one: measures each tensor's range on samples, then chooses encodings.
#pragma once

#include <functional>
#include <map>

#include "runtime/session.h"

namespace staffa {

// Samples are read one at a time, so memory does not grow with their number.
struct Calibration {
  size_t sample_count = 0;
  // Binds every input of `session` to the sample. Its memory must last until the next call.
  std::function<void(size_t index, Session& session)> bind_sample;
  std::function<std::string(size_t index)> name_sample;
  // Called after each sample.
  std::function<void(size_t done)> on_progress;
};

// Always includes zero, so that padding is exact.
struct Range {
  float low = 0;
  float high = 0;

  // False when a value is not finite.
  bool include(std::span<const float> values);
};

// The range of each float32 activation.
std::map<ValueId, Range> calibrate(const Model& model, const Calibration& calibration, int threads);

// Gives those values encodings, and stores weights, biases and other constant operands as codes.
void assign_encodings(Graph& graph, std::map<ValueId, Range> ranges);

Model quantize(const Model& model, const Calibration& calibration, int threads);

}  // namespace staffa
