#include "api/models.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "support/random.h"

namespace staffa::testing {

#ifdef _WIN32
constexpr bool kHasEmulator = false;
constexpr const char* kRegistration = "UdoPlainReg.dll";
#else
constexpr bool kHasEmulator = true;
constexpr const char* kRegistration = "libUdoPlainReg.so";
#endif

std::vector<std::string> usable(std::vector<std::string> runtimes) {
  if (!kHasEmulator) std::erase(runtimes, "dsp");
  return runtimes;
}

std::string scratch_path(const std::string& ending) {
  return ::testing::TempDir() + "staffa-" + std::to_string(std::random_device()()) + ending;
}

Shape small_input_shape(int64_t batch) { return {batch, 3, 8, 6}; }
Floats small_input(uint32_t seed, int64_t batch) { return Random(seed).reals(batch * 3 * 8 * 6); }

Model small_network(int64_t batch) {
  Random random(7);
  return Builder(17)
      .input("x", STAFFA_FLOAT32, small_input_shape(batch))
      .constant("kernel", tensor(random.reals(5 * 3 * 3 * 3), Shape{5, 3, 3, 3}))
      .constant("matrix", tensor(random.reals(60 * 7), Shape{60, 7}))
      .constant("bias", tensor(random.reals(7), Shape{7}))
      .node("Conv", {"x", "kernel"}, {"conv"}, {{"pads", Shape{1, 1, 1, 1}}})
      .node("Relu", {"conv"}, {"relu"})
      .node("MaxPool", {"relu"}, {"pool"}, {{"kernel_shape", Shape{2, 2}}, {"strides", Shape{2, 2}}})
      .node("Flatten", {"pool"}, {"flat"})
      .node("Gemm", {"flat", "matrix", "bias"}, {"y"})
      .output("y")
      .finish();
}

Model copying_model() {
  const std::filesystem::path build =
      std::filesystem::absolute(::testing::internal::GetArgvs().at(0)).parent_path().parent_path();
  return Builder(17)
      .udo_library((build / "tests" / "plain_package" / kRegistration).string())
      .input("x", STAFFA_FLOAT32, {3})
      .node("Copy", {"x"}, {"y"})
      .declare("y", STAFFA_FLOAT32, {3})
      .output("y")
      .finish();
}

Model summing_stream() {
  Model model = Builder(17)
                    .input("x", STAFFA_FLOAT32, {1, 1, 8})
                    .input("sum", STAFFA_FLOAT32, {1, 1, 8})
                    .constant("half", tensor(Floats{0.5}, {}))
                    .node("Mul", {"sum", "half"}, {"kept"})
                    .node("Add", {"kept", "x"}, {"next"})
                    .node("Tanh", {"next"}, {"y"})
                    .output("next")
                    .output("y")
                    .finish();
  model.add_states({{"next", "sum"}});
  return model;
}

Model attending_stream(int64_t capacity) {
  Model model =
      Builder(23)
          .input("x", STAFFA_FLOAT32, {1, 1, 8})
          .input("keys", STAFFA_FLOAT32, {1, 2, -1, 4})
          .input("values", STAFFA_FLOAT32, {1, 2, -1, 4})
          .node("Neg", {"x"}, {"value"})
          .node("Attention", {"x", "x", "value", "", "keys", "values"}, {"y", "more keys", "more values"},
                {{"q_num_heads", int64_t{2}}, {"kv_num_heads", int64_t{2}}})
          .output("y")
          .output("more keys")
          .output("more values")
          .finish();
  model.add_states({{"more keys", "keys"}, {"more values", "values"}}, capacity);
  return model;
}

Floats stream_input(uint32_t step) {
  Floats input = small_input(step);
  input.resize(8);
  return input;
}

Model quantized_stream(const Model& model) {
  Floats input;
  return model.quantize({.sample_count = 64, .bind_sample = [&](size_t index, SessionRef session) {
                           if (index % 4 == 0) session.reset_state();
                           input = stream_input(1000 + index);
                           session.bind_input(0, tensor(input, Shape{1, 1, 8}));
                         }});
}

Model quantized_on(const Model& model, const std::vector<Floats>& samples, const Shape& shape) {
  return model.quantize(
      {.sample_count = samples.size(),
       .bind_sample = [&](size_t index,
                          SessionRef session) { session.bind_input(0, tensor(samples[index], shape)); },
       .activation_bits = 8});
}

Model quantized_small_network(int64_t batch) {
  return quantized_on(small_network(batch), {small_input(1), small_input(2), small_input(3)},
                      small_input_shape());
}

Floats run_once(const Model& model, const Floats& input, const Shape& shape, const std::string& runtimes) {
  Session session(model, {.runtimes = runtimes});
  session.bind_input(0, tensor(input, shape));
  session.run();
  return output_of(session);
}

}  // namespace staffa::testing
