// The suite of layers on OpenCL, against the plain kernels. tests/test_gpu_devices.py runs the disabled
// tests, on the devices that they need.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "backends/opencl/device.h"
#include "quantize/statistics.h"
#include "support/environment.h"
#include "unit/run_layer.h"

namespace staffa::testing {
namespace {

// Each new setting of a kernel takes PoCL about a second to compile.
constexpr uint32_t kSeeds = 12;

// With these scales, every input and weight is a half. An error is then the kernel's own.
void make_operands_exact(Layer& layer) {
  const Node& node = layer.graph.nodes[0];
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.has_input(i)) continue;
    std::optional<Encoding>& encoding = layer.graph.values[node.inputs[i]].encoding;
    if (!encoding) continue;
    std::ranges::fill(encoding->scales, std::array{0x1p-6F, 0x1p-8F, 0x1p-14F}[node.op == Op::kConv ? i : 0]);
  }
}

// With factors from -3 to 3 steps, every running sum of products is a half too.
void make_sums_exact(Layer& layer) {
  const Node& node = layer.graph.nodes[0];
  if (!is_one_of(node.op, Op::kConv, Op::kMatMul)) return;
  const auto narrow = [](CodeBytes& codes) {
    for (uint8_t& code : codes) code = code % 255 == 0 ? 3 : code % 7;
  };
  std::ranges::for_each(layer.input_codes, narrow);
  for (const ValueId id : std::span(node.inputs).first(2)) {
    Value& value = layer.graph.values[id];
    std::ranges::fill(value.encoding->zero_points, 3);
    if (!value.constant) continue;
    CodeBytes codes = value.constant->converted<uint8_t>();
    narrow(codes);
    value.constant = Tensor::from(value.type, value.shape, codes);
  }
}

// The GPU keeps quantised weights as bytes, and has other kernels for floats.
void dequantize_weights(Layer& layer) {
  const Node& node = layer.graph.nodes[0];
  if (node.op != Op::kConv) return;
  Value& weights = layer.graph.values[node.inputs[1]];
  weights = {.shape = weights.shape, .constant = dequantize(*weights.constant, *weights.encoding)};
}

void expect_bytes_kept(const Layer& layer, Session& session) {
  const Graph& graph = session.plan().placed().graph;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (graph.nodes[i].op != Op::kConv || session.plan().method_of(i) == "depthwise") continue;
    EXPECT_EQ(session.plan().method_of(i).ends_with("byte_conv"),
              layer.graph.input(layer.graph.nodes[0], 1).holds_codes());
  }
}

int64_t work_of(const Layer& layer) {
  Session session(Model({.graph = layer.graph}), {.runtimes = "reference"});
  const Graph& graph = session.plan().placed().graph;
  int64_t work = 0;
  for (const Node& node : graph.nodes) {
    work += count_macs(graph, node) + element_count(graph.input(node, 0).shape) +
            element_count(graph.output(node).shape);
  }
  return work;
}

class Gpu : public ::testing::TestWithParam<LayerKind> {
 protected:
  // It keeps the compiled programs from one session to the next.
  void SetUp() override { device_ = opencl::Device::acquire({}); }

  static Layer layer_for(uint32_t seed, const std::string& runtime, bool keeps_bytes = true) {
    Random random(seed);
    Layer layer = GetParam().make(random);
    make_operands_exact(layer);
    if (runtime == "gpu-fp16") make_sums_exact(layer);
    if (!keeps_bytes) dequantize_weights(layer);
    return layer;
  }

  static void expect_right(uint32_t seed, const std::string& runtime, const char* kernels) {
    const ScopedVariable style("STAFFA_GPU_KERNELS", kernels);
    const ScopedVariable halves("STAFFA_GPU_HALVES", "all");  // A lone layer would get none.
    // Both kinds of weights meet every style and every runtime, though not in all pairs, which would take
    // long to compile.
    const bool keeps_bytes =
        runtime == "gpu-fp16" ? seed % 2 == 0 : (runtime == "gpu") == (std::string_view(kernels) != "images");
    const Layer layer = layer_for(seed, runtime, keeps_bytes);
    SCOPED_TRACE(concat(runtime, " on ", kernels, ", seed ", seed, ": ", describe(layer)));
    const std::vector<float> due = run<float>(GetParam(), layer, {.runtimes = "reference"});
    const std::vector<float> got = run<float>(GetParam(), layer, {.runtimes = runtime},
                                              [&](Session& session) { expect_bytes_kept(layer, session); });
    // As on the CPU for float32 sums. Storing a half then rounds to 11 bits.
    Range range{-1, 1};
    range.include(Range::of(due));
    constexpr double kMostTerms = 1100;
    const double sums = 2 * std::sqrt(kMostTerms) * 0x1p-24 * std::max(-range.low, range.high);
    const double storage = runtime == "gpu-fp32" ? 0 : 0x1p-11;
    for (size_t i = 0; i < due.size(); ++i) {
      ASSERT_NEAR(got[i], due[i], sums + storage * std::abs(due[i])) << "element " << i;
    }
  }

  static void expect_all_right(std::initializer_list<const char*> runtimes, const char* kernels) {
    for (uint32_t seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
      for (const char* runtime : runtimes) expect_right(seed, runtime, kernels);
    }
  }

 private:
  std::shared_ptr<opencl::Device> device_;
};

TEST_P(Gpu, OnImages) { expect_all_right({"gpu", "gpu-fp32"}, "images"); }
TEST_P(Gpu, OnBuffers) { expect_all_right({"gpu", "gpu-fp32"}, "buffers"); }
TEST_P(Gpu, OnWideVectors) { expect_all_right({"gpu", "gpu-fp32"}, "wide"); }

TEST_P(Gpu, DISABLED_InHalfArithmetic) {
  for (const char* kernels : {"images", "buffers", "wide"}) expect_all_right({"gpu-fp16"}, kernels);
}

// For a simulator: the seeds with the least work, among those that have some.
TEST_P(Gpu, DISABLED_OnSmallCases) {
  constexpr int64_t kLeastWork = 500;
  std::multimap<int64_t, uint32_t> seeds;
  for (uint32_t seed = 0; seed < GetParam().seeds; ++seed) {
    const int64_t work = work_of(layer_for(seed, "gpu"));
    if (work >= kLeastWork) seeds.emplace(work, seed);
  }
  ASSERT_GE(seeds.size(), 3);
  auto next = seeds.begin();
  for (int i = 0; i < 3; ++i, ++next) {
    expect_right(next->second, "gpu", "images");
    expect_right(next->second, "gpu-fp32", "buffers");
    expect_right(next->second, "gpu", "wide");
  }
}

INSTANTIATE_TEST_SUITE_P(, Gpu, ::testing::ValuesIn(layer_kinds()),
                         [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace staffa::testing
