#include <algorithm>
#include <cmath>

#include "staffa/staffa.hpp"
#include "tools.h"

namespace staffa::snpe {
namespace {

// A small quantised convolution, on inputs and weights that halves hold exactly.
class Probe {
 public:
  Probe() : input_(ramp(4 * 6 * 6)), model_(quantized()) {}

  const Model& model() const { return model_; }

  std::vector<float> result_on(const std::string& runtime) const {
    Session session(model_, {.runtimes = runtime});
    session.bind_input(0, tensor(input_, shape_));
    session.run();
    const std::span<const float> output = elements<float>(session.output(0));
    return {output.begin(), output.end()};
  }

 private:
  static std::vector<float> ramp(size_t count) {
    std::vector<float> values(count);
    for (size_t i = 0; i < count; ++i) values[i] = static_cast<float>(i * 7 % 17) / 8 - 1;
    return values;
  }

  Model quantized() const {
    const std::vector<float> weights = ramp(4 * 4 * 3 * 3);
    return Builder(17)
        .input("x", STAFFA_FLOAT32, shape_)
        .constant("w", tensor(weights, std::vector<int64_t>{4, 4, 3, 3}))
        .node("Conv", {"x", "w"}, {"y"})
        .output("y")
        .finish()
        .quantize({.sample_count = 1,
                   .bind_sample = [&](size_t,
                                      SessionRef session) { session.bind_input(0, tensor(input_, shape_)); },
                   .activation_bits = 8});
  }

  std::vector<int64_t> shape_ = {1, 4, 6, 6};
  std::vector<float> input_;
  Model model_;
};

// The DSP must give the reference's bytes. The GPU rounds its inputs, weights and results to halves.
void test_runtime(const Probe& probe, const std::string& runtime) {
  const bool is_gpu = runtime == "gpu";
  const std::vector<float> due = probe.result_on(is_gpu ? "cpu-fp32" : "reference");
  const float allowed =
      is_gpu ? 0x1p-8F * std::abs(std::ranges::max(due, {}, [](float y) { return std::abs(y); })) : 0;
  if (!std::ranges::equal(probe.result_on(runtime), due,
                          [&](float a, float b) { return std::abs(a - b) <= allowed; }))
    fail("its results are wrong");
}

bool validate_runtime(const Probe& probe, const std::string& title, const std::string& runtime, bool tests) {
  std::string stage = "Runtime " + title + " Prerequisites";
  try {
    const Session session(probe.model(), {.runtimes = runtime});
    fmt::print("{}: Present.\n", stage);
    for (const std::string& note : split_at(session.notes(), '\n')) fmt::print("  {}\n", note);
    if (!tests) return true;
    stage = "Unit Test on the runtime " + title;
    test_runtime(probe, runtime);
    fmt::print("{}: Passed.\n", stage);
    return true;
  } catch (const std::runtime_error& error) {
    fmt::print("{}: {}.\n  {}\n", stage, stage.starts_with("Unit") ? "Failed" : "Absent", error.what());
    return false;
  }
}

void validate_platform(const Arguments& arguments) {
  arguments.required("runtime");
  const std::string wanted = arguments.choice("runtime", {"all", "gpu", "dsp", "aip"});
  if (arguments.has("libVersion")) fmt::print("Library Version: Staffa {}\n", staffa_version());
  const Probe probe;
  std::vector<std::string> failed;
  for (const auto& [name, title, runtime] :
       {std::array{"gpu", "GPU", "gpu"}, {"dsp", "DSP", "dsp"}, {"aip", "AIP", "AIP_FIXED8_TF"}}) {
    if ((wanted == "all" || wanted == name) &&
        !validate_runtime(probe, title, runtime, arguments.has("testRuntime")))
      failed.emplace_back(title);
  }
  std::fflush(stdout);
  if (!failed.empty()) fail("this machine does not run {}", fmt::join(failed, " or "));
}

}  // namespace

Tool platform_validator() {
  using enum Flag::Effect;
  return {{{"runtime", 1, 1, kFollowed, "gpu, dsp, aip or all"},
           {"testRuntime", 0, 0, kFollowed, "Runs a small network on it, and checks the result"},
           {"libVersion", 0, 0, kFollowed, "Prints Staffa's version"},
           {"coreVersion", 0, 0, kNone, "the core's version is not reported"},
           {"targetPath", 1, 1, kNone, "nothing is written"},
           {"debug", 0, 0, kNone, "there are no logs beyond the notes and errors"}},
          validate_platform};
}

}  // namespace staffa::snpe
