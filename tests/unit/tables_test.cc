// Functions of 16-bit codes, at every code, against double precision and on every backend.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "backends/hexagon/connection.h"
#include "ops/unary.h"
#include "passes/fixed_point_rules.h"
#include "support/cpu_tiers.h"
#include "unit/run_layer.h"

namespace staffa::testing {
namespace {

constexpr int32_t kCodes = 1 << 16;

// An operator of one activation, and perhaps of a number that comes before or after it.
struct Function {
  double operator()(double x) const {
    if (const UnaryFunction* unary = find_unary(op)) {
      unary->on_doubles(&x, &x, 1, unary->default_alpha, unary->default_beta);
      return x;
    }
    const double a = number_is_first ? number : x;
    const double b = number_is_first ? x : number;
    if (op == Op::kPow) return std::pow(a, b);
    return op == Op::kDiv ? a / b : (op == Op::kSub ? a - b : std::max(a, b));
  }

  Op op;
  float number = 0;
  bool number_is_first = false;
};

void PrintTo(const Function& function, std::ostream* out) {
  *out << name_of(function.op) << " " << function.number;
}

Encoding covering(double low, double high, int bits) {
  const double scale = (high - low) / ((1 << bits) - 1);
  return {.bits = bits,
          .scales = {static_cast<float>(scale)},
          .zero_points = {static_cast<int32_t>(std::lround(-low / scale))}};
}

double real_of(const Encoding& encoding, int32_t code) {
  return static_cast<float>(code - encoding.zero_point()) * encoding.scale();
}

// Its input has every code once. The output's range is `headroom` times that of the results, but for poles.
struct Table {
  Table(Function its_function, double low, double high, int bits, double headroom)
      : function(its_function), from(covering(low, high, 16)) {
    double least = -0.01;
    double most = 0.01;
    for (int32_t code = 0; code < kCodes; code += 15) {
      const double y = function(real_of(from, code));
      if (std::abs(y) < 1000) std::tie(least, most) = std::pair(std::min(least, y), std::max(most, y));
    }
    to = covering(least * headroom, most * headroom, bits);
    Graph& graph = layer.graph;
    const ValueId x = graph.add_value({.name = "x", .shape = {kCodes}, .encoding = from});
    const ValueId y = graph.add_value({.name = "y", .encoding = to});
    graph.inputs.emplace_back(Port{.name = "x", .value = x}).fix({kCodes});
    graph.outputs.push_back({.name = "y", .value = y});
    Values inputs = {x};
    if (find_unary(function.op) == nullptr) {
      inputs.insert(function.number_is_first ? inputs.begin() : inputs.end(),
                    graph.add_constant("", Tensor::from(Type::kFloat32, {1}, Floats{function.number})));
    }
    graph.nodes.push_back({.name = "layer", .op = function.op, .inputs = inputs, .outputs = {y}});
    std::vector<uint16_t> codes(kCodes);
    std::iota(codes.begin(), codes.end(), 0);
    const auto* bytes = reinterpret_cast<const uint8_t*>(codes.data());
    layer.input_codes.emplace_back(bytes, bytes + sizeof(uint16_t) * kCodes);
  }

  Op form() const { return fixed_point_form(layer.graph, layer.graph.nodes[0]).value_or(Node{}).op; }

  std::vector<int32_t> results(const std::string& runtime) const {
    return run<int32_t>({.has_cpu_kernel = true}, layer, {.runtimes = runtime});
  }

  // In steps of the output, from what the function gives within one step of the input.
  double largest_error(const std::vector<int32_t>& codes) const {
    std::vector<double> exact;
    for (int32_t code = -1; code <= kCodes; ++code) {
      const double steps = function(real_of(from, code)) / to.scale();
      exact.push_back(std::clamp((std::isnan(steps) ? 0 : steps) + to.zero_point(), 0.0,
                                 static_cast<double>(to.highest())));
    }
    double largest = 0;
    for (int32_t code = 0; code < kCodes; ++code) {
      const auto [least, most] = std::ranges::minmax(std::span(exact).subspan(code, 3));
      largest = std::max({largest, least - codes[code], codes[code] - most});
    }
    return largest;
  }

  Function function;
  Encoding from;
  Encoding to;
  Layer layer;
};

std::vector<Function> all_functions() {
  std::vector<Function> functions = {{Op::kPow, 2},          {Op::kPow, 3},       {Op::kPow, 0.5F},
                                     {Op::kPow, -1.5F},      {Op::kPow, -2},      {Op::kPow, 10, true},
                                     {Op::kPow, 0.3F, true}, {Op::kDiv, 3, true}, {Op::kDiv, -7},
                                     {Op::kSub, 1, true},    {Op::kMax, 0.7F}};
  for (const Op op : unary_functions()) {
    if (find_unary(op)->portable != nullptr) functions.push_back({op});
  }
  return functions;
}

class Tables : public ::testing::TestWithParam<Function> {};

TEST_P(Tables, AreAsAccurateAsTheirRoundingAtEveryCode) {
  const auto emulator = hexagon::Connection::acquire();  // It then starts only once.
  Random random(1);
  for (const auto& [low, high] :
       {std::pair(0.0, 26.0), {-1.0, 1.0}, {-9.0, 6.0}, {-40.0, 3.0}, {-300.0, 500.0}}) {
    for (const int bits : {8, 16}) {
      const Table table(GetParam(), low, high, bits, std::array{0.7, 1.0, 1.0, 3.0}[random.between(0, 3)]);
      SCOPED_TRACE(concat(name_of(table.form()), " from ", low, " to ", high, ", into ", bits, " bits"));
      const std::vector<int32_t> codes = table.results("reference");
      EXPECT_LE(table.largest_error(codes), bits == 16 ? 2 : 0.65);
      EXPECT_TRUE(table.results("cpu") == codes);
      EXPECT_TRUE(table.results("dsp") == codes);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Tables, ::testing::ValuesIn(all_functions()),
                         [](const auto& test) { return concat(name_of(test.param.op), test.index); });

TEST(Curves, ServeTheCommonActivationsOverAnyRange) {
  Random random(2);
  for (const Op op : {Op::kGelu, Op::kHardSwish, Op::kSigmoid, Op::kSwish, Op::kTanh, Op::kTanhGelu}) {
    for (int trial = 0; trial < 40; ++trial) {
      const double low = -std::exp2(random.real(0, 9));
      const double high = -low * std::exp2(random.real(-2.5F, 2.5F));
      const Table table({op}, low, high, trial % 4 == 0 ? 8 : 16, trial % 3 == 0 ? 1 : random.real(0.9F, 4));
      SCOPED_TRACE(concat(name_of(op), " from ", low, " to ", high, ", into ", table.to.bits, " bits, step ",
                          table.to.scale()));
      EXPECT_EQ(table.form(), Op::kCurve);
      EXPECT_LE(table.largest_error(table.results("reference")), table.to.is_wide() ? 2 : 0.65);
    }
  }
}

// Swish, and then a factor for each of `channels`, the largest of which is `spread` times the least.
Layer scaled_swish(Random& random, const Shape& shape, float spread, bool has_swish) {
  Layer layer;
  Graph& graph = layer.graph;
  // Over the wider range, the curve ends in a rising line.
  const float highest = has_swish && shape[0] % 2 == 0 ? 60 : 12;
  const ValueId x =
      graph.add_value({.name = "x", .shape = shape, .encoding = covering(-random.real(1, 20), highest, 16)});
  graph.inputs.emplace_back(Port{.name = "x", .value = x}).fix(shape);
  layer.input_codes.push_back(random.integers<uint8_t>(2 * element_count(shape), 0, 255));
  ValueId scaled = x;
  if (has_swish) {
    scaled =
        graph.add_value({.name = "swish", .encoding = covering(-0.5, highest * random.real(0.8F, 2.5F), 16)});
    graph.nodes.push_back({.name = "swish", .op = Op::kSwish, .inputs = {x}, .outputs = {scaled}});
  }
  Floats factors(shape.back());
  for (float& factor : factors)
    factor = std::pow(spread, random.real(0, 1)) * (random.one_in(9) ? -1.0F : 1.0F);
  const Encoding encoding = covering(-spread, spread, 16);
  const ValueId constant = graph.add_constant(
      "", quantize(Tensor::from(Type::kFloat32, {shape.back()}, factors), encoding), encoding);
  const ValueId y = graph.add_value({.name = "y", .encoding = covering(-random.real(0, 12), 12, 8)});
  graph.nodes.push_back({.name = "scale", .op = Op::kMul, .inputs = {scaled, constant}, .outputs = {y}});
  if (random.one_in(5)) graph.nodes.back().limits = Clamp{.high = 6};
  graph.outputs.push_back({.name = "y", .value = y});
  return layer;
}

TEST(ChannelFactors, AreWithinOneStepAndTheSameEverywhere) {
  const auto emulator = hexagon::Connection::acquire();
  for (uint32_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    const Shape shape = {random.between(1, 300), random.among({2, 3, 16, 24, 63, 64, 128, 129, 192, 512})};
    Layer layer = scaled_swish(random, shape, std::exp2(random.real(0, 9)), seed % 2 == 0);
    SCOPED_TRACE(concat("seed ", seed, ", shape ", shape));
    const LayerKind kind{.has_cpu_kernel = true};
    const std::vector<int32_t> codes = run<int32_t>(kind, layer, {.runtimes = "reference"});
    for_each_cpu([&](const SessionOptions&) {
      EXPECT_TRUE(run<int32_t>(kind, layer, {.runtimes = "cpu", .threads = 3}) == codes);
    });
    EXPECT_TRUE(run<int32_t>(kind, layer, {.runtimes = "dsp"}) == codes);
    if (seed % 2 == 0) continue;
    Value& output = layer.graph.values[layer.graph.outputs[0].value];
    output.shape = shape;
    EXPECT_EQ(fixed_point_form(layer.graph, layer.graph.nodes[0]).value_or(Node{}).op, Op::kScaleChannels);
    const Encoding encoding = encoding_of(output);
    output.encoding.reset();
    const std::vector<float> reals = run<float>(kind, layer, {.runtimes = "reference"});
    for (size_t i = 0; i < codes.size(); ++i) {
      ASSERT_NEAR(
          codes[i],
          std::clamp<double>(reals[i] / encoding.scale() + static_cast<float>(encoding.zero_point()), 0, 255),
          1)
          << i;
    }
  }
}

TEST(Format1Tables, KeepTheirLinesUnlessThoseAreFarOff) {
  const auto stored = [](Op op, double low, double high) {
    Table table({op}, low, high, 16, 1);
    table.layer.graph.nodes[0].has_format1_arithmetic = true;
    return table;
  };
  EXPECT_EQ(stored(Op::kHardSwish, -20, 20).form(), Op::kWideLookup);
  EXPECT_EQ(stored(Op::kExp, -10, 0).form(), Op::kWideLookup);
  for (const Op op : {Op::kLog, Op::kReciprocal, Op::kSqrt}) {
    const Table table = stored(op, 0, 26);
    EXPECT_LE(table.largest_error(table.results("reference")), 1) << name_of(op);
  }
}

}  // namespace
}  // namespace staffa::testing
