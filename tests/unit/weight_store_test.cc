// A model's weights are packed and uploaded once, however many plans and sessions read them.
#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

#include "ops/parameters.h"
#include "runtime/session.h"
#include "support/environment.h"
#include "unit/layers.h"

namespace staffa::testing {
namespace {

// A layer with weights, whose batch and width are open, in fixed point or in float32.
Model model_with_weights(const std::string& kind, uint32_t seed, bool is_quantized) {
  Random random(seed);
  const std::vector<LayerKind> kinds = fixed_point_kinds();
  Graph graph = std::ranges::find(kinds, kind, &LayerKind::name)->make(random).graph;
  if (is_quantized) {
    graph.values[graph.outputs[0].value].encoding = {.scales = {0.1F}, .zero_points = {128}};
  } else {
    graph.values[graph.inputs[0].value].encoding.reset();
  }
  Shape shape = graph.inputs[0].sizes();
  if (shape.size() == 1) shape.insert(shape.begin(), 1);
  shape[0] = -1;
  if (kind != "FullyConnected") shape.back() = -1;
  graph.inputs[0].fix(shape);
  return Model({.graph = graph});
}

// A larger batch is wider too. The widths differ by a multiple of every stride times every fold, as another
// fold calls for other weights on the matrix unit.
Floats run_on_batch(Session& session, int64_t batch) {
  Shape shape = session.model().graph().inputs[0].sizes();
  shape[0] = batch;
  if (shape.back() < 0) shape.back() = 20 + 48 * std::max<int64_t>(batch - 2, 0);
  Random random(batch);
  Floats input(element_count(shape));
  for (float& value : input) value = random.real(-1, 1);
  session.bind_input(
      0, {Type::kFloat32, shape, reinterpret_cast<std::byte*>(input.data()), input.size() * sizeof(float)});
  session.run();
  const TensorView output = session.output(0);
  const auto* first = reinterpret_cast<const float*>(output.data);
  return {first, first + element_count(output.shape)};
}

void expect_one_upload(const std::string& runtime, WeightStore WeightStores::* which) {
  const bool is_quantized = runtime != "gpu-fp32";
  for (const char* kind : {"Conv", "GroupedConv", "DepthwiseConv", "CommonDepthwiseConv", "FullyConnected",
                           "WideWeightsConv", "WideWeightsCommonDepthwiseConv"}) {
    for (uint32_t seed = 0; seed < 3; ++seed) {
      SCOPED_TRACE(concat(kind, ", seed ", seed));
      const Model model = model_with_weights(kind, seed, is_quantized);
      WeightStore& store = model.weight_stores().*which;
      Session reference(model, {.runtimes = "reference"});
      const auto expect_right = [&](Session& session, int64_t batch) {
        const Floats due = run_on_batch(reference, batch);
        const Floats got = run_on_batch(session, batch);
        EXPECT_EQ(session.last_cost().dsp_matrix_multiplies > 0, runtime == "dsp");
        ASSERT_EQ(got.size(), due.size());
        for (size_t i = 0; i < due.size(); ++i) ASSERT_NEAR(got[i], due[i], is_quantized ? 0 : 1e-3) << i;
      };
      auto first = std::make_unique<Session>(model, SessionOptions{.runtimes = runtime});
      expect_right(*first, 2);
      const int64_t uploaded = store.packed_bytes();
      EXPECT_GT(uploaded, 0);

      expect_right(*first, 3);
      EXPECT_EQ(store.packed_bytes(), uploaded) << "by a second plan";
      auto second = std::make_unique<Session>(model, SessionOptions{.runtimes = runtime});
      expect_right(*second, 2);
      EXPECT_EQ(store.packed_bytes(), uploaded) << "by a second session";
      first.reset();
      expect_right(*second, 2);
      second.reset();
      Session last(model, {.runtimes = runtime});
      expect_right(last, 2);
      EXPECT_EQ(store.packed_bytes(), uploaded) << "by a session that follows the others";
    }
  }
}

TEST(SharedWeights, AreUploadedToTheDspOnce) { expect_one_upload("dsp-hvx", &WeightStores::dsp); }
TEST(SharedWeights, ArePackedForTheMatrixUnitOnce) {
  const ScopedVariable tiles("STAFFA_DSP_TILES", "always");
  expect_one_upload("dsp", &WeightStores::dsp);
}
TEST(GpuWeights, AreUploadedOnce) { expect_one_upload("gpu-fp32", &WeightStores::gpu); }

TEST(SharedWeights, OfADeepLayerServeOneRowAndMany) {
  constexpr int64_t kDepth = 3000;
  Random random(1);
  Graph graph;
  const Encoding codes{.scales = {0.01F}, .zero_points = {128}};
  const ValueId x = graph.add_value({.name = "x", .encoding = codes});
  const ValueId y =
      graph.add_value({.name = "y", .encoding = Encoding{.scales = {0.5F}, .zero_points = {128}}});
  const ValueId weights = graph.add_constant(
      "", Tensor::from(Type::kUint8, {160, kDepth}, random.integers<uint8_t>(160 * kDepth, 0, 255)), codes);
  graph.inputs.emplace_back(Port{.name = "x", .value = x}).fix({-1, kDepth});
  graph.outputs.push_back({.name = "y", .value = y});
  graph.nodes.push_back({.name = "layer", .op = Op::kConv, .inputs = {x, weights}, .outputs = {y}});
  graph.nodes[0].parameters.edit<ConvParameters>().channels_last = true;
  for (const auto& [first, second] : {std::pair(1, 9), std::pair(9, 1)}) {
    const Model model({.graph = graph});
    Session session(model, {.runtimes = "dsp-hvx"});
    Session reference(model, {.runtimes = "reference"});
    EXPECT_EQ(run_on_batch(session, first), run_on_batch(reference, first));
    const int64_t uploaded = model.weight_stores().dsp.packed_bytes();
    EXPECT_EQ(run_on_batch(session, second), run_on_batch(reference, second));
    EXPECT_EQ(model.weight_stores().dsp.packed_bytes(), uploaded);
  }
}

TEST(SharedWeights, OutliveACrashOfTheDsp) {
  const Model model = model_with_weights("Conv", 0, true);
  Session first(model, {.runtimes = "dsp"});
  Session second(model, {.runtimes = "dsp"});
  const Floats due = run_on_batch(first, 1);
  EXPECT_EQ(run_on_batch(second, 1), due);
  const int64_t uploaded = model.weight_stores().dsp.packed_bytes();
  {
    const ScopedVariable fault("STAFFA_EMULATOR_FAULT", "invoke.4@1=crash");
    EXPECT_THROW(run_on_batch(first, 1), Error);
  }
  EXPECT_EQ(run_on_batch(second, 1), due);
  EXPECT_EQ(run_on_batch(first, 1), due);
  EXPECT_EQ(model.weight_stores().dsp.packed_bytes(), uploaded);
}

TEST(SharedWeights, ServeSessionsThatPackAndRunAtOnce) {
  for (const char* runtime : {"cpu", "dsp"}) {
    const Model model = model_with_weights("WinogradConv", 0, true);
    Session reference(model, {.runtimes = "reference"});
    const Floats due = run_on_batch(reference, 1);
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int round = 0; round < 5; ++round) {
          Session session(model, {.runtimes = runtime, .threads = 2});
          EXPECT_EQ(run_on_batch(session, 1), due);
        }
      });
    }
  }
}

TEST(WeightStores, KnowADerivedConstantByItsContents) {
  WeightStores stores((Graph()));
  const auto key_of = [&](Floats values, int64_t setting) {
    return stores.cpu.key_of(Tensor::from(Type::kFloat32, {2}, std::move(values)), {setting});
  };
  EXPECT_EQ(key_of({1, 2}, 1), key_of({1, 2}, 1));
  EXPECT_NE(key_of({1, 2}, 1), key_of({1, 3}, 1));
  EXPECT_NE(key_of({1, 2}, 1), key_of({1, 2}, 2));
}

TEST(WeightStores, DropTheOldestOfWhatNoPlanReads) {
  WeightStores stores((Graph()));
  for (int64_t key = 0; key < 5; ++key) {
    const auto held = stores.cpu.find_or_pack<int>({key}, 100, [] { return std::make_shared<const int>(); });
    stores.cpu.trim();
  }
  for (int64_t key = 0; key < 5; ++key) EXPECT_EQ(stores.cpu.find<int>({key}) != nullptr, key >= 3) << key;
}

}  // namespace
}  // namespace staffa::testing
