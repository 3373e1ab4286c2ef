// Memory that the GPU uses in place. tests/test_gpu_driver.py also runs these through the mock driver.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "api/models.h"
#include "support/environment.h"
#include "support/random.h"

namespace staffa::testing {
namespace {

class GpuBuffers : public ::testing::Test {
 protected:
  static constexpr size_t kCount = size_t{8} * 5 * 8;
  static constexpr int64_t kBytes = kCount * sizeof(float);

  // A padded convolution of channels that come first, or else of the input itself.
  Model network(bool has_channels_last = false) const {
    Builder builder(17);
    builder.input("x", STAFFA_FLOAT32, shape)
        .constant("w", tensor(Random(0).reals(size_t{8} * 8 * 9), Shape{8, 8, 3, 3}));
    if (has_channels_last) builder.node("Transpose", {"x"}, {"first"}, {{"perm", Shape{0, 3, 1, 2}}});
    builder.node("Conv", {has_channels_last ? "first" : "x", "w"}, {has_channels_last ? "result" : "y"},
                 {{"pads", Shape(4, 1)}});
    if (has_channels_last) builder.node("Transpose", {"result"}, {"y"}, {{"perm", Shape{0, 2, 3, 1}}});
    return builder.output("y").finish();
  }

  static std::span<float> floats_in(const Buffer& buffer, size_t first = 0) {
    return {reinterpret_cast<float*>(buffer.bytes().data()) + first, kCount};
  }

  static Buffer imported(size_t file_bytes) {
    const int fd = memfd_create("frame", 0);
    EXPECT_EQ(ftruncate(fd, static_cast<off_t>(file_bytes)), 0);
    Buffer buffer = Buffer::import_fd(fd, kBytes);
    close(fd);
    return buffer;
  }

  // Gives the bytes that the run copied.
  int64_t run_between(Session& session, std::span<float> from, std::span<float> to) const {
    session.bind_input(0, tensor(from, shape));
    session.bind_output(0, tensor(to, shape));
    session.run();
    return session.describe().gpu_copied_bytes;
  }

  // It must give the same floats as in ordinary memory.
  int64_t checked_run(Session& session, std::span<float> from, std::span<float> to, uint32_t seed) const {
    Floats input = Random(seed).reals(kCount);
    Floats due(kCount);
    EXPECT_EQ(run_between(session, input, due), 2 * kBytes);
    std::ranges::copy(input, from.begin());
    const int64_t copied = run_between(session, from, to);
    EXPECT_EQ(Floats(to.begin(), to.end()), due);
    return copied;
  }

  const Shape shape = {1, 8, 5, 8};
  const ScopedVariable kernels{"STAFFA_GPU_KERNELS", "images"};
  // With such a driver, every tensor is copied.
  const int64_t least_copied = std::getenv("STAFFA_TEST_GPU_COPIES") != nullptr ? kBytes : 0;
};

TEST_F(GpuBuffers, ATensorThatFillsOneIsNotCopied) {
  for (const bool has_channels_last : {false, true}) {
    Session session(network(has_channels_last), {.runtimes = "gpu"});
    for (uint32_t seed = 0; seed < 2; ++seed) {
      const Buffer from = imported(2 * kBytes);
      const Buffer to = Buffer::allocate(kBytes);
      // What lies after the input is no padding of zeros.
      std::fill_n(floats_in(from).data() + kCount, STAFFA_BUFFER_SLACK / sizeof(float), 1e9F);
      EXPECT_EQ(checked_run(session, floats_in(from), floats_in(to), seed), 2 * least_copied);
      EXPECT_EQ(checked_run(session, floats_in(to), floats_in(from), seed + 2), 2 * least_copied);
      const Floats ran(floats_in(from).begin(), floats_in(from).end());
      std::ranges::fill(floats_in(from), 0);
      session.profile();
      EXPECT_EQ(Floats(floats_in(from).begin(), floats_in(from).end()), ran);
    }
  }
}

TEST_F(GpuBuffers, AnyOtherTensorIsCopied) {
  Session session(network(), {.runtimes = "gpu"});
  const Buffer both = Buffer::allocate(2 * kBytes);
  EXPECT_EQ(checked_run(session, floats_in(both), floats_in(both, kCount), 0), 2 * kBytes);
  // The run would overwrite this input.
  const Buffer one = Buffer::allocate(kBytes);
  EXPECT_EQ(checked_run(session, floats_in(one), floats_in(one), 1), kBytes + least_copied);
}

TEST_F(GpuBuffers, TwoSessionsShareAnInputThatOutlivesThem) {
  const Buffer from = Buffer::allocate(kBytes);
  const Model model = network();
  Floats input = Random(0).reals(kCount);
  std::ranges::copy(input, floats_in(from).begin());
  const auto run_often = [&] {
    Session session(model, {.runtimes = "gpu"});
    Floats due(kCount);
    run_between(session, input, due);
    for (int i = 0; i < 50; ++i) {
      Floats got(kCount);
      run_between(session, floats_in(from), got);
      ASSERT_EQ(got, due);
    }
  };
  const std::jthread other(run_often);
  run_often();
}

}  // namespace
}  // namespace staffa::testing
