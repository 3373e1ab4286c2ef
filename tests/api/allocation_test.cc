// A steady run allocates nothing. This file replaces `operator new` for the whole program, to count.
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>

#include "api/models.h"

namespace {
std::atomic<int64_t> allocations = 0;
}

[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  ++allocations;
  return std::malloc(bytes);
}
[[gnu::noinline]] void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace staffa::testing {
namespace {

TEST(SteadyRun, AllocatesNothingAroundAUserDefinedOperator) {
  const Shape shape = {3};
  const Floats input = {1, 2, 3};
  for (const char* runtime : {"cpu", "dsp"}) {
    Session session(copying_model(), {.runtimes = runtime});
    session.bind_input(0, tensor(input, shape));
    session.run();
    const int64_t before = allocations;
    session.run();
    EXPECT_EQ(allocations, before) << runtime;
  }
}

TEST(SteadyRun, AllocatesNothing) {
  Model model = quantized_small_network();
  model.set_preparation("x", defaults<staffa_preparation>());
  const Shape shape = small_input_shape();
  const Floats input = small_input(1);
  const std::vector<uint8_t> pixels(40 * 30);
  const staffa_frame frame{.struct_size = sizeof(frame),
                           .format = STAFFA_PIXELS_GREY,
                           .width = 40,
                           .height = 30,
                           .planes = {pixels.data()}};
  for (const char* runtime : {"reference", "cpu", "cpu-fp32", "dsp"}) {
    Session session(model, {.runtimes = runtime, .threads = 2});
    const auto count_in_one_round = [&] {
      const int64_t before = allocations;
      session.bind_input(0, tensor(input, shape));
      session.run();
      session.set_frame(0, frame);
      session.run();
      session.output(0);
      return allocations - before;
    };
    EXPECT_GT(count_in_one_round(), 0) << "the library's allocations are not being counted";
    EXPECT_EQ(count_in_one_round(), 0) << runtime;
  }
}

TEST(SteadyRun, AllocatesNothingInAStream) {
  const Floats input = stream_input(1);
  for (const Model& model : {quantized_stream(summing_stream()), quantized_stream(attending_stream(8))}) {
    for (const char* runtime : {"cpu", "dsp"}) {
      Session session(model, {.runtimes = runtime});
      session.bind_input(0, tensor(input, Shape{1, 1, 8}));
      session.run();
      const int64_t before = allocations;
      for (int step = 0; step < 3; ++step) session.run();
      EXPECT_EQ(allocations, before) << runtime;
    }
  }
}

TEST(SteadyRun, AllocatesNothingWhereSizesDependOnData) {
  Session session(Builder(17)
                      .input("x", STAFFA_FLOAT32, {4})
                      .node("NonZero", {"x"}, {"at"})
                      .node("Neg", {"at"}, {"y"})
                      .output("y")
                      .finish());
  const Shape shape = {4};
  const std::vector<Floats> inputs = {{0, 1, 0, 1}, {1, 1, 0, 1}};
  const auto count_in_one_round = [&] {
    const int64_t before = allocations;
    for (size_t i = 0; i < inputs.size(); ++i) {
      session.bind_input(0, tensor(inputs[i], shape));
      session.run();
      EXPECT_EQ(session.output(0).shape[1], i + 2);
    }
    return allocations - before;
  };
  EXPECT_GT(count_in_one_round(), 0);
  EXPECT_EQ(count_in_one_round(), 0);
}

}  // namespace
}  // namespace staffa::testing
