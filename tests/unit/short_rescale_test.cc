// The short rescale against the matrix unit's formulas, and the channels that are hard to give it.
#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <sstream>

#include "ops/fixed_point.h"
#include "quantize/short_scales.h"
#include "support/cpu_tiers.h"
#include "unit/run_layer.h"

namespace staffa::testing {
namespace {

// The unit's conversions to 8 bits and to 16, before they saturate. It never shifts by so much as to overflow
// here.
int64_t unit_scales(int64_t sum, const ShortRescale& table, int unit_exponent) {
  const int shift = table.exponent - unit_exponent;
  return (shift < 0 ? sum >> -shift : sum * (int64_t{1} << shift)) * table.mantissa;
}
int64_t unit_code(int64_t sum, const ShortRescale& table, bool reads_wide, bool writes_wide) {
  if (!reads_wide && !writes_wide)
    return std::clamp<int64_t>((unit_scales(sum, table, 20) + (1 << 13)) >> 14, 0, 255);
  // On the way to 8 bits it adds no half, or the sum would be rounded twice.
  const int64_t half = writes_wide ? 1 << 17 : 0;
  const int64_t wide = std::clamp<int64_t>((unit_scales(sum, table, 8) + half) >> 18, 0, 65535);
  return writes_wide ? wide : std::min<int64_t>((wide + 128) >> 8, 255);
}

TEST(ShortRescale, IsTheMatrixUnitsConversion) {
  Random random(1);
  int unsaturated = 0;
  for (int trial = 0; trial < 200'000; ++trial) {
    const bool reads_wide = random.one_in(2);
    const bool writes_wide = random.one_in(2);
    const ShortRescale table{0, static_cast<int32_t>(random.between(1024, 2047)),
                             static_cast<int32_t>(random.between(0, 28))};
    const Rescale rescale = table.as_rescale(reads_wide, writes_wide);
    const int32_t highest = writes_wide ? 65535 : 255;
    const double factor = std::ldexp(rescale.multiplier, rescale.shift - 31);
    const double wanted = random.one_in(10)
                              ? random.real(-3e9F, 3e9F)
                              : random.real(-0.1F, 1.1F) * static_cast<double>(highest) / factor;
    const auto sum = static_cast<int32_t>(std::clamp<double>(wanted, INT32_MIN, INT32_MAX));
    const int32_t code = std::clamp(rescale(sum), 0, highest);
    ASSERT_EQ(code, unit_code(sum, table, reads_wide, writes_wide))
        << sum << " x " << table.mantissa << " with exponent " << table.exponent;
    unsaturated += code > 0 && code < highest ? 1 : 0;
  }
  EXPECT_GT(unsaturated, 100'000);
}

// tests/test_short_rescale.py runs this where STAFFA_TEST_DATA has its file.
TEST(ShortRescale, DISABLED_GivesThePublishedBytes) {
  const char* folder = std::getenv("STAFFA_TEST_DATA");
  ASSERT_NE(folder, nullptr);
  std::ifstream file(std::filesystem::path(folder) / "hmx" / "convert_u8.csv");
  std::string line;
  std::getline(file, line);
  int checked = 0;
  while (std::getline(file, line)) {
    std::istringstream fields(line);
    const auto next = [&] {
      std::string field;
      std::getline(fields, field, ',');
      return std::stoll(field, nullptr, 0);
    };
    const auto [sum, low, offset, due] = std::array{next(), next(), next(), next()};
    const bool rounds = (low >> 22 & 1) != 0;
    if (!rounds || !std::in_range<int32_t>(sum + offset)) continue;
    const ShortRescale table{0, static_cast<int32_t>(1024 + (low & 1023)),
                             static_cast<int32_t>(low >> 10 & 31)};
    ASSERT_EQ(std::clamp(table.as_rescale(false, false)(static_cast<int32_t>(sum + offset)), 0, 255), due)
        << line;
    ++checked;
  }
  EXPECT_GT(checked, 300);
}

struct OddChannel {
  double factor;  // From steps of the sum to steps of the output.
  double bias;    // In steps of the output.
  bool has_weights = true;
};

// A 3x3 convolution, dense or depthwise, whose activations have steps of 1.
struct OddLayer {
  OddLayer(int input_bits, int output_bits, bool is_depthwise, const std::vector<OddChannel>& channels,
           int32_t zero_point) {
    Random random(7);
    const int64_t count = std::ssize(channels);
    const Shape image = {1, count, 6, 9};
    const Shape shape = {count, is_depthwise ? 1 : count, 3, 3};
    std::vector<int8_t> codes = random.integers<int8_t>(element_count(shape), -127, 127);
    Encoding weights{.is_signed = true, .axis = 0, .zero_points = std::vector<int32_t>(count)};
    Floats bias;
    for (const OddChannel& channel : channels) {
      if (!channel.has_weights) std::fill_n(codes.begin() + std::ssize(bias) * shape[1] * 9, shape[1] * 9, 0);
      weights.scales.push_back(static_cast<float>(channel.factor));
      bias.push_back(static_cast<float>(channel.bias));
    }
    Graph& graph = layer.graph;
    const Encoding input{.bits = input_bits, .scales = {1}, .zero_points = {input_bits == 8 ? 77 : 20'001}};
    const ValueId x = graph.add_value({.name = "x", .shape = image, .encoding = input});
    graph.inputs.emplace_back(Port{.name = "x", .value = x}).fix(image);
    layer.input_codes = {random.integers<uint8_t>(element_count(image) * input_bits / 8, 0, 255)};
    output = {.bits = output_bits, .scales = {1}, .zero_points = {zero_point}};
    graph.outputs.push_back({.name = "y", .value = graph.add_value({.name = "y"})});
    graph.nodes.push_back(
        {.name = "layer",
         .op = Op::kConv,
         .inputs = {x, graph.add_constant("", Tensor::from(Type::kInt8, shape, codes), weights),
                    graph.add_constant("", Tensor::from(Type::kFloat32, {count}, bias))},
         .outputs = {graph.outputs[0].value},
         .parameters = ConvParameters{{.pads = {1, 1, 1, 1}}, is_depthwise ? count : 1},
         .has_short_rescale = true});
    set_output(output);
  }

  void set_output(const std::optional<Encoding>& encoding) {
    layer.graph.values[layer.graph.outputs[0].value].encoding = encoding;
  }

  bool is_short() const {
    Session session(Model({.graph = layer.graph}), {.runtimes = "reference"});
    session.warm_up();
    return has_short_layer(session.plan().placed().graph);
  }

  // `run` checks that the layer has the short rescale.
  void expect_short_everywhere(double most_error) const {
    const LayerKind kind{"OddLayer", nullptr, true};
    OddLayer real = *this;
    real.set_output(std::nullopt);
    real.layer.graph.nodes[0].has_short_rescale = false;
    const Floats reals = run<float>(kind, real.layer, {.runtimes = "reference"});
    const std::vector<int32_t> codes = run<int32_t>(kind, layer, {.runtimes = "reference"});
    for (size_t i = 0; i < codes.size(); ++i) {
      ASSERT_NEAR(codes[i],
                  std::clamp<double>(double{reals[i]} + output.zero_point(), 0,
                                     static_cast<double>(output.highest())),
                  most_error)
          << i;
    }
    EXPECT_EQ(run<int32_t>(kind, layer, {.runtimes = "dsp"}), codes);
    for_each_cpu(
        [&](const SessionOptions&) { EXPECT_EQ(run<int32_t>(kind, layer, {.runtimes = "cpu"}), codes); });
  }

  Layer layer;
  Encoding output;
};

TEST(ShortRescale, ServesDeadChannelsWhoseScalesAreGiven) {
  for (const int input_bits : {8, 16}) {
    const double unit = input_bits == 8 ? 1 : 1.0 / 256;
    const std::vector<OddChannel> channels = {{0.003 * unit, 9.3},  {1e-30, 0},       {1e-9 * unit, 0.3},
                                              {3e-7 * unit, 100.4}, {5, 33.7, false}, {1e-4 * unit, -900},
                                              {1e-4 * unit, 900}};
    for (const bool is_depthwise : {false, true})
      OddLayer(input_bits, 8, is_depthwise, channels, 0).expect_short_everywhere(1);
  }
}

TEST(ShortRescale, TheQuantizersScalesServeEveryChannel) {
  for (const auto& [input_bits, output_bits] : {std::pair(8, 8), {8, 16}, {16, 8}, {16, 16}}) {
    SCOPED_TRACE(concat(input_bits, " to ", output_bits));
    const double step = output_bits == 8 ? 1 : 256;
    const double unit = input_bits == 8 ? step : step / 256;
    const std::vector<OddChannel> channels = {
        {0.003 * unit, 9.3 * step}, {1e-20, 0},       {1e-20, 50 * step},         {1e-9 * unit, 0.3},
        {3e-7 * unit, -70 * step},  {0.03 * unit, 0}, {1e-20, -1e4 * step, false}};
    for (const bool is_depthwise : {false, true}) {
      OddLayer odd(input_bits, output_bits, is_depthwise, channels, static_cast<int32_t>(200 * step));
      fit_scales_to_short_rescale(odd.layer.graph, odd.layer.graph.nodes[0]);
      odd.expect_short_everywhere(output_bits == 8 ? 1 : 8.6);
    }
  }
}

TEST(ShortRescale, ServesLargeFactorsOnlyWhereTheZeroPointIsAWholeSum) {
  const std::vector<OddChannel> channels = {{0.01, 0}, {1.5, 3}, {40, 40}, {0.3, 0}};
  for (const bool is_depthwise : {false, true})
    OddLayer(8, 8, is_depthwise, channels, 0).expect_short_everywhere(1);
  EXPECT_TRUE(OddLayer(8, 8, true, channels, 120).is_short());
  EXPECT_FALSE(OddLayer(8, 8, true, channels, 100).is_short());
}

TEST(ShortRescale, ServesAWideOutputOnlyWithSmallExactFactors) {
  const auto is_short = [](double factor) {
    return OddLayer(16, 16, true, {{0x1p-8, 0}, {factor, 0}}, 0).is_short();
  };
  EXPECT_TRUE(is_short(0x1p-6));
  EXPECT_FALSE(is_short(0x1p-6 * (1 + 0x1p-13)));
  EXPECT_FALSE(is_short(0x1p-1));
}

}  // namespace
}  // namespace staffa::testing
