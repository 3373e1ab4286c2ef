// Small models, made through the public API.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "staffa/staffa.hpp"

namespace staffa::testing {

using Shape = std::vector<int64_t>;
using Floats = std::vector<float>;

// Those of `runtimes` that the tests can use here. Windows has no emulator of the DSP.
std::vector<std::string> usable(std::vector<std::string> runtimes);

// A name in the folder for temporary files that no other test has.
std::string scratch_path(const std::string& ending);

// "x", [batch, 3, 8, 6] -> Conv "conv" -> Relu "relu" -> MaxPool "pool" -> Flatten "flat" -> Gemm "y",
// [batch, 7]
Model small_network(int64_t batch = 1);
Shape small_input_shape(int64_t batch = 1);
Floats small_input(uint32_t seed, int64_t batch = 1);
Model quantized_small_network(int64_t batch = 1);

// "x", [3] -> the plain package's Copy -> "y"
Model copying_model();

// These two take "x", [1, 1, 8]. The first is a leaky sum, "sum", which it also gives through a Tanh. The
// second attends to all of its inputs so far, with two heads, and keeps the caches "keys" and "values".
Model summing_stream();
Model attending_stream(int64_t capacity);
Floats stream_input(uint32_t step);
// On streams of four steps.
Model quantized_stream(const Model& model);

// Calibrates a model that has one input.
Model quantized_on(const Model& model, const std::vector<Floats>& samples, const Shape& shape);

template <typename T = float>
std::vector<T> output_of(const SessionRef& session, size_t index = 0) {
  const std::span<const T> values = elements<T>(session.output(index));
  return {values.begin(), values.end()};
}

// The first output, from a new session.
Floats run_once(const Model& model, const Floats& input, const Shape& shape,
                const std::string& runtimes = "cpu");

}  // namespace staffa::testing
