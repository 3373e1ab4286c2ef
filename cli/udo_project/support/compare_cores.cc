// Runs each operator of test_cases.cc in a model of one node on every core, and compares with the CPU's
// floats.
#include <cmath>
#include <cstdio>
#include <random>

#include "test_case.h"

namespace {

using Reals = std::vector<float>;

staffa::Model make_model(const TestCase& test, const std::string& library) {
  staffa::Builder builder(17);
  builder.udo_library(library);
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (const TestInput& input : test.inputs) {
    const std::string& name = inputs.emplace_back("input" + std::to_string(inputs.size()));
    if (input.constant.empty()) builder.input(name, STAFFA_FLOAT32, input.shape);
    if (!input.constant.empty()) builder.constant(name, staffa::tensor(input.constant, input.shape));
  }
  while (outputs.size() < test.output_count)
    builder.output(outputs.emplace_back("output" + std::to_string(outputs.size())));
  return builder.node(test.type, inputs, outputs, test.attributes).finish();
}

// Odd sixteenths from 0 to 4, which every type can come near.
std::vector<Reals> make_sample(const staffa::Model& model) {
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat.
  std::vector<Reals> sample;
  for (const staffa_port* input : model.inputs()) {
    int64_t count = 1;
    for (const int64_t size : std::span(input->shape, input->rank)) count *= size;
    for (float& real : sample.emplace_back(count)) real = static_cast<float>(random() % 32 * 2 + 1) / 16;
  }
  return sample;
}

void bind_sample(staffa::SessionRef session, const std::vector<Reals>& sample) {
  for (size_t i = 0; i < sample.size(); ++i) {
    const staffa_port& port = *session.inputs()[i];
    session.bind_input(i, staffa::tensor(sample[i], std::span(port.shape, port.rank)));
  }
}

// All outputs, one after another. With one runtime listed, nothing can fall back.
Reals run(const staffa::Model& model, const std::string& runtime, const std::vector<Reals>& sample) {
  staffa::Session session(model, {.runtimes = runtime});
  bind_sample(session, sample);
  session.run();
  Reals results;
  for (size_t i = 0; i < session.outputs().size(); ++i) {
    const staffa_tensor output = session.output(i);
    const auto append = [&](const auto& elements) {
      results.insert(results.end(), elements.begin(), elements.end());
    };
    if (output.type == STAFFA_INT32) append(staffa::elements<int32_t>(output));
    if (output.type == STAFFA_UINT32) append(staffa::elements<uint32_t>(output));
    if (output.type == STAFFA_FLOAT32) append(staffa::elements<float>(output));
  }
  return results;
}

double decibels(const Reals& got, const Reals& due) {
  if (got.size() != due.size()) return NAN;
  double signal = 0;
  double noise = 0;
  for (size_t i = 0; i < due.size(); ++i) {
    signal += double{due[i]} * due[i];
    noise += (double{got[i]} - due[i]) * (double{got[i]} - due[i]);
  }
  return 10 * std::log10(signal / noise);
}

bool passes(const TestCase& test, const std::string& library) {
  const staffa::Model model = make_model(test, library);
  const std::vector<Reals> sample = make_sample(model);
  const Reals due = run(model, "cpu-fp32", sample);
  const staffa::Model quantized =
      model.quantize({.sample_count = 1, .bind_sample = [&](size_t, staffa::SessionRef session) {
                        bind_sample(session, sample);
                      }});
  bool all_agree = true;
  for (const std::string& runtime : test.runtimes) {
    try {
      const double figure = decibels(run(runtime == "gpu" ? model : quantized, runtime, sample), due);
      const bool agrees = figure >= test.least_decibels;
      std::printf("%s on %s: %.1f dB against float32%s\n", test.type.c_str(), runtime.c_str(), figure,
                  agrees ? "" : ": FAILED");
      all_agree = all_agree && agrees;
    } catch (const staffa::Exception& error) {
      if (error.status() != STAFFA_UNAVAILABLE) throw;
      std::printf("%s on %s: not tested, since %s\n", test.type.c_str(), runtime.c_str(), error.what());
    }
  }
  return all_agree;
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2) throw std::runtime_error("name the registration library");
  bool all_pass = true;
  for (const TestCase& test : test_cases()) all_pass = passes(test, arguments[1]) && all_pass;
  return all_pass ? 0 : 1;
} catch (const std::exception& error) {
  std::printf("FAILED: %s\n", error.what());
  return 1;
}
