// Recurrent layers and Hypot on every backend, against the plain kernels. They have more inputs and outputs
// than the layers of `backends_test.cc`.
#include <gmock/gmock.h>

#include <cmath>

#include "ops/recurrent.h"
#include "quantize/player.h"
#include "quantize/ranges.h"
#include "quantize/statistics.h"
#include "support/chips.h"
#include "support/cpu_tiers.h"
#include "support/digest.h"
#include "support/random.h"

namespace staffa::testing {
namespace {

// One node. Its inputs are exact in their encodings, so that an error is the kernel's own.
class StreamLayer {
 public:
  explicit StreamLayer(uint32_t seed) : random(seed), name(concat("seed ", seed)) {}

  ValueId input(const Shape& shape, float reach, int bits) {
    const Encoding encoding = encoding_for({-reach * random.real(0.5F, 1), reach}, bits);
    const Tensor codes = Tensor::from(Type::kInt32, shape,
                                      random.integers<int32_t>(element_count(shape), 0, encoding.highest()));
    return add_input(dequantize(codes, encoding), encoding);
  }

  ValueId add_input(const Tensor& tensor, const std::optional<Encoding>& encoding) {
    const ValueId id = graph.add_value({.type = tensor.type(), .encoding = encoding});
    graph.inputs.emplace_back(Port{.name = concat("x", id), .value = id}).fix(tensor.shape());
    inputs.push_back(tensor);
    return id;
  }

  ValueId reals(int64_t count) {
    return graph.add_constant("", Tensor::from(Type::kFloat32, {count}, random.reals(count)));
  }

  void finish(Node node, size_t outputs) {
    for (size_t i = 0; i < outputs; ++i) {
      graph.outputs.push_back(
          {.name = concat("y", i), .value = node.outputs.emplace_back(graph.add_value({}))});
    }
    graph.nodes.push_back(std::move(node));
    exact = run(false, {.runtimes = "reference"});
    for (const Floats& result : exact) {
      Range range{-0.1F, 0.1F};
      range.include(Range::of(result));
      // With 16 bits, the quantiser leaves room.
      const bool is_wide = !random.one_in(4);
      output_encodings.push_back(encoding_for({range.low, range.high * (is_wide ? 4 : 1)}, is_wide ? 16 : 8));
    }
    rounded = run(true, {.runtimes = "reference"});
  }

  // Checks that the node ran where it was sent, on that backend's own kernel.
  std::vector<Floats> run(bool in_fixed_point, const SessionOptions& options) const {
    Graph own = graph;
    for (size_t i = 0; in_fixed_point && i < own.outputs.size(); ++i)
      own.values[own.outputs[i].value].encoding = output_encodings[i];
    Session session(Model({.graph = own}), options);
    for (size_t i = 0; i < inputs.size(); ++i) session.bind_input(i, view_of(inputs[i]));
    session.warm_up();
    session.run();
    const Report report = session.describe();
    const auto node = std::ranges::find(report.nodes, "layer", &NodeReport::name);
    EXPECT_EQ(node->is_fixed_point, in_fixed_point);
    EXPECT_EQ(node->placement.runtime->name, options.runtimes);
    if (graph.nodes[0].op == Op::kRecurrent &&
        (options.runtimes == "cpu" || options.runtimes.starts_with("gpu"))) {
      EXPECT_EQ(node->work.method, "recurrent");
    }
    EXPECT_EQ(session.last_cost().dsp_calls, options.runtimes == "dsp" ? 1 : 0);
    std::vector<Floats> results;
    results.reserve(own.outputs.size());
    for (size_t i = 0; i < own.outputs.size(); ++i)
      results.push_back(copy_of(session.output(i)).converted<float>());
    return results;
  }

  Random random;
  std::string name;
  Graph graph;
  std::vector<Tensor> inputs;
  std::vector<Encoding> output_encodings;
  std::vector<Floats> exact;
  std::vector<Floats> rounded;
};

RecurrentParameters random_recurrence(Random& random, Recurrence::Cell cell) {
  using enum Op;
  RecurrentParameters p{.cell = cell,
                        .reverse = random.one_in(2),
                        .resets_last = random.one_in(2),
                        .couples_gates = random.one_in(4),
                        .is_fixed_point = true};
  if (cell != Recurrence::Cell::kRnn) p.activations.push_back(random.one_in(3) ? kHardSigmoid : kSigmoid);
  if (cell == Recurrence::Cell::kLstm) p.activations.push_back(random.one_in(4) ? kSigmoid : kTanh);
  const Op other = cell == Recurrence::Cell::kLstm ? kHardSigmoid : kRelu;
  p.activations.push_back(random.one_in(3) ? other : kTanh);
  p.alphas.assign(p.activations.size(), random.real(0.15F, 0.3F));
  p.betas.assign(p.activations.size(), random.real(0.4F, 0.6F));
  if (random.one_in(4)) p.clip = random.real(0.5F, 3);
  return p;
}

// Each row's sizes add up to about 1, so that a step passes an error on without making it larger.
ValueId random_recurrent_weights(StreamLayer& layer, int64_t rows, int64_t size) {
  const bool is_wide = layer.random.one_in(2);
  const int64_t most = is_wide ? 127 * 257 : 127;
  Encoding encoding{.bits = is_wide ? 16 : 8, .is_signed = true, .axis = 0};
  encoding.zero_points.assign(rows, is_wide ? 128 : 0);
  for (int64_t row = 0; row < rows; ++row)
    encoding.scales.push_back(layer.random.real(1, 2) / static_cast<float>(most * size));
  const Shape shape = {rows, size};
  return layer.graph.add_constant(
      "",
      is_wide ? Tensor::from(Type::kInt16, shape,
                             layer.random.integers<int16_t>(rows * size, 128 - most, 128 + most))
              : Tensor::from(Type::kInt8, shape, layer.random.integers<int8_t>(rows * size, -most, most)),
      encoding);
}

StreamLayer random_recurrent(uint32_t seed) {
  using enum Recurrence::Cell;
  StreamLayer layer(seed);
  Random& random = layer.random;
  const Recurrence::Cell cell = std::array{kRnn, kGru, kLstm, kGru, kLstm}[seed % 5];
  const int64_t steps = random.among({1, 1, 2, 7});
  const int64_t batch = random.among({1, 1, 2, 5, 13});
  const int64_t size = seed == 4 ? 261 : random.among({1, 3, 19, 32, 33, 64, 97, 130});
  const int64_t width = size * static_cast<int64_t>(cell);
  const auto maybe = [&](bool may, const auto& make) { return may && !random.one_in(3) ? make() : kNoValue; };
  const auto state = [&] {
    const float reach = random.one_in(2) ? 1 : 3;
    return layer.input({batch, size}, reach, random.one_in(4) ? 8 : 16);
  };
  const auto lengths = [&] {
    return layer.add_input(Tensor::from(Type::kInt64, {batch}, random.integers<int64_t>(batch, 0, steps)),
                           {});
  };
  const float reach = random.one_in(4) ? 20 : 4;
  const Values inputs = {layer.input({steps, batch, width}, reach, random.one_in(4) ? 8 : 16),
                         random_recurrent_weights(layer, width, size),
                         maybe(true, [&] { return layer.reals(width); }),
                         maybe(seed % 2 == 1, lengths),
                         maybe(true, state),
                         maybe(cell == kLstm, state),
                         maybe(cell == kLstm && seed % 3 == 0, [&] { return layer.reals(3 * size); })};
  layer.finish({.name = "layer",
                .op = Op::kRecurrent,
                .inputs = inputs,
                .parameters = random_recurrence(random, cell)},
               3);
  return layer;
}

StreamLayer random_hypot(uint32_t seed) {
  StreamLayer layer(seed);
  Random& random = layer.random;
  const int64_t length = random.among({1, 31, 32, 129, 500});
  const auto side = [&](int64_t rows) {
    const float reach = random.real(1, 30);
    return layer.input({rows, length}, reach, random.one_in(3) ? 8 : 16);
  };
  const Tensor floor = Tensor::from(Type::kFloat32, {}, Floats{seed % 3 == 0 ? random.real(0, 2) : 0});
  const Values inputs = {side(3), side(random.among({1, 3})), layer.graph.add_constant("", floor)};
  layer.finish({.name = "layer", .op = Op::kHypot, .inputs = inputs}, 1);
  return layer;
}

const std::vector<StreamLayer>& stream_layers() {
  static const std::vector<StreamLayer> kLayers = [] {
    constexpr uint32_t kCount = 80;
    std::vector<StreamLayer> layers;
    layers.reserve(kCount);
    for (uint32_t seed = 0; seed < kCount; ++seed)
      layers.push_back(seed < 65 ? random_recurrent(seed) : random_hypot(seed));
    return layers;
  }();
  return kLayers;
}

// `allowed(output, exact value)` is the largest error.
void expect_near_exact(const StreamLayer& layer, const std::vector<Floats>& results, const auto& allowed) {
  for (size_t output = 0; output < results.size(); ++output) {
    for (size_t i = 0; i < results[output].size(); ++i) {
      const float due = layer.exact[output][i];
      ASSERT_NEAR(results[output][i], due, allowed(output, due))
          << layer.name << ": output " << output << ", element " << i;
    }
  }
}

// A float32 sum of up to 262 terms, and an activation, in each of up to 7 steps.
double float_error(size_t, float due) { return 2e-5 * std::max(1.0F, std::abs(due)); }

// The plain kernels are quick, so they get more layers. Few have a candidate far beyond a GRU's state.
TEST(StreamLayers, FixedPointIsNearExact) {
  std::vector<StreamLayer> layers = stream_layers();
  for (uint32_t seed = layers.size(); seed < 400; ++seed) layers.push_back(random_recurrent(seed));
  Digest digest;
  for (const StreamLayer& layer : layers) {
    // A table is within 0.0003, and a gate's error counts by what it multiplies. A cell adds those up.
    double largest = 1;
    for (const Floats& result : layer.exact)
      largest = std::max(largest, Range::of(result).with_zero().width());
    const bool is_hypot = layer.graph.nodes[0].op == Op::kHypot;
    expect_near_exact(layer, layer.rounded, [&](size_t output, float) {
      return layer.output_encodings[output].scale() + (is_hypot ? 0 : 0.0005 * largest);
    });
    for (size_t i = 0; i < layer.rounded.size(); ++i) digest.add(layer.rounded[i], layer.output_encodings[i]);
  }
  digest.record();
}

TEST(StreamLayers, CpuGivesTheSameCodesAndFloats) {
  for_each_cpu([](const SessionOptions& options) {
    for (const StreamLayer& layer : stream_layers()) {
      ASSERT_EQ(layer.run(true, options), layer.rounded) << layer.name;
      expect_near_exact(layer, layer.run(false, options), float_error);
    }
  });
}

TEST(StreamLayers, DspGivesTheSameCodes) {
  for (const Chip& chip : {Chip{66, 1}, {73, 3}}) {
    on_chip(chip, [] {
      for (const StreamLayer& layer : stream_layers())
        ASSERT_EQ(layer.run(true, {.runtimes = "dsp"}), layer.rounded) << layer.name;
    });
  }
}

TEST(StreamLayers, ALengthOutOfRangeIsAnError) {
  StreamLayer layer = *std::ranges::find_if(stream_layers(), [](const StreamLayer& one) {
    return one.graph.nodes[0].has_input(Recurrence::kLengths);
  });
  layer.inputs[1] = Tensor::from(Type::kInt64, layer.inputs[1].shape(), Ints(layer.inputs[1].count(), 8));
  for (const char* runtime : {"reference", "cpu", "dsp"}) {
    EXPECT_THAT(
        [&] { layer.run(true, {.runtimes = runtime}); },
        ::testing::ThrowsMessage<Error>(::testing::HasSubstr("the sequence length 8 is out of range")));
  }
}

}  // namespace
}  // namespace staffa::testing
