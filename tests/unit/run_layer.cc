#include "unit/run_layer.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "backends/cpu/packed_weights.h"
#include "ops/conv.h"

namespace staffa::testing {
namespace {

constexpr const char* kGpuMethods =
    "(split_)?(byte_)?conv|winograd[24]|depthwise|(split_)?matmul|pool|elementwise|gather|softmax|layer_norm|"
    "reduce|fused";

class GuardedBuffer {
 public:
  explicit GuardedBuffer(size_t bytes) : memory_(bytes + 2 * kGuardBytes, kPattern) {}
  std::span<uint8_t> bytes() {
    return std::span(memory_).subspan(kGuardBytes, memory_.size() - 2 * kGuardBytes);
  }
  TensorView view(Type type, const Shape& shape) {
    return {type, shape, reinterpret_cast<std::byte*>(bytes().data()), bytes().size()};
  }
  bool is_intact() const {
    return std::ranges::count(std::span(memory_).first(kGuardBytes), kPattern) == kGuardBytes &&
           std::ranges::count(std::span(memory_).last(kGuardBytes), kPattern) == kGuardBytes;
  }

 private:
  static constexpr int64_t kGuardBytes = 256;
  static constexpr uint8_t kPattern = 0xC3;
  std::vector<uint8_t> memory_;
};

// The layer ran where it was sent, in the arithmetic that was asked for, and on a fast kernel if one is due.
void expect_used(Session& session, const LayerKind& kind, bool in_fixed_point) {
  const PlacedGraph& placed = session.plan().placed();
  const std::string& runtime = session.runtimes().runtimes[0].name;
  int layers = 0;
  for (size_t i = 0; i < placed.graph.nodes.size(); ++i) {
    const Node& node = placed.graph.nodes[i];
    if (node.is_conversion) continue;
    ++layers;
    EXPECT_EQ(placed.placements[i].runtime->name, runtime);
    // The inputs are codes, and what is only selected from them may stay so.
    if (in_fixed_point || !operator_of(node).only_selects) {
      EXPECT_EQ(placed.graph.output(node).holds_codes(), in_fixed_point);
    }
    if (runtime == "cpu" && kind.has_cpu_kernel && !operator_of(node).is_alias) {
      EXPECT_NE(session.plan().method_of(i), "plain") << name_of(node.op);
    }
    if (runtime.starts_with("gpu") && !operator_of(node).is_alias && !writes_nothing(placed.graph, node)) {
      EXPECT_THAT(std::string(session.plan().method_of(i)), ::testing::MatchesRegex(kGpuMethods));
    }
    const bool multiplies_bytes = in_fixed_point && cpu::chosen_tier().kernels.bytes.multiply != nullptr;
    if (runtime == "cpu" && kind.name == "WinogradConv" && !multiplies_bytes &&
        !CodeWidths(placed.graph, node).any()) {
      EXPECT_TRUE(session.plan().method_of(i).starts_with("winograd"));
    }
  }
  EXPECT_GT(layers, 0);
  EXPECT_EQ(session.last_cost().dsp_calls, runtime.starts_with("dsp") ? 1 : 0);
  EXPECT_EQ(session.last_cost().dsp_packets > 0, runtime.starts_with("dsp"));
}

}  // namespace

bool has_short_layer(const Graph& lowered) {
  return std::ranges::any_of(lowered.nodes, [&](const Node& node) {
    return node.op == Op::kFixedConv && FixedConv::of(lowered, node).is_short();
  });
}

template <typename T>
std::vector<T> run(const LayerKind& kind, const Layer& layer, const SessionOptions& options,
                   const Inspection& inspect) {
  constexpr bool kFixed = std::is_same_v<T, int32_t>;
  const auto type_of = [&](const Port& port) {
    const std::optional<Encoding>& encoding = layer.graph.values[port.value].encoding;
    return encoding ? encoding->storage_type() : Type::kFloat32;
  };
  Session session(Model({.graph = layer.graph}), options);
  std::vector<GuardedBuffer> buffers;
  for (size_t i = 0; i < layer.input_codes.size(); ++i) {
    GuardedBuffer& buffer = buffers.emplace_back(layer.input_codes[i].size());
    std::ranges::copy(layer.input_codes[i], buffer.bytes().begin());
    session.bind_input(i, buffer.view(type_of(layer.graph.inputs[i]), layer.graph.inputs[i].sizes()));
  }
  const Shape shape = session.model().graph().outputs[0].sizes();
  const Type type = type_of(layer.graph.outputs[0]);
  GuardedBuffer& output = buffers.emplace_back(byte_count(type, shape));
  session.bind_output(0, output.view(type, shape));
  // Whatever an earlier run leaves in working memory must not matter.
  session.warm_up();
  session.run();

  expect_used(session, kind, kFixed);
  EXPECT_EQ(has_short_layer(session.plan().placed().graph), layer.graph.nodes[0].has_short_rescale)
      << describe(layer);
  if (inspect) inspect(session);
  EXPECT_TRUE(std::ranges::all_of(buffers, &GuardedBuffer::is_intact));
  return Tensor(type, shape, SharedBytes::copy_of(std::as_bytes(output.bytes()))).converted<T>();
}

template std::vector<float> run(const LayerKind&, const Layer&, const SessionOptions&, const Inspection&);
template std::vector<int32_t> run(const LayerKind&, const Layer&, const SessionOptions&, const Inspection&);

}  // namespace staffa::testing
