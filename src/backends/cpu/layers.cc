// Chooses how each layer runs, and what runs with it.
#include <numeric>

#include "backends/cpu/kernels.h"
#include "backends/cpu/layer.h"
#include "ops/block_product.h"
#include "ops/movement.h"
#include "ops/pool.h"

namespace staffa::cpu {
namespace {

enum class Way : uint8_t { kElementwise, kMaxPool, kDepthwise, kIndirect, kWinograd, kSingleRow, kBlocks };

// A layer with its epilogue.
struct Stage {
  bool makes_rows() const { return way <= Way::kIndirect; }

  Way way;
  LayerSpec spec;
  Chain nodes;
};

// That of a layer which makes each element from the one in its place.
ConvShape elementwise_shape(const Shape& shape) {
  const int64_t channels = shape.empty() ? 1 : shape.back();
  const bool is_image = shape.size() == 4;
  const int64_t columns = is_image ? shape[2] : element_count(shape) / channels;
  const int64_t rows = is_image ? shape[1] : 1;
  return {{.batch = is_image ? shape[0] : 1,
           .channels = channels,
           .rows = {rows, rows},
           .columns = {columns, columns}},
          channels};
}

std::optional<Stage> start_stage(const Fusion& fusion, const Node& node, const Microkernels& kernels) {
  const Graph& graph = fusion.graph();
  const Value& output = graph.output(node);
  const auto stage = [&](Way way, const ConvShape& shape) {
    return Stage{way, {graph, node, shape, {output, kernels}}, {fusion, node}};
  };
  if (output.bytes() == 0) return std::nullopt;
  if (is_convolution(graph, node)) {
    const ConvShape shape = ConvShape::of(graph, node);
    if (node.op == Op::kBlockMatMul) return stage(Way::kBlocks, shape);
    if (suits_single_row(node, shape)) return stage(Way::kSingleRow, shape);
    if (suits_winograd(graph, node, kernels)) return stage(Way::kWinograd, shape);
    return stage(suits_depthwise(shape) ? Way::kDepthwise : Way::kIndirect, shape);
  }
  if (suits_max_pool(graph, node))
    return stage(Way::kMaxPool, {pool_window(graph, node), output.shape.back()});
  for (size_t own = 0; own < std::min<size_t>(node.inputs.size(), 2); ++own) {
    if (!node.has_input(own) || graph.input(node, own).shape != output.shape) continue;
    Epilogue epilogue(graph.input(node, own), kernels);
    if (epilogue.extend(graph, node, own)) {
      return Stage{
          Way::kElementwise, {graph, node, elementwise_shape(output.shape), epilogue, own}, {fusion, node}};
    }
  }
  return std::nullopt;
}

std::optional<Stage> find_stage(const Fusion& fusion, const Node& node, const Microkernels& kernels) {
  std::optional<Stage> stage = start_stage(fusion, node, kernels);
  if (!stage) return stage;
  const Graph& graph = fusion.graph();
  const auto joins = [&](const Node& next) {
    const bool keeps_size = size_of(graph.output(next).type) == size_of(stage->nodes.result().type);
    return (keeps_size || stage->way != Way::kWinograd) &&
           stage->spec.epilogue.extend(graph, next, next.inputs[0] == stage->nodes.last().outputs[0] ? 0 : 1);
  };
  while (stage->nodes.extend_if(joins)) continue;
  return stage;
}

// The threads must get about as many rows each, and each makes again the rows that it shares with the thread
// before.
bool repeats_little(const std::vector<Stage>& chain, const Stage& next, int64_t threads) {
  const Window& last = next.spec.shape.window;
  const int64_t all_rows = last.batch * last.rows.out;
  if (8 * round_up(all_rows, threads) > 9 * all_rows) return false;
  int64_t shared = 0;
  for (size_t i = chain.size(); i > 0; --i) {
    const Window& window = (i == chain.size() ? next : chain[i]).spec.shape.window;
    const WindowAxis& rows = window.rows;
    shared = std::max<int64_t>((shared - 1) * rows.stride + (rows.kernel - 1) * rows.dilation + 1, 0);
    if (12 * shared * (threads - 1) > window.batch * rows.in) return false;
  }
  return true;
}

// Light layers do so little with each byte that it pays to join them, unless their tensors stay in the cache
// anyway. The product with a squeeze-and-excite block's factors always joins the layer that reads it.
bool pays_to_join(const Stage& before, const Stage& after) {
  constexpr int64_t kCachedBytes = 256 << 10;
  constexpr int64_t kMostWeights = 32 << 10;
  const auto is_light = [](const Stage& stage) {
    return stage.makes_rows() && (stage.way != Way::kIndirect ||
                                  stage.spec.shape.depth() * stage.spec.shape.outputs <= kMostWeights);
  };
  const Window& made = before.spec.shape.window;
  const Window& read = after.spec.shape.window;
  const bool has_same_rows =
      made.batch == read.batch && made.rows.out == read.rows.in && made.columns.out == read.columns.in;
  if (!is_light(before) || !is_light(after) || !has_same_rows || made.rows.out < 2) return false;
  const bool is_excited = before.way == Way::kElementwise &&
                          is_one_of(before.spec.node.op, Op::kMul, Op::kFixedMul) && read.taps() == 1;
  return is_excited || before.nodes.result().bytes() > kCachedBytes;
}

std::vector<Stage> find_chain(const Fusion& fusion, const Stage& first, const Workers& workers) {
  constexpr size_t kMostLayers = 12;
  std::vector<Stage> chain = {first};
  const auto joins = [&](const Node& next) {
    const std::optional<Stage> stage = find_stage(fusion, next, workers.kernels());
    if (!stage || stage->way == Way::kElementwise || !pays_to_join(chain.back(), *stage) ||
        !repeats_little(chain, *stage, workers.count())) {
      return false;
    }
    chain.push_back(*stage);
    return true;
  };
  while (chain.size() < kMostLayers && Chain(chain.back().nodes).extend_if(joins)) continue;
  return chain;
}

std::shared_ptr<const RowLayer> make_row_layer(const Stage& stage, Workers& workers) {
  if (stage.way == Way::kElementwise) return make_elementwise(stage.spec);
  if (stage.way == Way::kMaxPool) return make_max_pool(stage.spec, workers);
  return (stage.way == Way::kDepthwise ? make_depthwise : make_indirect)(stage.spec, workers);
}

std::shared_ptr<const Layer> make_layer(const std::vector<Stage>& chain, Workers& workers) {
  const Stage& last = chain.back();
  if (last.way == Way::kSingleRow) return make_single_row(last.spec);
  if (last.way == Way::kWinograd) return make_winograd(last.spec, workers);
  if (last.way == Way::kBlocks) return make_block_product(last.spec, workers);
  if (chain.size() == 1) return make_row_layer(last, workers);
  std::vector<std::shared_ptr<const RowLayer>> layers;
  layers.reserve(chain.size());
  for (const Stage& stage : chain) layers.push_back(make_row_layer(stage, workers));
  return make_chain(last.spec, layers);
}

// Where a layer's pixels go.
struct Destination {
  const Node* node;  // Its output holds them.
  int64_t offset;
  int64_t pitch;
};

// A result that only a Concat of channels reads is written straight into that node's output.
Destination destination_of(const Fusion& fusion, const Stage& last, const Layer& layer) {
  const ValueId result = last.nodes.last().outputs[0];
  const Node* reader = fusion.sole_reader(result);
  if (reader != nullptr && reader->op == Op::kConcat) {
    const auto [rows, row_bytes] = ConcatRows::of(fusion.graph(), *reader);
    const auto own = row_bytes.begin() + (std::ranges::find(reader->inputs, result) - reader->inputs.begin());
    if (*own == layer.pixel_bytes())
      return {reader, std::reduce(row_bytes.begin(), own), std::reduce(row_bytes.begin(), row_bytes.end())};
  }
  return {&last.nodes.last(), 0, layer.pixel_bytes()};
}

}  // namespace

bool is_convolution(const Graph& graph, const Node& node) {
  const bool is_layer = node.op == Op::kBlockMatMul ||
                        (is_one_of(node.op, Op::kConv, Op::kFixedConv) && has_channels_last(node));
  return is_layer && graph.constant_input(node, 1) != nullptr &&
         (!node.has_input(bias_input(node)) || graph.constant_input(node, bias_input(node)) != nullptr) &&
         graph.input(node, 0).bytes() > 0;
}

Floats real_bias(const LayerSpec& spec) {
  const Tensor* given = spec.graph.constant_input(spec.node, bias_input(spec.node));
  Floats bias = given != nullptr ? given->converted<float>() : Floats();
  bias.resize(spec.shape.outputs + kSpareChannels);
  return bias;
}

void fuse_layers(Fusion& fusion, const Node& node, Workers& workers) {
  const std::optional<Stage> first = find_stage(fusion, node, workers.kernels());
  if (!first) return;
  const std::vector<Stage> chain = find_chain(fusion, *first, workers);
  const std::shared_ptr<const Layer> layer = make_layer(chain, workers);
  workers.reserve_scratch(layer->scratch_bytes());
  std::vector<const Node*> group;
  for (const Stage& stage : chain)
    group.insert(group.end(), stage.nodes.nodes().begin(), stage.nodes.nodes().end());
  const Destination to = destination_of(fusion, chain.back(), *layer);
  const auto run = [=, &workers, input = first->spec.own_input](const Operands& operands) {
    layer->run(workers, operands, operands.in<std::byte>(input),
               {operands.of(*to.node).out<std::byte>() + to.offset, to.pitch});
  };
  fusion.take(group, {run, layer->method(), layer->memory_bytes()}, to.node);
}

}  // namespace staffa::cpu
