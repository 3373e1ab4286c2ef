// The operators of a language model's cache, and those round it: the DSP against the plain kernels.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "api/models.h"
#include "support/environment.h"
#include "support/failure.h"
#include "support/random.h"

namespace staffa::testing {
namespace {

using Halves = std::vector<uint16_t>;
using OwnAttributes = std::map<std::string, Builder::Attribute>;

constexpr uint16_t kHalfMinusInfinity = 0xFC00;
constexpr uint16_t kHalfNan = 0x7E00;

int64_t product_of_sizes(const Shape& shape) {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

// Their magnitudes are below 2^(top - 14).
Halves random_halves(Random& random, int64_t count, int64_t top = 14) {
  Halves halves =
      random.integers<uint16_t>(count, std::max<int64_t>(top - 4, 0) << 10, ((top + 1) << 10) - 1);
  for (uint16_t& half : halves) half |= random.one_in(2) ? 0x8000 : 0;
  return halves;
}

// One node of the domain "staffa", whose inputs are the model's.
class OwnNode {
 public:
  OwnNode(std::string op, OwnAttributes attributes)
      : op_(std::move(op)), attributes_(std::move(attributes)) {}

  // The memory must outlive it.
  OwnNode& with(staffa_type type, const void* data, const Shape& shape) {
    inputs_.push_back({type, data, shape});
    names_.push_back("x" + std::to_string(names_.size()));
    return *this;
  }
  template <typename T>
  OwnNode& with(const std::vector<T>& values, const Shape& shape) {
    return with(kTypeOf<T>, values.data(), shape);
  }
  OwnNode& with(const Halves& cache) { return with(cache, {std::ssize(cache)}); }

  Session session(const std::string& runtime) const {
    Builder builder(17);
    for (size_t i = 0; i < inputs_.size(); ++i) builder.input(names_[i], inputs_[i].type, inputs_[i].shape);
    Session made(builder.node(op_, names_, {"y"}, attributes_, "staffa").output("y").finish(),
                 {.runtimes = runtime});
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const auto& [type, data, shape] = inputs_[i];
      made.bind_input(i, tensor(type, shape, data, product_of_sizes(shape) * staffa_type_size(type)));
    }
    return made;
  }

  template <typename T = float>
  std::vector<T> run(const std::string& runtime) const {
    Session own = session(runtime);
    own.run();
    EXPECT_EQ(own.describe().dsp_calls, runtime == "dsp" ? 1 : 0);
    return output_of<T>(own);
  }

  // `tolerance(index, due)` is absolute.
  void expect_like_plain(const auto& tolerance) const {
    const Floats due = run("reference");
    const Floats got = run("dsp");
    ASSERT_EQ(got.size(), due.size());
    for (size_t i = 0; i < due.size(); ++i) {
      if (std::isnan(got[i]) && std::isnan(due[i])) continue;
      ASSERT_NEAR(got[i], due[i], tolerance(i, std::abs(due[i]))) << op_ << ": element " << i;
    }
  }

  void expect_failure(const std::string& message) const {
    for (const char* runtime : {"reference", "dsp"})
      EXPECT_THAT(failure_of([&] { session(runtime).run(); }), ::testing::HasSubstr(message)) << runtime;
  }

 private:
  struct Input {
    staffa_type type;
    const void* data;
    Shape shape;
  };

  std::string op_;
  OwnAttributes attributes_;
  std::vector<Input> inputs_;
  std::vector<std::string> names_;
};

// A cache laid out as llama.cpp's, [batch][row][head], with an odd gap after each row.
struct CacheLayout {
  CacheLayout(int64_t batch, int64_t heads, int64_t rows, int64_t length, int64_t gap)
      : shape{batch, heads, rows, length},
        strides{rows * (heads * length + gap), length, heads * length + gap},
        offset(gap) {}

  int64_t size() const { return offset + shape[0] * strides[0]; }
  OwnAttributes attributes(const std::string& prefix = "") const {
    return {{prefix + "offset", offset}, {prefix + "shape", shape}, {prefix + "strides", strides}};
  }

  Shape shape;
  Shape strides;
  int64_t offset;
};

OwnNode attention_over(const CacheLayout& keys, const CacheLayout& values, float scale) {
  OwnAttributes attributes = keys.attributes("key_");
  attributes.merge(values.attributes("value_"));
  attributes["scale"] = scale;
  return {"HalfAttention", attributes};
}

class HalfCache : public ::testing::Test {
  Dsp dsp_;
};

// A value has 12 bits up to its column's largest, and a weight 13 up to its chunk's. The scores err by less.
TEST_F(HalfCache, AttentionIsNearExact) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t batch = random.between(1, 2);
    const int64_t key_heads = random.between(1, 2);
    const int64_t heads = key_heads * random.between(1, 3);
    const int64_t tokens = random.among({1, 1, 2, 7, 25});
    const int64_t rows = random.among({1, 31, 33, 64, 65, 150});
    const int64_t length = random.among({1, 40, 64, 64, 72, 128, 130, 256});
    const int64_t gap = random.among({0, 3});
    const CacheLayout keys(seed % 3 == 2 ? 1 : batch, key_heads, rows, length, gap);
    const CacheLayout values(keys.shape[0], key_heads, rows, random.among({1, 33, 64, 130}), gap);
    const int64_t value_top = random.among({0, 14, 30});
    const Floats queries = random.reals(batch * tokens * heads * length);
    const Halves key_cache = random_halves(random, keys.size());
    const Halves value_cache = random_halves(random, values.size(), value_top);
    OwnNode node = attention_over(keys, values, random.real(0.5F, 8) / std::sqrt(static_cast<float>(length)));
    node.with(queries, {batch, tokens, heads, length}).with(key_cache).with(value_cache);

    const int64_t positions = seed % 3 == 2 ? random.between(1, 140) : rows;
    const Shape mask_shape = {batch, random.one_in(4) ? heads : 1, tokens, positions};
    Halves mask = random_halves(random, product_of_sizes(mask_shape), 15);
    for (int64_t start = 0; start < std::ssize(mask); start += random.between(1, 200)) {
      std::fill_n(&mask[start], std::min(random.between(0, 100), std::ssize(mask) - start),
                  kHalfMinusInfinity);
    }
    const std::vector<int32_t> places = random.integers<int32_t>(batch * positions, 0, rows - 1);
    if (seed % 3 != 0) node.with(mask, mask_shape);
    if (seed % 3 == 2) node.with(places, {batch, positions});
    const double largest = std::ldexp(1.0, static_cast<int>(std::max<int64_t>(value_top, 1)) - 14);
    node.expect_like_plain([&](size_t, float) { return largest * 0x1p-10; });
  }
}

// The first position takes half of the weight, and each other one too little to count beside it alone.
TEST_F(HalfCache, AttentionKeepsALongFlatTail) {
  constexpr int64_t kRows = 30000;
  const CacheLayout layout(1, 1, kRows, 1, 0);
  Halves keys(kRows);
  Halves values(kRows, 0x3C00);
  keys[0] = 0x3C00;
  values[0] = 0;
  const Floats query = {std::log(static_cast<float>(kRows))};
  const Floats result =
      attention_over(layout, layout, 1).with(query, {1, 1, 1, 1}).with(keys).with(values).run("dsp");
  EXPECT_NEAR(result[0], 0.5, 0.002);
}

TEST_F(HalfCache, AttentionIgnoresMaskedRowsAndPassesOnWhatIsNotFinite) {
  const CacheLayout layout(1, 1, 4, 2, 0);
  const Halves mask = {0, 0, kHalfMinusInfinity, kHalfMinusInfinity};
  const auto attend = [&](const Floats& query, const Halves& keys, const Halves& values,
                          const Halves& own_mask) {
    return attention_over(layout, layout, 1)
        .with(query, {1, 1, 1, 2})
        .with(keys)
        .with(values)
        .with(own_mask, {1, 1, 1, 4})
        .run("dsp");
  };
  const Halves ones = {0x3C00, 0x3C00, 0x3C00, 0x3C00, kHalfNan, kHalfNan, 0x7C00, 0x7C00};
  Halves spoilt = ones;
  spoilt[1] = kHalfNan;
  using ::testing::Each;
  using ::testing::FloatNear;
  using ::testing::IsNan;
  EXPECT_THAT(attend({1, 2}, ones, ones, mask), Each(FloatNear(1, 1e-5F)));
  EXPECT_THAT(attend({0, 0}, ones, ones, mask), Each(FloatNear(1, 1e-5F)));
  EXPECT_THAT(attend({1e4F, 1e4F}, ones, ones, mask), Each(FloatNear(1, 1e-5F)));
  EXPECT_THAT(attend({1, 2}, ones, ones, Halves(4, kHalfMinusInfinity)), Each(0.0F));
  EXPECT_THAT(attend({1, 2}, ones, spoilt, mask), ::testing::ElementsAre(FloatNear(1, 1e-5F), IsNan()));
  EXPECT_THAT(attend({1, 2}, spoilt, ones, mask), Each(IsNan()));
  EXPECT_THAT(attend({1, INFINITY}, ones, ones, mask), Each(IsNan()));
  EXPECT_THAT(attend({1, 2}, ones, ones, {0, kHalfNan, kHalfMinusInfinity, kHalfMinusInfinity}),
              Each(IsNan()));
  // Such scores saturate, and could no longer be told apart.
  for (const float large : {1e6F, -1e30F}) EXPECT_THAT(attend({large, 0}, ones, ones, mask), Each(IsNan()));
}

// The codes of 64 numbers add up to about 2^15 or more, and a half's have 14 bits up to its row's largest.
TEST_F(HalfCache, ProductsAreNearExact) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t length = random.among({1, 31, 64, 65, 200, 256, 257, 600});
    const CacheLayout layout(1, random.between(1, 2), random.among({1, 31, 32, 70}), length, seed % 2);
    const Shape shape = {random.between(1, 2), layout.shape[1] * random.between(1, 2),
                         random.among({1, 3, 33}), length};
    Floats x = random.reals(product_of_sizes(shape));
    Halves cache = random_halves(random, layout.size());
    if (seed % 10 == 0) x[0] = NAN;
    if (seed % 10 == 5) cache[layout.offset] = kHalfNan;
    const double step = std::max(static_cast<double>(std::min<int64_t>(length, 64)) / 2, 2.0) * 0x1p-15;
    OwnNode("HalfMatMul", layout.attributes())
        .with(x, shape)
        .with(cache)
        .expect_like_plain([&](size_t, float) { return step * std::sqrt(static_cast<double>(length)); });
  }
}

TEST_F(HalfCache, StoresRoundAsIeeeDoesAndTouchNothingElse) {
  for (uint32_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t length = random.among({1, 1, 2, 63, 64, 65, 192});
    const int64_t count = random.among({1, 3, 70, 300});
    const CacheLayout layout(1, 1, 2 * count, length, seed % 3);
    Floats x = {0, -0.0F, 65519.996F, 65520, -INFINITY, 0x1p-25F, 0x1.000002p-25F, 1e-40F, 3e38F, NAN};
    // Any bits from far below the halves to above them, with many ties.
    while (std::ssize(x) < count * length) {
      const auto bits = static_cast<uint32_t>(random.between(0x32000000, 0x48000000));
      x.push_back(std::bit_cast<float>(bits >> 12 * (bits & 1) << 12 * (bits & 1) | (bits & 2) << 30));
    }
    std::vector<int64_t> indices(count);
    for (int64_t i = 0; i < count; ++i) indices[i] = 2 * (count - i) - random.between(1, 2);
    const std::vector<int32_t> short_indices(indices.begin(), indices.end());
    const Halves before = random_halves(random, layout.size());
    const auto stored = [&](const std::string& runtime) {
      Halves cache = before;
      OwnNode node("StoreHalves", layout.attributes());
      node.with(x, {count, length});
      seed % 2 == 0 ? node.with(indices, {count}) : node.with(short_indices, {count});
      EXPECT_THAT(node.with(cache).run<int32_t>(runtime), ::testing::ElementsAre(count));
      return cache;
    };
    const Halves due = stored("reference");
    EXPECT_NE(due, before);
    EXPECT_EQ(stored("dsp"), due);
  }
}

TEST_F(HalfCache, BadIndicesAndViewsAreNamed) {
  const CacheLayout layout(1, 1, 4, 2, 0);
  const Floats x(8);
  const Halves cache(8);
  for (const int64_t index : {int64_t{-1}, int64_t{4}, int64_t{1} << 32}) {
    const std::vector<int64_t> indices = {0, index};
    OwnNode("StoreHalves", layout.attributes())
        .with(x, {2, 2})
        .with(indices, {2})
        .with(cache)
        .expect_failure("the index " + std::to_string(index) + " is out of range: there are 4 rows");
  }
  const std::vector<int32_t> indices = {3, -1};
  OwnNode("TakeRows", {}).with(x, {4, 2}).with(indices, {2}).expect_failure("the index -1 is out of range");
  attention_over(layout, layout, 1)
      .with(x, {1, 1, 1, 2})
      .with(cache)
      .with(cache)
      .with(cache, {1, 1, 1, 2})
      .with(indices, {1, 2})
      .expect_failure("the index -1 is out of range");
  OwnNode("HalfMatMul", CacheLayout(1, 1, 5, 2, 0).attributes())
      .with(x, {1, 1, 1, 2})
      .with(cache)
      .expect_failure("its view ends at element 10, but 'x1' has 8");
  OwnNode("HalfMatMul", CacheLayout(1, 2, 2, 2, 0).attributes())
      .with(x, {1, 3, 1, 2})
      .with(cache)
      .expect_failure("cannot serve a batch of 1 with 3 heads");
}

TEST_F(HalfCache, RowsAreTakenByTheirIndices) {
  Random random(1);
  for (const int64_t length : {1, 32, 33, 100}) {
    const Floats x = random.reals(9 * length);
    const std::vector<int32_t> indices = random.integers<int32_t>(11, 0, 8);
    OwnNode("TakeRows", {}).with(x, {9, length}).with(indices, {11}).expect_like_plain([](size_t, float) {
      return 0;
    });
  }
}

TEST_F(HalfCache, PairsAreRotatedNearlyExactly) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t pairs = random.among({1, 5, 16, 32, 33, 64});
    const int64_t first = random.among({0, 0, 2});
    const Shape shape = {random.between(1, 2), random.between(1, 5), random.between(1, 5),
                         first + 2 * pairs + random.among({0, 7})};
    const auto exponent = static_cast<int>(random.among({-90, 0, 120}));
    Floats x = random.reals(product_of_sizes(shape));
    for (float& value : x) value = random.one_in(9) ? 0 : std::ldexp(value, exponent);
    if (seed % 5 == 0) x[first] = INFINITY;
    const std::vector<int32_t> turns = random.integers<int32_t>(shape[1] * 2 * pairs, -(1 << 28), 1 << 28);
    OwnNode("RotatePairs", {{"first", first}, {"interleaved", int64_t{seed % 2}}})
        .with(x, shape)
        .with(turns, {shape[1], 2, pairs})
        .expect_like_plain([&](size_t, float) { return std::ldexp(1.0, exponent - 22); });
  }
}

// e^x errs by as many steps as x has units, through the rounding of x alone.
TEST_F(HalfCache, SoftmaxIsNearExact) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Shape shape = {2, 2, random.between(1, 3), random.among({1, 31, 32, 33, 500})};
    const Shape mask_shape = {random.between(1, 2), 1, shape[2], shape[3]};
    const float scale = std::array{0.1F, -3.0F, 30.0F}[seed / 3 % 3];
    Floats x = random.reals(product_of_sizes(shape));
    if (seed % 10 == 0) x[0] = seed == 0 ? NAN : INFINITY;
    Floats mask = random.reals(product_of_sizes(mask_shape));
    Halves half_mask = random_halves(random, std::ssize(mask), seed % 2 * 14);
    for (size_t i = 0; i < mask.size(); i += 3) {
      mask[i] = -INFINITY;
      half_mask[i] = kHalfMinusInfinity;
    }
    OwnNode node("MaskedSoftmax", {{"scale", scale}});
    node.with(x, shape);
    if (seed % 3 == 1) node.with(mask, mask_shape);
    if (seed % 3 == 2) node.with(half_mask, mask_shape);
    node.expect_like_plain([&](size_t, float due) { return due * (12 + 3 * std::abs(scale)) * 0x1p-23; });
  }
}

TEST_F(HalfCache, GatesHaveTheirStatedAccuracy) {
  for (const float reach : {1e-20F, 0.01F, 1.0F, 8.0F, 200.0F, 1e9F}) {
    Random random(1);
    const int64_t count = reach == 1 ? 77 : 10'001;
    Floats x = random.reals(count);
    Floats y = random.reals(count);
    for (float& value : x) value *= reach;
    x[1] = y[2] = 0;
    x[3] = y[4] = NAN;
    OwnNode("GatedProduct", {}).with(x, {count}).with(y, {count}).expect_like_plain([&](size_t i, float due) {
      return due * (8 + std::min(std::abs(x[i]), 100.0F)) / 10000 + 0x1p-126;
    });
  }
}

// A token's key is stored, and then attended as the only key and value.
class CacheInPlace : public ::testing::Test {
 protected:
  static constexpr int64_t kRows = 1024;
  static constexpr int64_t kLength = 192;

  CacheInPlace() { std::ranges::fill(cache(), 0); }

  std::span<uint16_t> cache() const {
    return {reinterpret_cast<uint16_t*>(buffer_.bytes().data()), kRows * kLength};
  }

  Session open() const {
    const CacheLayout heads(1, 3, kRows, 64, 0);
    OwnAttributes attributes = heads.attributes("key_");
    attributes.merge(heads.attributes("value_"));
    return Session(
        Builder(17)
            .input("x", STAFFA_FLOAT32, {1, kLength})
            .input("row", STAFFA_INT32, {1})
            .input("cache", STAFFA_UINT16, {kRows * kLength})
            .input("mask", STAFFA_UINT16, {1, 1, 1, kRows})
            .input("query", STAFFA_FLOAT32, {1, 1, 3, 64})
            .node("StoreHalves", {"x", "row", "cache"}, {"stored"},
                  CacheLayout(1, 1, kRows, kLength, 0).attributes(), "staffa")
            .node("HalfAttention", {"query", "cache", "cache", "mask"}, {"y"}, attributes, "staffa")
            .output("y")
            .output("stored")
            .finish(),
        {.runtimes = "dsp"});
  }

  // Gives the mean of the rows up to this one.
  float step(Session& session, int32_t row, float value) const {
    const Floats x(kLength, value);
    const Floats query(kLength);
    const std::vector<int32_t> rows = {row};
    Halves mask(kRows, kHalfMinusInfinity);
    std::fill_n(mask.begin(), row + 1, 0);
    session.bind_input(0, tensor(x, Shape{1, kLength}));
    session.bind_input(1, tensor(rows, Shape{1}));
    session.bind_input(2,
                       tensor(STAFFA_UINT16, Shape{kRows * kLength}, cache().data(), cache().size_bytes()));
    session.bind_input(3, tensor(mask, Shape{1, 1, 1, kRows}));
    session.bind_input(4, tensor(query, Shape{1, 1, 3, 64}));
    session.run();
    return output_of(session).back();
  }

  Buffer buffer_ = Buffer::allocate(2 * kRows * kLength);
};

TEST_F(CacheInPlace, IsNotCopiedAndStaysCoherentWithTheHost) {
  const ScopedVariable caches("STAFFA_EMULATOR_INCOHERENT", 1);
  Session session = open();
  EXPECT_NEAR(step(session, 0, 1), 1, 1e-4);
  EXPECT_NEAR(step(session, 1, 2), 1.5, 1e-4);
  EXPECT_LT(session.describe().dsp_copied_bytes, 3 * 4 * kLength + 2 * kRows + 16);
  EXPECT_EQ(cache()[2 * kLength - 1], 0x4000);
  std::ranges::fill(cache().first(kLength), 0x4400);
  EXPECT_NEAR(step(session, 2, 3), 3, 1e-4);
}

TEST_F(CacheInPlace, OutlivesACrashOfTheDsp) {
  const ScopedVariable caches("STAFFA_EMULATOR_INCOHERENT", 1);
  Session session = open();
  step(session, 0, 1);
  const ScopedVariable fault("STAFFA_EMULATOR_FAULT", "invoke.4@1=crash");
  EXPECT_THAT(failure_of([&] { step(session, 1, 2); }), ::testing::HasSubstr("has crashed"));
  EXPECT_NEAR(step(session, 1, 2), 1.5, 1e-4);
}

}  // namespace
}  // namespace staffa::testing
