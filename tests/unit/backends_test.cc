// One suite of layers over every backend, against the plain kernels.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "backends/hexagon/connection.h"
#include "base/system.h"
#include "ops/unary.h"
#include "passes/short_rescale.h"
#include "quantize/short_scales.h"
#include "quantize/statistics.h"
#include "support/chips.h"
#include "support/cpu_tiers.h"
#include "support/digest.h"
#include "support/environment.h"
#include "unit/run_layer.h"

namespace staffa::testing {
namespace {

// A layer in both arithmetics, with the plain kernels' results. Past the kind's own seeds, some of its codes
// have 16 bits. Every other layer with weights has the short rescale, if its factors allow.
struct Case {
  Case(const LayerKind& kind, uint32_t seed) {
    Random random(seed);
    real = kind.make(random);
    const bool is_wide = seed >= kind.seeds && (!widen(real, random) || !random.one_in(3));
    fixed = real;
    name = concat("seed ", seed, ": ", describe(real));
    reals = run<float>(kind, real, {.runtimes = "reference"});
    encoding = choose_encoding(random, seed < kind.seeds);
    if (is_wide) {
      // Add takes a step down to 1/4096 of its inputs'.
      encoding = {.bits = 16,
                  .scales = {std::max(encoding.scale() / 257, 0.05F / 4000)},
                  .zero_points = {encoding.zero_point() * 257}};
      if (real.graph.nodes[0].op == Op::kSoftmax) encoding.scales = {1.0F / UINT16_MAX};
    }
    fixed.graph.values[fixed.graph.outputs[0].value].encoding = encoding;
    if (seed % 2 == 1 && may_be_short() && short_noise() < (is_wide ? 31.9 : 0.3)) shorten(kind);
    codes = run<int32_t>(kind, fixed, {.runtimes = "reference"});
  }

  bool has_weights() const { return is_one_of(real.graph.nodes[0].op, Op::kConv, Op::kConvTranspose); }
  const Value& weights() const { return real.graph.input(real.graph.nodes[0], 1); }
  bool may_be_short() const {
    return has_weights() &&
           (!encoding_of(weights()).is_wide() || has_signed_low_bytes(encoding_of(weights())));
  }
  bool is_short() const { return fixed.graph.nodes[0].has_short_rescale; }

  // In steps of the output: the rounding of a short rescale's offset, the bits that the sum drops, and the
  // products of two low bytes, which are left out and add up as a random walk.
  double short_noise() const {
    const Encoding& input = encoding_of(real.graph.input(real.graph.nodes[0], 0));
    const Encoding& scales = encoding_of(weights());
    const double step = double{input.scale()} * std::ranges::max(scales.scales) / encoding.scale();
    if (!input.is_wide() || !scales.is_wide())
      return (input.is_wide() || scales.is_wide() ? 256 : 0.5) * step;
    const int64_t depth = element_count(weights().shape) / weights().shape[0];
    return (0x1p16 + 255 * 128 * std::sqrt(static_cast<double>(depth))) * step;
  }

  // A 16-bit output needs factors that 11 bits hold exactly.
  void shorten(const LayerKind& kind) {
    if (encoding.is_wide()) {
      fit_scales_to_short_rescale(fixed.graph, fixed.graph.nodes[0]);
      real = fixed;
      real.graph.values[real.graph.outputs[0].value].encoding.reset();
      reals = run<float>(kind, real, {.runtimes = "reference"});
    }
    fixed.graph.nodes[0].has_short_rescale = true;
  }

  // Near the results' range, so that most codes differ and some saturate.
  Encoding choose_encoding(Random& random, bool may_be_fine) const {
    const Op op = real.graph.nodes[0].op;
    if (op == Op::kSoftmax) return {.scales = {1.0F / 255}, .zero_points = {0}};
    Range range{-0.3F, 0.3F};
    range.include(Range::of(reals));
    const float width = range.high - range.low;
    float scale = width / 255 * random.real(0.7F, 1.3F);
    // A step finer than the sums' own takes the path with a shift.
    if (!is_one_of(op, Op::kAdd, Op::kSub, Op::kLayerNorm) && may_be_fine && random.one_in(8)) {
      scale /= static_cast<float>(random.among({30, 300, 3000}));
    }
    return {.scales = {scale}, .zero_points = {static_cast<int32_t>(-range.low / width * 255)}};
  }

  // What a layer may be off by beyond one step, in steps.
  double approximation() const {
    const Node& node = real.graph.nodes[0];
    const Encoding& input = encoding_of(real.graph.input(node, 0));
    if (is_short() && encoding.is_wide()) return short_noise();
    // Each of up to four weights has 14 bits.
    if (node.op == Op::kResize && encoding.is_wide())
      return 4 * 0x1p-15 * static_cast<double>(input.highest()) * input.scale() / encoding.scale();
    // From 16 bits to 16, a function is rounded twice, and a steep one may lag by a step of its input.
    const bool is_wide_function = find_unary(node.op) != nullptr && input.is_wide() && encoding.is_wide();
    return is_wide_function ? std::max(1.0, 0.5 * input.scale() / encoding.scale()) : 0;
  }

  std::string name;
  Layer real;
  Layer fixed;
  Encoding encoding;
  std::vector<float> reals;
  std::vector<int32_t> codes;
};

// The sanitizers and the emulated AArch64 run one of every few seeds.
uint32_t seed_stride() { return std::stoi(environment_variable("STAFFA_TEST_STRIDE").value_or("1")); }

class Backends : public ::testing::TestWithParam<LayerKind> {
 protected:
  const std::vector<Case>& cases() const {
    static std::map<std::string, std::vector<Case>> by_kind;
    std::vector<Case>& made = by_kind[GetParam().name];
    while (made.size() * seed_stride() < GetParam().seeds + std::min(GetParam().seeds, 40U))
      made.emplace_back(GetParam(), made.size() * seed_stride());
    return made;
  }

  // Of every `stride` cases, it runs one.
  void expect_same_codes(const SessionOptions& options, const Inspection& inspect = nullptr,
                         size_t stride = 1) const {
    for (size_t i = stride - 1; i < cases().size(); i += stride) {
      const Case& test = cases()[i];
      SCOPED_TRACE(test.name);
      const std::vector<int32_t> codes = run<int32_t>(GetParam(), test.fixed, options, inspect);
      const auto [got, due] = std::ranges::mismatch(codes, test.codes);
      ASSERT_TRUE(got == codes.end())
          << "element " << got - codes.begin() << " is " << *got << ", not " << *due;
    }
  }

  void expect_same_on(const Chip& chip, const char* runtime, const Inspection& inspect, size_t stride) const {
    on_chip(chip, [&] { expect_same_codes({.runtimes = runtime}, inspect, stride); });
  }

  void expect_same_on_hvx(const Chip& chip, size_t stride = 1) const {
    const ScopedVariable dense("STAFFA_DSP_PLANES", "never");
    expect_same_on(
        chip, "dsp-hvx", [](Session& session) { EXPECT_EQ(session.last_cost().dsp_matrix_multiplies, 0); },
        stride);
  }

  // Only some cases have a batch of one image, which planes need.
  void expect_same_on_planes(const Chip& chip, size_t stride = 1) const {
    const ScopedVariable forced("STAFFA_DSP_PLANES", "always");
    int on_planes = 0;
    const auto inspect = [&](Session& session) {
      const std::vector<Node>& nodes = session.plan().placed().graph.nodes;
      for (size_t node = 0; node < nodes.size(); ++node) {
        on_planes +=
            nodes[node].op != Op::kTranspose && session.plan().work_of(node).method == "hvx-planes" ? 1 : 0;
      }
    };
    expect_same_on(chip, "dsp-hvx", inspect, stride);
    EXPECT_GT(on_planes, 0);
  }

  // A small VTCM may be too small for a case.
  void expect_same_on_tiles(const Chip& chip, size_t stride = 1) const {
    const ScopedVariable forced("STAFFA_DSP_TILES", "always");
    int on_tiles = 0;
    const auto inspect = [&](Session& session) {
      bool is_on_unit = false;
      bool does_not_fit = false;
      for (size_t node = 0; node < session.plan().placed().graph.nodes.size(); ++node) {
        const NodeWork work = session.plan().work_of(node);
        is_on_unit = is_on_unit || work.method == "hmx";
        does_not_fit = does_not_fit || (chip.vtcm_kib < 2048 && work.reason.ends_with("fit VTCM"));
        on_tiles += work.method == "hmx" || work.method == "hvx-tiles" ? 1 : 0;
      }
      EXPECT_EQ(session.last_cost().dsp_matrix_multiplies > 0, is_on_unit);
      EXPECT_TRUE(is_on_unit || does_not_fit || GetParam().on_tiles() != LayerKind::kOnTheUnit);
    };
    expect_same_on(chip, "dsp", inspect, stride);
    EXPECT_GT(on_tiles, 0);
  }

  // A kind with many seeds has each form for every pair of widths.
  void expect_both_rescales() const {
    if (!cases()[0].has_weights()) return;
    std::set<std::array<bool, 3>> forms;
    for (const Case& test : cases()) {
      const CodeWidths widths(test.fixed.graph, test.fixed.graph.nodes[0]);
      forms.insert({test.is_short(), widths.inputs[0], widths.output});
    }
    EXPECT_GE(forms.size(), GetParam().seeds >= 40 ? 8 : 4);
    EXPECT_GE(std::ranges::count_if(cases(), &Case::is_short),
              std::ssize(cases()) / (encoding_of(cases()[0].weights()).is_wide() ? 8 : 4));
  }
};

TEST_P(Backends, FixedPointIsWithinOneStepOfExact) {
  size_t elements = 0;
  size_t unsaturated = 0;
  Digest digest;
  for (const Case& test : cases()) {
    for (size_t i = 0; i < test.codes.size(); ++i, ++elements) {
      const double exact =
          std::clamp(double{test.reals[i]} / test.encoding.scale() + test.encoding.zero_point(), 0.0,
                     static_cast<double>(test.encoding.highest()));
      ASSERT_LE(std::abs(test.codes[i] - exact), 1 + test.approximation()) << test.name << ": element " << i;
      unsaturated += test.codes[i] > 0 && test.codes[i] < test.encoding.highest() ? 1 : 0;
      digest.add(test.codes[i]);
    }
  }
  // These two judge the choice of cases, so they need every seed.
  if (seed_stride() == 1) {
    EXPECT_GT(unsaturated, elements / 2) << "the cases would hide a wrong sum";
    expect_both_rescales();
  }
  digest.record();
}

TEST_P(Backends, CpuGivesTheSameCodes) {
  for_each_cpu([&](const SessionOptions& options) { expect_same_codes(options); });
}

TEST_P(Backends, CpuGivesTheSameFloats) {
  for_each_cpu([&](const SessionOptions& options) {
    for (const Case& test : std::span(cases()).first(GetParam().seeds / seed_stride())) {
      const std::vector<float> reals = run<float>(GetParam(), test.real, options);
      // The reference sums in double. Each of n float32 additions is off by up to 2^-24 of the running sum,
      // and those errors add as a random walk. The largest result without limits stands for that sum.
      Layer unlimited = test.real;
      unlimited.graph.nodes[0].limits.reset();
      Range range{-1, 1};
      range.include(Range::of(run<float>(GetParam(), unlimited, options)));
      constexpr double kMostTerms = 1100;
      const double tolerance = 2 * std::sqrt(kMostTerms) * 0x1p-24 * std::max(-range.low, range.high);
      for (size_t i = 0; i < reals.size(); ++i) {
        ASSERT_NEAR(reals[i], test.reals[i], tolerance) << test.name << ": element " << i;
      }
    }
  });
}

TEST_P(Backends, DspV73GivesTheSameCodes) { expect_same_on_hvx({73, 4}); }
TEST_P(Backends, DspV66GivesTheSameCodes) { expect_same_on_hvx({66, 3}, 2); }
TEST_P(Backends, DspWithOneUnitGivesTheSameCodes) { expect_same_on_hvx({68, 1}, 3); }

class OnTiles : public Backends {};

TEST_P(OnTiles, DspV73GivesTheSameCodes) { expect_same_on_tiles({73, 4}); }
// Tensors then lie in the arena, and go through VTCM in pieces.
TEST_P(OnTiles, DspV68WithLittleVtcmGivesTheSameCodes) { expect_same_on_tiles({68, 3, 256}, 2); }

class OnPlanes : public Backends {};

TEST_P(OnPlanes, DspV73GivesTheSameCodes) { expect_same_on_planes({73, 4}); }
TEST_P(OnPlanes, DspV66GivesTheSameCodes) { expect_same_on_planes({66, 3, 256}, 2); }

// test_planar.py has the operators that are on planes only between these.
std::vector<LayerKind> planar_kinds() {
  std::vector<LayerKind> kinds = fixed_point_kinds();
  std::erase_if(kinds, [](const LayerKind& kind) {
    const auto has = [&](std::string_view part) { return kind.name.find(part) != std::string::npos; };
    return !(has("Conv") || has("MaxPool")) || has("Grouped") || has("Volume") || has("Winograd");
  });
  return kinds;
}

INSTANTIATE_TEST_SUITE_P(, OnPlanes, ::testing::ValuesIn(planar_kinds()),
                         [](const auto& test) { return test.param.name; });

std::vector<LayerKind> tiled_kinds() {
  std::vector<LayerKind> kinds = fixed_point_kinds();
  std::erase_if(kinds, [](const LayerKind& kind) { return kind.on_tiles() == LayerKind::kNever; });
  return kinds;
}

INSTANTIATE_TEST_SUITE_P(, OnTiles, ::testing::ValuesIn(tiled_kinds()),
                         [](const auto& test) { return test.param.name; });
INSTANTIATE_TEST_SUITE_P(, Backends, ::testing::ValuesIn(fixed_point_kinds()),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace staffa::testing
