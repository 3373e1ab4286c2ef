// Chooses how each convolution runs, and what runs with it.
#include "backends/cpu/conv_layer.h"
#include "backends/cpu/kernels.h"

namespace staffa::cpu {
namespace {

// A convolution with its activation and its residual sum.
struct Stage {
  Stage(const Fusion& fusion, const Node& conv, const Microkernels& kernels)
      : nodes(fusion, conv), shape(ConvShape::of(fusion.graph(), conv)) {
    const Graph& graph = fusion.graph();
    std::optional<Activation> activation;
    nodes.extend_if([&](const Node& next) {
      if (graph.output(next).shape == nodes.result().shape) activation = Activation::of(graph, next, kernels);
      return activation.has_value();
    });
    if (nodes.extend_if([&](const Node& next) {
          return is_one_of(next.op, Op::kAdd, Op::kFixedAdd) &&
                 graph.input(next, 0).shape == graph.input(next, 1).shape;
        })) {
      sum = &nodes.last();
      residual = nodes.other_input();
    }
    epilogue = Epilogue(activation, sum, 1 - residual, kernels);
  }

  ConvSpec spec(const Graph& graph) const { return {graph, *nodes.nodes()[0], epilogue}; }

  Chain nodes;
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
    const auto joins = [&](const Node& next) {
      if (!ConvSpec::serves(graph, next)) return false;
      const ConvShape shape = ConvShape::of(graph, next);
      return suits_depthwise(shape) == by_depthwise && (by_depthwise || shape.window.taps() == 1);
    };
    Chain longer = chain.back().nodes;
    if (chain.back().sum != nullptr || longer.result().shape.size() != 4 || !longer.extend_if(joins))
      return false;
    chain.emplace_back(fusion, longer.last(), kernels);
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
    if (auto layer = make_single_row(last, workers)) return layer;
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
  for (const Stage& stage : chain)
    group.insert(group.end(), stage.nodes.nodes().begin(), stage.nodes.nodes().end());
  const auto run = [layer, &workers, last = group.back(), sum = chain.back().sum,
                    residual = chain.back().residual](const Operands& operands) {
    layer->run(workers, operands.in<std::byte>(0),
               {operands.of(*last).out<std::byte>(),
                sum != nullptr ? operands.of(*sum).in<std::byte>(residual) : nullptr});
  };
  fusion.take(group, {run, layer->method(), layer->memory_bytes()});
}

}  // namespace staffa::cpu
