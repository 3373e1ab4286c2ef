// Chooses how each convolution runs, and what runs with it.
#include "backends/cpu/conv_layer.h"
#include "backends/cpu/kernels.h"

namespace staffa::cpu {
namespace {

// A convolution with its activation and its residual sum.
struct Stage {
  Stage(const Fusion& fusion, const Node& conv, const Microkernels& kernels)
      : nodes{&conv}, shape(ConvShape::of(fusion.graph(), conv)) {
    const Graph& graph = fusion.graph();
    const Shape& output = graph.output(conv).shape;
    const Node* reader = fusion.sole_reader(conv);
    std::optional<Activation> activation;
    if (reader != nullptr && graph.output(*reader).shape == output) {
      activation = Activation::of(graph, *reader, kernels);
    }
    if (activation) {
      nodes.push_back(reader);
      reader = fusion.sole_reader(*reader);
    }
    size_t own = 0;
    if (reader != nullptr && (reader->op == "Add" || reader->op == "FixedAdd") &&
        graph.input(*reader, 0).shape == graph.input(*reader, 1).shape) {
      sum = reader;
      own = sum->inputs[0] == nodes.back()->outputs[0] ? 0 : 1;
      residual = 1 - own;
      nodes.push_back(sum);
    }
    epilogue = Epilogue(graph, activation, sum, own, kernels);
  }

  ConvSpec spec(const Graph& graph) const { return {graph, *nodes[0], epilogue}; }

  std::vector<const Node*> nodes;
  ConvShape shape;
  const Node* sum = nullptr;
  size_t residual = 0;  // Which input of `sum`.
  Epilogue epilogue;
};

// A depthwise layer does so little with each byte that it pays to join it to its neighbours, unless their
// tensors stay in the cache anyway.
std::vector<Stage> find_chain(const Fusion& fusion, const Node& first, const Microkernels& kernels) {
  constexpr int64_t kCachedBytes = 512 << 10;
  const Graph& graph = fusion.graph();
  std::vector<Stage> chain = {{fusion, first, kernels}};
  const auto extend = [&](bool by_depthwise) {
    const Node& last = *chain.back().nodes.back();
    const Node* next = fusion.sole_reader(last);
    if (chain.back().sum != nullptr || next == nullptr || !ConvSpec::serves(graph, *next) ||
        graph.output(last).shape.size() != 4) {
      return false;
    }
    const ConvShape shape = ConvShape::of(graph, *next);
    if (suits_depthwise(shape) != by_depthwise || (!by_depthwise && shape.window.taps() > 1)) return false;
    chain.emplace_back(fusion, *next, kernels);
    return true;
  };
  const ConvShape shape = chain[0].shape;
  const bool is_light = shape.window.taps() == 1 || shape.window.channels < 2 * kMostLanes;
  const bool is_large = graph.output(first).bytes() > kCachedBytes;
  if (is_large && (suits_depthwise(shape) || (is_light && extend(true)))) extend(false);
  return chain;
}

std::shared_ptr<const RowLayer> make_row_layer(const ConvSpec& spec, Workers& workers) {
  return suits_depthwise(spec.shape) ? make_depthwise(spec, workers) : make_indirect(spec, workers);
}

std::shared_ptr<const ConvLayer> make_layer(const Graph& graph, const std::vector<Stage>& chain,
                                            Workers& workers) {
  const ConvSpec last = chain.back().spec(graph);
  if (chain.size() == 1) {
    if (auto layer = make_single_row(last)) return layer;
    if (auto layer = make_winograd(last, workers)) return layer;
    return make_row_layer(last, workers);
  }
  std::vector<std::shared_ptr<const RowLayer>> layers;
  layers.reserve(chain.size());
  for (const Stage& stage : chain) layers.push_back(make_row_layer(stage.spec(graph), workers));
  return make_chain(last, std::move(layers));
}

}  // namespace

void fuse_conv(Fusion& fusion, const Node& node, Workers& workers) {
  if (!ConvSpec::serves(fusion.graph(), node)) return;
  const std::vector<Stage> chain = find_chain(fusion, node, workers.kernels());
  const std::shared_ptr<const ConvLayer> layer = make_layer(fusion.graph(), chain, workers);
  workers.reserve_scratch(layer->scratch_bytes());
  std::vector<const Node*> group;
  for (const Stage& stage : chain) group.insert(group.end(), stage.nodes.begin(), stage.nodes.end());
  const auto run = [layer, &workers, last = group.back(), sum = chain.back().sum,
                    residual = chain.back().residual](const Operands& operands) {
    layer->run(workers, operands.in<std::byte>(0),
               {operands.of(*last).out<std::byte>(),
                sum != nullptr ? operands.of(*sum).in<std::byte>(residual) : nullptr});
  };
  fusion.take(group, {run, layer->method(), layer->memory_bytes()});
}

}  // namespace staffa::cpu
