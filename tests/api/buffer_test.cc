// Memory that the DSP uses in place.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include "api/models.h"
#include "support/failure.h"
#include "support/random.h"

namespace staffa::testing {
namespace {

using Codes = std::vector<uint8_t>;
using ::testing::HasSubstr;

Codes seeded_codes(uint32_t seed, size_t count) {
  Random random(seed);
  Codes codes(count);
  for (uint8_t& code : codes) code = static_cast<uint8_t>(random.between(0, 255));
  return codes;
}

// "x" -> a Conv for each of `outputs` -> "y0", "y1"..., all images with channels first.
Model image_network(const Shape& shape, int outputs = 1) {
  Builder builder(17);
  builder.input("x", STAFFA_FLOAT32, shape);
  for (int i = 0; i < outputs; ++i) {
    const std::string name = "y" + std::to_string(i);
    builder
        .constant("w" + name, tensor(Random(i).reals(shape[1] * shape[1]), Shape{shape[1], shape[1], 1, 1}))
        .node("Conv", {"x", "w" + name}, {name})
        .output(name);
  }
  return quantized_on(builder.finish(), {Random(1).reals(shape[1] * shape[2] * shape[3])}, shape);
}

Codes codes_on_cpu(const Model& model, const Codes& input, const Shape& shape, size_t output = 0) {
  Session session(model, {.buffer_type = "TF8"});
  session.bind_input(0, tensor(input, shape));
  session.run();
  return output_of<uint8_t>(session, output);
}

Buffer imported_buffer(size_t file_bytes, size_t bytes) {
  const int fd = memfd_create("frame", 0);
  EXPECT_EQ(ftruncate(fd, static_cast<off_t>(file_bytes)), 0);
  Buffer buffer = Buffer::import_fd(fd, bytes);
  close(fd);
  return buffer;
}

class SharedCodes : public ::testing::Test {
 protected:
  // Gives how many bytes the run copied.
  int64_t run_between(const Buffer& from, const Buffer& to, uint32_t seed, size_t offset = 0,
                      int access = PROT_READ | PROT_WRITE) {
    const Codes input = seeded_codes(seed, kBytes);
    auto* source = reinterpret_cast<uint8_t*>(from.bytes().data()) + offset;
    auto* result = reinterpret_cast<uint8_t*>(to.bytes().data()) + offset;
    std::ranges::copy(input, source);
    session.bind_input(0, tensor(STAFFA_UINT8, shape, source, kBytes));
    session.bind_output(0, tensor(STAFFA_UINT8, shape, result, kBytes));
    protect(from, to, access);
    session.run();
    protect(from, to, PROT_READ | PROT_WRITE);
    EXPECT_EQ(Codes(result, result + kBytes), codes_on_cpu(model, input, shape));
    return session.describe().dsp_copied_bytes;
  }

  static void protect(const Buffer& from, const Buffer& to, int access) {
    for (const Buffer* buffer : {&from, &to})
      ASSERT_EQ(mprotect(buffer->bytes().data(), buffer->bytes().size(), access), 0);
  }

  static constexpr size_t kBytes = 1 << 16;
  Shape shape = {1, 4, 128, 128};
  Model model = image_network(shape);
  Session session{model, {.runtimes = "dsp", .buffer_type = "TF8"}};
};

// This process may not touch either buffer during the run, so only the DSP can have.
TEST_F(SharedCodes, AreUsedByTheDspAlone) {
  const Buffer allocated = Buffer::allocate(kBytes + STAFFA_BUFFER_ALIGNMENT);
  const Buffer imported = imported_buffer(2 * kBytes, kBytes + STAFFA_BUFFER_ALIGNMENT);
  EXPECT_EQ(run_between(allocated, imported, 1, 0, PROT_NONE), 0);
  EXPECT_EQ(run_between(imported, allocated, 2, STAFFA_BUFFER_ALIGNMENT, PROT_NONE), 0);
  EXPECT_EQ(session.describe().dsp_calls, 1);
}

TEST_F(SharedCodes, MayBeNewForEachFrame) {
  for (uint32_t frame = 0; frame < 4; ++frame) {
    EXPECT_EQ(run_between(imported_buffer(kBytes + STAFFA_BUFFER_SLACK, kBytes), Buffer::allocate(kBytes),
                          frame, 0, PROT_NONE),
              0);
  }
}

TEST_F(SharedCodes, AreCopiedWhereTheDspCouldNotUseThem) {
  const Buffer roomy = Buffer::allocate(kBytes + 1);
  EXPECT_EQ(run_between(imported_buffer(kBytes, kBytes), roomy, 1), kBytes);
  EXPECT_EQ(run_between(roomy, imported_buffer(kBytes, kBytes), 2), kBytes);
  EXPECT_EQ(run_between(roomy, Buffer::allocate(kBytes + 1), 3, 1), 2 * kBytes);
  EXPECT_EQ(run_between(roomy, roomy, 4), kBytes);
}

TEST(Buffers, ServeFourteenOutputsInPlaceAndLeaveTheirNeighboursAlone) {
  constexpr size_t kOutputs = 16;
  constexpr size_t kBytes = 3 * 5 * 7;
  const Shape shape = {1, 3, 5, 7};
  const Model model = image_network(shape, kOutputs);
  const Codes input = seeded_codes(1, kBytes);
  const Buffer buffer = Buffer::allocate(kOutputs * STAFFA_BUFFER_ALIGNMENT);
  std::ranges::fill(buffer.bytes(), std::byte{0xC3});
  auto* start = reinterpret_cast<uint8_t*>(buffer.bytes().data());
  Session session(model, {.runtimes = "dsp", .buffer_type = "TF8"});
  session.bind_input(0, tensor(input, shape));
  Codes due;
  for (size_t i = 0; i < kOutputs; ++i) {
    session.bind_output(i, tensor(STAFFA_UINT8, shape, start + due.size(), kBytes));
    std::ranges::copy(codes_on_cpu(model, input, shape, i), std::back_inserter(due));
    due.resize((i + 1) * STAFFA_BUFFER_ALIGNMENT, 0xC3);
  }
  session.run();
  EXPECT_EQ(Codes(start, start + due.size()), due);
  EXPECT_EQ(session.describe().dsp_copied_bytes, (1 + kOutputs - 14) * kBytes);
}

TEST(Buffers, NameWhatIsWrong) {
  EXPECT_THAT(failure_of([] { Buffer::allocate(0); }), HasSubstr("a buffer holds 1 to"));
  EXPECT_THAT(failure_of([] { Buffer::allocate(SIZE_MAX); }), HasSubstr("a buffer holds 1 to"));
  EXPECT_THAT(failure_of([] { Buffer::import_fd(-1, 8); }), HasSubstr("descriptor -1: Bad file descriptor"));
  EXPECT_THAT(failure_of([] { imported_buffer(7, 8); }), HasSubstr("holds 7 bytes, not 8"));
}

TEST(Buffers, AreBoundOnEachRuntime) {
  const Model model = quantized_small_network();
  const Shape shape = small_input_shape();
  const Floats input = small_input(1);
  for (const char* runtime : {"reference", "cpu", "dsp"}) {
    Session session(model, {.runtimes = runtime});
    const Buffer shared = Buffer::allocate(input.size() * sizeof(float));
    std::ranges::copy(std::as_bytes(std::span(input)), shared.bytes().begin());
    Floats output(7);
    const int fd = memfd_create("result", 0);
    ASSERT_EQ(ftruncate(fd, 28), 0);
    const Buffer imported = Buffer::import_fd(fd, 28);
    session.bind_input(0, tensor(STAFFA_FLOAT32, shape, shared.bytes().data(), shared.bytes().size()));
    session.bind_output(0, tensor(STAFFA_FLOAT32, Shape{1, 7}, imported.bytes().data(), 28));
    session.run();
    ASSERT_EQ(pread(fd, output.data(), 28, 0), 28);
    close(fd);
    EXPECT_EQ(output, run_once(model, input, shape, "reference")) << runtime;
  }
}

}  // namespace
}  // namespace staffa::testing
