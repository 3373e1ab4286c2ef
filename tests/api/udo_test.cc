// User-defined operators through the C API, with the plain package.
#include <gmock/gmock.h>

#include <thread>

#include "api/models.h"
#include "support/environment.h"

namespace staffa::testing {
namespace {

TEST(UserDefined, FollowsEachRebindingAndOutlivesItsModel) {
  const Shape shape = {3};
  for (const std::string& runtime : usable({"cpu", "dsp"})) {
    Session session(copying_model(), {.runtimes = runtime});
    const std::vector<Floats> inputs = {{1, 2, 3}, {4, 5, 6}};
    std::vector<Floats> outputs(2, Floats(3));
    for (size_t i = 0; i < inputs.size(); ++i) {
      session.bind_input(0, tensor(inputs[i], shape));
      session.bind_output(0, tensor(outputs[i], shape));
      session.run();
    }
    EXPECT_EQ(outputs, inputs) << runtime;
  }
}

// The package refuses a second init, and traps on a call after its termination.
TEST(UserDefined, ThreadsLoadAndUnloadOnePackage) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([t] {
      const Shape shape = {3};
      for (int round = 0; round < 20; ++round) {
        const Floats input = {static_cast<float>(t), static_cast<float>(round), 7};
        Session session(copying_model(),
                        {.runtimes = t < 2 && round < 3 ? usable({"dsp", "cpu"})[0] : "cpu", .threads = 1});
        session.bind_input(0, tensor(input, shape));
        session.run();
        EXPECT_THAT(elements<float>(session.output(0)), ::testing::ElementsAreArray(input));
      }
    });
  }
}

TEST(UserDefined, IsLoadedAgainAfterACrashOfTheDsp) {
  const Floats input = {1, 2, 3};
  Session session(copying_model(), {.runtimes = "dsp"});
  session.bind_input(0, tensor(input, Shape{3}));
  const ScopedVariable fault("STAFFA_EMULATOR_FAULT", "invoke.4@1=crash");
  EXPECT_EQ(staffa_session_run(session.get()), STAFFA_DEVICE_ERROR);
  session.run();
  EXPECT_EQ(output_of(session), input);
}

TEST(UserDefined, BadArgumentsAreErrors) {
  const Builder builder(17);
  EXPECT_EQ(staffa_builder_add_udo_library(builder.get(), nullptr), STAFFA_INVALID_ARGUMENT);
  EXPECT_EQ(staffa_builder_add_udo_library(builder.get(), ""), STAFFA_INVALID_ARGUMENT);
  EXPECT_EQ(staffa_builder_add_udo_library(builder.get(), "/no/such/library.so"), STAFFA_IO_ERROR);
  EXPECT_EQ(staffa_builder_add_udo_config(builder.get(), "{\n,"), STAFFA_INVALID_ARGUMENT);
  EXPECT_STREQ(staffa_last_error(), "it is not valid JSON at line 2");
}

}  // namespace
}  // namespace staffa::testing
