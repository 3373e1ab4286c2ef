// Products with packed weights: the plain kernel against exact arithmetic, and the DSP against the plain
// kernel.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "api/models.h"
#include "support/environment.h"
#include "support/failure.h"
#include "support/random.h"

namespace staffa::testing {
namespace {

using ::testing::HasSubstr;

struct Matrix {
  Matrix(Random& random, int64_t its_rows, int64_t its_depth, int32_t its_bits, bool offsets_too)
      : rows(its_rows),
        depth(its_depth),
        blocks((depth + 31) / 32),
        bits(its_bits),
        has_offsets(offsets_too) {
    const int64_t centre = 1 << (std::min(bits, 8) - 1);
    codes = random.integers<int8_t>(rows * depth, -centre, centre - 1);
    scales = random.reals(rows * blocks * parts());
    offsets = has_offsets ? random.reals(rows * blocks) : Floats(rows * blocks);
    for (int64_t i = 0; i < rows * blocks; ++i) {
      const float size = std::ldexp(1.0F, static_cast<int>(i / blocks % 21) - 12);
      for (int64_t part = 0; part < parts(); ++part)
        scales[i * parts() + part] *= size / static_cast<float>(centre);
      offsets[i] *= size;
    }
  }

  int64_t parts() const { return bits == 6 ? 2 : 1; }

  float at(int64_t row, int64_t i) const {
    const int64_t block = row * blocks + i / 32;
    return scales[block * parts() + i % 32 * parts() / 32] * static_cast<float>(codes[row * depth + i]) +
           offsets[block];
  }

  staffa_weights_source source() {
    const auto read_row = [](void* user, int64_t index, const staffa_weights_row* row) -> staffa_status {
      const Matrix& own = *static_cast<Matrix*>(user);
      for (int64_t i = 0; own.bits == 16 && i < own.depth; ++i) row->reals[i] = own.at(index, i);
      if (own.bits == 16) return STAFFA_OK;
      std::copy_n(&own.codes[index * own.depth], own.depth, row->codes);
      std::copy_n(&own.scales[index * own.blocks * own.parts()], own.blocks * own.parts(), row->scales);
      if (own.has_offsets) std::copy_n(&own.offsets[index * own.blocks], own.blocks, row->offsets);
      return STAFFA_OK;
    };
    return {sizeof(staffa_weights_source), rows, depth, bits, has_offsets, read_row, this, is_for_unit};
  }

  std::map<std::string, Builder::Attribute> attributes(int64_t activation_bits) const {
    return {{"N", rows},
            {"bits", int64_t{bits}},
            {"has_offsets", int64_t{has_offsets}},
            {"for_matrix_unit", int64_t{is_for_unit}},
            {"activation_bits", activation_bits}};
  }

  Session session(int64_t activation_bits, const std::string& runtime) const {
    return Session(Builder(17)
                       .input("x", STAFFA_FLOAT32, {-1, depth})
                       .input("w", STAFFA_UINT8, {-1})
                       .node("PackedMatMul", {"x", "w"}, {"y"}, attributes(activation_bits), "staffa")
                       .output("y")
                       .finish(),
                   {.runtimes = runtime});
  }

  int64_t rows;
  int64_t depth;
  int64_t blocks;
  int32_t bits;
  bool has_offsets;
  bool is_for_unit = false;
  std::vector<int8_t> codes;
  Floats scales;
  Floats offsets;
};

Floats product_of(Session& session, const Floats& x, int64_t depth, const staffa_tensor& weights) {
  session.bind_input(0, tensor(x, Shape{std::ssize(x) / depth, depth}));
  session.bind_input(1, weights);
  session.run();
  return output_of(session);
}

// Rounding to a block's steps errs by half a step of its largest number, and a fixed-point scale by a unit of
// all the blocks' largest together. So do the weights' scales, and the codes of 16 bits.
void expect_near_exact(const Matrix& matrix, std::span<const float> x, std::span<const float> y,
                       int64_t activation_bits) {
  std::vector<double> tops(matrix.blocks);
  for (int64_t i = 0; i < matrix.depth; ++i) tops[i / 32] = std::max<double>(tops[i / 32], std::abs(x[i]));
  double all_tops = 0;
  for (const double top : tops) all_tops += top;
  for (int64_t row = 0; row < matrix.rows; ++row) {
    double exact = 0;
    double variance = 0;
    const double weight_unit = std::ldexp(1.0, static_cast<int>(row % 21) - 12 - 14);
    for (int64_t i = 0; i < matrix.depth; ++i) {
      exact += double{x[i]} * matrix.at(row, i);
      const double step =
          (1.05 * tops[i / 32] + all_tops * 0x1p-13) * std::ldexp(1.0, 1 - static_cast<int>(activation_bits));
      variance += std::pow(step * matrix.at(row, i), 2) / 12 +
                  std::pow(weight_unit * (std::abs(x[i]) + tops[i / 32]), 2);
    }
    const double sum_unit = all_tops * weight_unit * 0x1p-9 * static_cast<double>(matrix.blocks);
    ASSERT_NEAR(y[row], exact, 6 * std::sqrt(variance) + sum_unit) << "column " << row;
  }
}

struct PackedFormat {
  int32_t bits;
  bool has_offsets;
  int64_t activation_bits;
};
void PrintTo(const PackedFormat& format, std::ostream* out) {
  *out << format.bits << (format.has_offsets ? " with offsets by " : " by ") << format.activation_bits;
}

class PackedProducts : public ::testing::TestWithParam<PackedFormat> {
 protected:
  Matrix matrix(Random& random, int64_t rows, int64_t depth) const {
    return {random, rows, depth, GetParam().bits, GetParam().has_offsets};
  }

  // The plain kernel's results, once the DSP has given the same bits in one call.
  Floats agreed(Matrix& source, const Floats& x) const {
    const Weights weights(source.source());
    Session plain = source.session(GetParam().activation_bits, "reference");
    Session fast = source.session(GetParam().activation_bits, "dsp");
    const Floats due = product_of(plain, x, source.depth, weights.tensor());
    const Floats got = product_of(fast, x, source.depth, weights.tensor());
    const auto [own, other] =
        std::ranges::mismatch(got, due, {}, std::bit_cast<uint32_t, float>, std::bit_cast<uint32_t, float>);
    EXPECT_TRUE(own == got.end()) << "element " << own - got.begin() << " is " << *own << ", not " << *other;
    EXPECT_EQ(fast.describe().dsp_calls, 1);
    EXPECT_EQ(fast.describe().dsp_copied_bytes, 4 * (std::ssize(x) + std::ssize(got)));
    return due;
  }

  Dsp dsp_;
};

TEST_P(PackedProducts, AreNearExactAndTheSameOnTheDsp) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t columns = random.among({1, 31, 32, 33, 64, 65, 130, 321});
    const int64_t depth = random.among({1, 31, 32, 33, 96, 127, 128, 129, 288, 1056});
    const int64_t rows = random.among({1, 2, 3, 4, 5, 9, 19});
    Matrix source = matrix(random, columns, depth);
    Floats x = random.reals(rows * depth);
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      x[i] = std::ldexp(x[i], static_cast<int>(i / depth * 7 % 60) - 30);
      if (seed % 2 == 1 && random.one_in(200)) x[i] *= 1000;
    }
    const Floats y = agreed(source, x);
    for (int64_t row = 0; row < rows; ++row) {
      expect_near_exact(source, std::span(x).subspan(row * depth, depth),
                        std::span(y).subspan(row * columns, columns), GetParam().activation_bits);
    }
  }
}

TEST_P(PackedProducts, DoNotOverflowAtTheGreatestDepth) {
  constexpr int64_t kDepth = 65536;
  Random random(1);
  Matrix source = matrix(random, 1, kDepth);
  std::ranges::fill(source.codes, -(1 << (std::min(source.bits, 8) - 1)));
  std::ranges::fill(source.scales, 0.999F / static_cast<float>(source.codes[0]));
  std::ranges::fill(source.offsets, source.has_offsets ? 0.999F : 0);
  for (const float x : {1.0F, 1.7F, 1.749F, 1.76F, -1.99F}) {
    const float exact = x * source.at(0, 0) * kDepth;
    EXPECT_NEAR(agreed(source, Floats(kDepth, x))[0], exact, std::abs(exact) / 200) << x;
  }
}

TEST_P(PackedProducts, KeepZerosAndPassOnWhatIsNotFinite) {
  Random random(2);
  Matrix source = matrix(random, 21, 40);
  Floats x;
  for (const float value : {0.0F, 1e-42F, NAN, -INFINITY, 3e38F}) x.insert(x.end(), 40, value);
  const Floats y = agreed(source, x);
  EXPECT_THAT(std::vector(y.begin(), y.begin() + 42), ::testing::Each(0.0F));
  EXPECT_THAT(std::vector(y.begin() + 42, y.begin() + 84), ::testing::Each(::testing::IsNan()));
  EXPECT_TRUE(std::isfinite(y[84]) && std::isinf(y[104]));
}

INSTANTIATE_TEST_SUITE_P(, PackedProducts,
                         ::testing::Values(PackedFormat{4, false, 8}, PackedFormat{4, true, 8},
                                           PackedFormat{8, false, 8}, PackedFormat{8, true, 8},
                                           PackedFormat{4, false, 16}, PackedFormat{4, true, 16},
                                           PackedFormat{8, false, 16}, PackedFormat{8, true, 16},
                                           PackedFormat{5, false, 8}, PackedFormat{5, true, 8},
                                           PackedFormat{5, true, 16}, PackedFormat{6, false, 8},
                                           PackedFormat{6, false, 16}, PackedFormat{16, false, 16}));

// On the unit, a row of weights has 127 steps up to its largest scale and offset. The input's codes and the
// result's have at least 2^14 up to the lengths of the rows, as vectors.
void expect_near_exact_on_unit(const Matrix& matrix, std::span<const float> x, std::span<const float> y) {
  double x_squares = 0;
  for (const double number : x) x_squares += number * number;
  for (int64_t row = 0; row < matrix.rows; ++row) {
    double exact = 0;
    double squares = 0;
    for (int64_t i = 0; i < matrix.depth; ++i) {
      exact += double{x[i]} * matrix.at(row, i);
      squares += std::pow(matrix.at(row, i), 2);
    }
    const double top = std::ldexp(matrix.has_offsets ? 2.0 : 1.0, static_cast<int>(row % 21) - 12);
    const double deviation = std::sqrt(x_squares / 12 * (std::pow(top / 127, 2) + 5 * squares * 0x1p-28));
    ASSERT_NEAR(y[row], exact, 5 * deviation) << "column " << row;
  }
}

class UnitProducts : public ::testing::Test {
 protected:
  static Matrix matrix(Random& random, int64_t rows, int64_t depth, int32_t bits, bool has_offsets = false) {
    Matrix source(random, rows, depth, bits, has_offsets);
    source.is_for_unit = true;
    return source;
  }

  static void expect_right_on_unit(Random& random, Matrix source, int64_t rows) {
    const int64_t depth = source.depth;
    Floats x = random.reals(rows * depth);
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      x[i] =
          std::ldexp(x[i], static_cast<int>(i / depth * 7 % 60) - 30) * (random.one_in(500) ? 1000.0F : 1.0F);
    }
    const Weights weights(source.source());
    Session session = source.session(8, "dsp");
    const Floats y = product_of(session, x, depth, weights.tensor());
    EXPECT_EQ(session.describe().dsp_matrix_multiplies,
              (rows + 31) / 32 * source.blocks * 2 * ((source.rows + 63) / 64));
    for (int64_t row = 0; row < rows && !HasFailure(); ++row) {
      expect_near_exact_on_unit(source, std::span(x).subspan(row * depth, depth),
                                std::span(y).subspan(row * source.rows, source.rows));
    }
  }
};

TEST_F(UnitProducts, AreNearExact) {
  const Dsp dsp;
  for (uint32_t seed = 0; seed < 42; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t columns = random.among({1, 31, 33, 64, 65, 128, 321});
    const int64_t depth = random.among({1, 31, 32, 33, 96, 129, 288, 1056});
    const int64_t rows = random.among({8, 9, 31, 32, 33, 67});
    const int32_t bits = std::array{4, 5, 8, 4, 5, 8, 6}[seed % 7];
    expect_right_on_unit(random, matrix(random, columns, depth, bits, seed % 7 < 3), rows);
  }
}

TEST_F(UnitProducts, GoThroughASmallVtcmInPieces) {
  const ScopedVariable vtcm("STAFFA_EMULATOR_VTCM_KIB", 512);
  const ScopedVariable page("STAFFA_EMULATOR_VTCM_PAGE_KIB", 256);
  Random random(1);
  expect_right_on_unit(random, matrix(random, 400, 330, 4), 301);
}

// Such a sum is as large as the lengths of its two rows allow.
TEST_F(UnitProducts, DoNotSaturateOnRowsThatPointTheSameWay) {
  const Dsp dsp;
  for (const int64_t depth : {1, 32, 1000, 16384}) {
    Random random(2);
    Matrix source = matrix(random, 1, depth, 8);
    std::ranges::fill(source.codes, -128);
    std::ranges::fill(source.scales, 0.999F / 128);
    Floats x;
    for (const float value : {1.0F, 1.2F, 1.41F, 1.42F, 1.7F, 1.9999F, -1.98F, -1.9999F})
      x.insert(x.end(), depth, value);
    const Weights weights(source.source());
    Session session = source.session(8, "dsp");
    const Floats y = product_of(session, x, depth, weights.tensor());
    EXPECT_GT(session.describe().dsp_matrix_multiplies, 0);
    for (size_t row = 0; row < y.size(); ++row) {
      const float exact = x[row * depth] * source.at(0, 0) * static_cast<float>(depth);
      EXPECT_NEAR(y[row], exact, std::abs(exact) / 100) << depth;
    }
  }
}

TEST_F(UnitProducts, KeepZerosAndPassOnWhatIsNotFinite) {
  Random random(2);
  Matrix source = matrix(random, 21, 40, 4);
  std::fill_n(source.codes.begin(), 40, 0);
  Floats x;
  for (const float value : {0.0F, 1e-42F, NAN, -INFINITY, 3e38F, 1.0F, 1.0F, 1.0F})
    x.insert(x.end(), 40, value);
  const Weights weights(source.source());
  Session session = source.session(8, "dsp");
  const Floats y = product_of(session, x, 40, weights.tensor());
  EXPECT_STREQ(session.describe().nodes[0]->method, "hmx");
  EXPECT_THAT(std::vector(y.begin(), y.begin() + 42), ::testing::Each(0.0F));
  EXPECT_THAT(std::vector(y.begin() + 42, y.begin() + 84), ::testing::Each(::testing::IsNan()));
  EXPECT_TRUE(y[84] == 0 && std::isfinite(y[85]) && std::isinf(y[104]) && y[105] == 0);
}

TEST_F(UnitProducts, HaveThePlainKernelsBitsWithoutTheUnit) {
  Random random(3);
  Matrix source = matrix(random, 70, 100, 5);
  const Weights weights(source.source());
  const Floats x = random.reals(900);
  Session plain = source.session(8, "reference");
  const Floats due = product_of(plain, x, 100, weights.tensor());
  for (const char* pose : {"absent", "wrong-wide"}) {
    const ScopedVariable unit("STAFFA_EMULATOR_MATRIX_UNIT", pose);
    Session session = source.session(8, "dsp");
    EXPECT_EQ(product_of(session, x, 100, weights.tensor()), due);
    EXPECT_THAT(session.describe().nodes[0]->method_reason, HasSubstr("not on the matrix unit"));
    // The weights keep the DSP open, and with it what it knows of the unit.
    const ScopedVariable fault("STAFFA_EMULATOR_FAULT", "invoke.4@1=crash");
    EXPECT_THAT(failure_of([&] { session.run(); }), HasSubstr("has crashed"));
  }
  Session session = source.session(8, "dsp");
  EXPECT_NE(product_of(session, x, 100, weights.tensor()), due);
  const ScopedVariable unit("STAFFA_EMULATOR_MATRIX_UNIT", "busy");
  EXPECT_EQ(product_of(session, x, 100, weights.tensor()), due);
  EXPECT_EQ(session.describe().dsp_matrix_refusals, 1);
}

TEST(PackedWeights, AreNotLimitedByTheArgumentsOfACall) {
  constexpr int kLayers = 40;
  Random random(8);
  Builder builder(17);
  builder.input("x0", STAFFA_FLOAT32, {1, 32});
  std::vector<Weights> weights;
  for (int i = 0; i < kLayers; ++i) {
    Matrix source(random, 32, 32, 8, false);
    weights.emplace_back(source.source());
    const std::string number = std::to_string(i);
    builder.input("w" + number, STAFFA_UINT8, {-1})
        .node("PackedMatMul", {"x" + number, "w" + number}, {"x" + std::to_string(i + 1)},
              source.attributes(16), "staffa");
    builder.output("x" + std::to_string(i + 1));
  }
  const Model model = builder.finish();
  const Floats x = random.reals(32);
  Session plain(model, {.runtimes = "reference"});
  Session fast(model, {.runtimes = "dsp"});
  for (Session* session : {&plain, &fast}) {
    session->bind_input(0, tensor(x, Shape{1, 32}));
    for (int i = 0; i < kLayers; ++i) session->bind_input(1 + i, weights[i].tensor());
    session->run();
  }
  for (int i = 0; i < kLayers; ++i)
    EXPECT_EQ(std::memcmp(fast.output(i).data, plain.output(i).data, 128), 0) << i;
  EXPECT_EQ(fast.describe().dsp_calls, 1);
  EXPECT_EQ(fast.describe().dsp_copied_bytes, 128 * (1 + kLayers));
}

TEST(PackedWeights, StayNearTheirOwnSize) {
  Random random(3);
  for (const auto& [bits, has_offsets, bits_each] : {std::tuple{4, false, 4.5},
                                                     {4, true, 5.0},
                                                     {5, false, 5.5},
                                                     {6, false, 7.0},
                                                     {8, false, 8.5},
                                                     {16, false, 16.5}}) {
    Matrix source(random, 128, 1024, bits, has_offsets);
    const staffa_weights_source description = source.source();
    size_t bytes = 0;
    check(staffa_weights_measure(&description, &bytes));
    EXPECT_EQ(bytes, 128 * (1024 * bits_each / 8 + 2));
    EXPECT_EQ(Weights(description).tensor().byte_size, bytes);
  }
}

TEST(PackedWeights, AreSwappedBetweenRunsAndMayBeCopies) {
  Random random(4);
  const Floats x = random.reals(64);
  Session fast = Matrix(random, 70, 64, 4, false).session(8, "dsp");
  for (int round = 0; round < 6; ++round) {
    Matrix source(random, 70, 64, 4, false);
    const Weights weights(source.source());
    const std::span<const uint8_t> bytes = elements<uint8_t>(weights.tensor());
    const std::vector<uint8_t> copy(bytes.begin(), bytes.end());
    const Shape shape = {std::ssize(copy)};
    const bool is_copied = round % 3 == 2;
    Session plain = source.session(8, "cpu");
    EXPECT_EQ(product_of(fast, x, 64, is_copied ? tensor(copy, shape) : weights.tensor()),
              product_of(plain, x, 64, weights.tensor()));
    EXPECT_EQ(fast.describe().dsp_copied_bytes, 4 * (64 + 70) + (is_copied ? shape[0] : 0));
  }
}

TEST(PackedWeights, OutliveACrashOfTheDsp) {
  Random random(7);
  Matrix source(random, 70, 64, 4, false);
  const Weights weights(source.source());
  const Floats x = random.reals(64);
  Session session = source.session(8, "dsp");
  const Floats due = product_of(session, x, 64, weights.tensor());
  const ScopedVariable fault("STAFFA_EMULATOR_FAULT", "invoke.4@1=crash,invoke.9@1=0x80000448");
  EXPECT_THAT(failure_of([&] { session.run(); }), HasSubstr("has crashed"));
  EXPECT_THAT(failure_of([&] { session.run(); }), HasSubstr("is not mapped"));
  EXPECT_EQ(product_of(session, x, 64, weights.tensor()), due);
  EXPECT_EQ(session.describe().dsp_copied_bytes, 4 * (64 + 70));
}

TEST(PackedWeights, RefuseWhatTheyCannotHold) {
  Random random(5);
  const auto failure = [&](const auto& spoil) {
    Matrix source(random, 3, 40, 4, true);
    staffa_weights_source description = source.source();
    spoil(source, description);
    return failure_of([&] { const Weights weights(description); });
  };
  EXPECT_THAT(failure([](Matrix& m, auto&) { m.codes[85] = 8; }),
              HasSubstr("row 2 of the weights: the code 8 does not fit 4 bits"));
  EXPECT_THAT(failure([](Matrix& m, auto&) { m.offsets[2] = INFINITY; }),
              HasSubstr("row 1 of the weights: it holds inf"));
  EXPECT_THAT(failure([](Matrix&, auto& d) { d.bits = 7; }), HasSubstr("but these have 7"));
  EXPECT_THAT(failure([](Matrix&, auto& d) { d.depth = 65537; }), HasSubstr("1 to 65536 weights"));
  EXPECT_THAT(failure([](Matrix&, auto& d) { d.read_row = nullptr; }), HasSubstr("'read_row' is null"));
  EXPECT_THAT(failure([](Matrix&, auto& d) {
                d.read_row = [](void*, int64_t, const staffa_weights_row*) -> staffa_status {
                  return STAFFA_CANCELLED;
                };
              }),
              HasSubstr("did not give row 0"));
}

TEST(PackedWeights, MustSuitTheirNodeAndAreNeverStored) {
  Random random(6);
  Matrix source(random, 3, 40, 8, false);
  const Weights weights(source.source());
  Session other = Matrix(random, 3, 40, 4, false).session(8, "dsp");
  EXPECT_THAT(failure_of([&] { product_of(other, Floats(40), 40, weights.tensor()); }),
              HasSubstr("packed weights of these sizes have"));
  Builder builder(17);
  builder.input("x", STAFFA_FLOAT32, {1, 40})
      .constant("w", weights.tensor())
      .node("PackedMatMul", {"x", "w"}, {"y"}, source.attributes(8), "staffa")
      .output("y");
  EXPECT_THAT(failure_of([&] { builder.finish(); }), HasSubstr("must be an input of the model"));
}

}  // namespace
}  // namespace staffa::testing
