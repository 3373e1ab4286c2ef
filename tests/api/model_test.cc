#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "api/models.h"
#include "support/failure.h"
#include "support/random.h"

namespace staffa::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using Bytes = std::vector<std::byte>;

Bytes saved(const Model& model) {
  const std::string path = scratch_path(".stf");
  model.save(path);
  Bytes bytes(std::filesystem::file_size(path));
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
  std::filesystem::remove(path);
  return bytes;
}

TEST(Stf, KeepsResultsAndSavesTheSameBytesAgain) {
  for (const Model& model : {small_network(-1), quantized_small_network(-1)}) {
    const Bytes bytes = saved(model);
    for (const bool borrow : {false, true}) {
      const Model opened = Model::open(bytes, {.borrow_bytes = borrow});
      EXPECT_EQ(run_once(opened, small_input(9, 2), small_input_shape(2)),
                run_once(model, small_input(9, 2), small_input_shape(2)));
      EXPECT_EQ(saved(opened), bytes);
    }
  }
}

TEST(Stf, IsWrittenToACallbackThatMayStopIt) {
  const Model model = quantized_small_network();
  const std::string written = model.bytes();
  EXPECT_THAT(saved(model), ::testing::ElementsAreArray(std::as_bytes(std::span(written))));

  int calls = 0;
  const auto refuse = [](void* count, const void*, size_t) -> staffa_status {
    ++*static_cast<int*>(count);
    return STAFFA_CANCELLED;
  };
  EXPECT_EQ(staffa_model_write(model.get(), refuse, &calls), STAFFA_CANCELLED);
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(staffa_model_write(model.get(), nullptr, nullptr), STAFFA_INVALID_ARGUMENT);
}

TEST(Stf, KeepsAnInputOfUnknownRank) {
  Builder builder(17);
  check(staffa_builder_add_input(builder.get(), "x", STAFFA_FLOAT32, STAFFA_UNKNOWN_RANK, nullptr));
  const Model model = Model::open(saved(builder.node("Neg", {"x"}, {"y"}).output("y").finish()));
  EXPECT_EQ(model.inputs()[0]->rank, -1);
  for (const Shape& shape : {Shape{2}, Shape{1, 2, 1}})
    EXPECT_THAT(run_once(model, {1, -2}, shape), ElementsAre(-1, 2));
}

TEST(Stf, OpensFromBytesAtAnyAddress) {
  Bytes shifted = saved(quantized_small_network());
  shifted.insert(shifted.begin(), std::byte{0});
  const Model opened = Model::open(std::span(shifted).subspan(1), {.borrow_bytes = true});
  EXPECT_EQ(run_once(opened, small_input(1), small_input_shape()),
            run_once(quantized_small_network(), small_input(1), small_input_shape()));
}

staffa_status status_of_opening(std::span<const std::byte> bytes) {
  staffa_model* model = nullptr;
  const staffa_status status = staffa_model_open_bytes(bytes.data(), bytes.size(), nullptr, &model);
  staffa_model_release(model);
  return status;
}

TEST(Stf, IsRefusedWhereverItIsCutOrAltered) {
  Bytes bytes = saved(quantized_small_network());
  ASSERT_EQ(status_of_opening(bytes), STAFFA_OK);
  for (size_t at = 0; at < bytes.size(); ++at) {
    ASSERT_EQ(status_of_opening(std::span(bytes).first(at)), STAFFA_INVALID_MODEL) << "cut at " << at;
    const auto bit = static_cast<std::byte>(1 << at % 8);
    bytes[at] ^= bit;
    ASSERT_NE(status_of_opening(bytes), STAFFA_OK) << "altered at " << at;
    bytes[at] ^= bit;
  }
}

TEST(Stf, FromALaterReleaseSaysSo) {
  Bytes bytes = saved(small_network());
  bytes[8] = std::byte{99};
  EXPECT_THAT(failure_of([&] { Model::open(bytes); }), HasSubstr("format 99"));
}

TEST(Stf, NamesAnUnknownOperatorInPlainText) {
  std::string bytes = small_network().bytes();
  for (size_t at = 0; (at = bytes.find("MaxPool")) != std::string::npos;) bytes.replace(at, 7, "Max\x1b[2J");
  const auto open = [&] { Model::open(std::as_bytes(std::span(bytes)), {.skip_checksum = true}); };
  EXPECT_THAT(failure_of(open), HasSubstr("(Max\\x1b[2J): this release has no operator 'Max\\x1b[2J'"));
}

// Under the sanitizers this also shows that nothing is read or written out of bounds.
TEST(Stf, AlteredAndUncheckedEitherRunsOrIsRefused) {
  const Bytes original = saved(quantized_small_network());
  int refused = 0;
  constexpr int kTrials = 4000;
  for (int seed = 0; seed < kTrials; ++seed) {
    Random random(seed);
    Bytes bytes = original;
    const int64_t at = random.between(0, std::ssize(bytes) - 1);
    bytes[at] = static_cast<std::byte>(random.among({0, 1, 2, 3, 4, 7, 127, 128, 255}));
    try {
      const Model model = Model::open(bytes, {.skip_checksum = true});
      Session session(model, {.threads = 1});
      session.bind_input(0, tensor(STAFFA_FLOAT32, small_input_shape(), nullptr, 0));
      constexpr int64_t kAffordableMacs = 1'000'000;
      if (session.describe().macs < kAffordableMacs) session.warm_up();
    } catch (const Exception& error) {
      ASSERT_NE(error.status(), STAFFA_INTERNAL_ERROR) << "seed " << seed << ": " << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, kTrials / 10);
  EXPECT_LT(refused, kTrials * 9 / 10);
}

TEST(Model, DescribesItsPorts) {
  Model model = quantized_small_network(-1);
  EXPECT_STREQ(model.inputs()[0]->name, "x");
  EXPECT_THAT(std::span(model.inputs()[0]->shape, 4), ElementsAre(-1, 3, 8, 6));
  EXPECT_NEAR(model.inputs()[0]->encoding->scales[0], 2.0 / 255, 1e-4);
  model.set_input_shapes({{"x", {4, 3, 8, 6}}});
  EXPECT_THAT(std::span(model.outputs()[0]->shape, model.outputs()[0]->rank), ElementsAre(4, 7));
}

TEST(Model, IsUnchangedByAShapeThatDoesNotFit) {
  Model model = small_network();
  EXPECT_THAT(
      failure_of([&] { model.set_input_shapes({{"x", {1, 4, 8, 6}}}); }),
      AllOf(HasSubstr("node 'conv' (Conv)"), HasSubstr("take 3 channels"), HasSubstr("[1, 4, 8, 6]")));
  EXPECT_EQ(model.inputs()[0]->shape[1], 3);
}

TEST(Builder, ListsEveryUnsupportedNodeAtOnce) {
  Builder builder(17);
  builder.input("x", STAFFA_FLOAT32, {1})
      .node("Mystery", {"x"}, {"a"})
      .node("Relu", {"a"}, {"b"})
      .node("Enigma", {"b"}, {"y"})
      .output("y");
  EXPECT_THAT(failure_of([&] { builder.finish(); }),
              AllOf(HasSubstr("2 nodes"), HasSubstr("'a' (Mystery)"), HasSubstr("'y' (Enigma)")));
}

TEST(Quantize, StaysCloseToFloatAndCanBeWidenedAgain) {
  const Floats exact = run_once(small_network(), small_input(1), small_input_shape());
  const Model quantized = quantized_small_network();
  const float step = quantized.outputs()[0]->encoding->scales[0];
  const Floats fixed = run_once(quantized, small_input(1), small_input_shape());
  const Floats widened = run_once(quantized, small_input(1), small_input_shape(), "cpu-fp32");
  // Five roundings lie on the way, each worth about half a step of the output.
  EXPECT_THAT(fixed, Pointwise(FloatNear(2.5F * step), exact));
  EXPECT_THAT(widened, Pointwise(FloatNear(2.5F * step), exact));
  EXPECT_NE(widened, fixed);
}

TEST(Quantize, TakesTargetsAndPrecisionsByName) {
  std::vector<Floats> samples;
  samples.reserve(8);
  for (int seed = 0; seed < 8; ++seed) samples.push_back(small_input(seed));
  const Model model = small_network();
  QuantizeOptions options{.sample_count = samples.size(),
                          .bind_sample =
                              [&](size_t index, SessionRef session) {
                                session.bind_input(0, tensor(samples[index], small_input_shape()));
                              },
                          .targets = {{"*", 30}},
                          .precisions = {{model.inputs()[0]->name, 16}}};
  const Model quantized = model.quantize(options);
  EXPECT_EQ(quantized.inputs()[0]->encoding->bits, 16);
  const staffa_quantize_report& report = *quantized.quantize_report();
  EXPECT_THAT(report.verdict, HasSubstr("Meets the target on 2 held-out samples"));
  EXPECT_DOUBLE_EQ(report.results[0]->target_sqnr, 30);

  options.precisions[0].second = 4;
  EXPECT_THAT(failure_of([&] { model.quantize(options); }), HasSubstr("8, 16 or 32 bits, not 4"));
}

TEST(Quantize, ReportsProgressAndStopsWhenACallbackThrows) {
  const Floats input = small_input(1);
  std::vector<size_t> seen;
  const QuantizeOptions options{
      .sample_count = 5,
      .bind_sample = [&](size_t,
                         SessionRef session) { session.bind_input(0, tensor(input, small_input_shape())); },
      .on_progress =
          [&](size_t done, size_t total) {
            seen.push_back(done * 100 + total);
            if (done == 3) throw std::runtime_error("enough");
          }};
  EXPECT_EQ(failure_of([&] { small_network().quantize(options); }), "enough");
  EXPECT_THAT(seen, ElementsAre(115, 215, 315));
}

TEST(CApi, AnswersNullWithAStatus) {
  staffa_model* model = nullptr;
  EXPECT_EQ(staffa_model_open_file(nullptr, nullptr, &model), STAFFA_INVALID_ARGUMENT);
  EXPECT_THAT(staffa_last_error(), HasSubstr("path"));
  EXPECT_EQ(staffa_model_open_file("no such file", nullptr, nullptr), STAFFA_INVALID_ARGUMENT);
  EXPECT_EQ(staffa_model_open_file("no such file", nullptr, &model), STAFFA_IO_ERROR);
  EXPECT_EQ(staffa_session_run(nullptr), STAFFA_INVALID_ARGUMENT);
}

TEST(CApi, TakesStructsOfEarlierAndLaterReleases) {
  const Model model = small_network();
  struct {
    staffa_session_options known;
    int64_t added_later;
  } options{};
  const auto status_with_size = [&](size_t size) {
    options.known.struct_size = size;
    staffa_session* session = nullptr;
    const staffa_status status = staffa_session_create(model.get(), &options.known, &session);
    staffa_session_release(session);
    return status;
  };
  EXPECT_EQ(status_with_size(0), STAFFA_INVALID_ARGUMENT);
  EXPECT_EQ(status_with_size(sizeof(options)), STAFFA_OK);
  options.added_later = 1;
  EXPECT_EQ(status_with_size(sizeof(options)), STAFFA_UNSUPPORTED);
  options.known.threads = -5;
  EXPECT_EQ(status_with_size(sizeof(staffa_session_options)), STAFFA_INVALID_ARGUMENT);
  EXPECT_EQ(status_with_size(offsetof(staffa_session_options, threads)), STAFFA_OK);
}

}  // namespace
}  // namespace staffa::testing
