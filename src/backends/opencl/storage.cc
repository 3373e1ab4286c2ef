#include "backends/opencl/storage.h"

#include <algorithm>
#include <cmath>
#include "ops/conv.h"

namespace staffa::opencl {
namespace {

constexpr float kLargestHalf = 65504;
constexpr float kLeastNormalHalf = 0x1p-14F;
// A smaller tensor stays in the cache either way.
constexpr int64_t kLeastHalves = 4096;
// A smaller matrix is more likely geometry or a filter than learned.
constexpr int64_t kLeastLearnedWeights = 256;
// A larger constant is an offset, a stride or a mask, beside which the rest would lose its digits.
constexpr float kLargestOrdinaryConstant = 64;

// How much of a value's precision its readers need.
enum class Need : uint8_t {
  kLittle,
  kAll,           // From the last learned layer on.
  kAllThroughout  // It becomes a whole number, so even a learned layer's rounding would show.
};

std::span<const float> floats_in(const Value& value) {
  return value.constant && value.type == Type::kFloat32 ? value.constant->elements<float>()
                                                        : std::span<const float>();
}

float largest_finite(std::span<const float> values) {
  float largest = 0;
  for (const float x : values) largest = std::abs(x) > largest && std::isfinite(x) ? std::abs(x) : largest;
  return largest;
}

// Also of weights that are kept as bytes.
float largest_in(const Value& value) {
  if (!value.constant || !value.holds_codes()) return largest_finite(floats_in(value));
  const WeightCodes codes(value);
  const Floats& scales = value.encoding->scales;
  const int64_t depth = value.constant->count() / std::ssize(scales);
  float largest = 0;
  for (int64_t output = 0; output < std::ssize(scales); ++output) {
    int32_t steps = 0;
    for (int64_t i = 0; i < depth; ++i)
      steps = std::max(steps, std::abs(codes.steps(output, output * depth + i)));
    largest = std::max(largest, static_cast<float>(steps) * scales[output]);
  }
  return largest;
}

bool is_learned(const Graph& graph, const Node& node) {
  if (const auto* blocks = node.parameters.find<BlockMatMulParameters>())
    return blocks->rows * blocks->depth >= kLeastLearnedWeights;
  if (node.op != Op::kConv) return false;
  const Value& weights = graph.input(node, 1);
  return element_count(weights.shape) >= kLeastLearnedWeights &&
         std::ranges::any_of(weights.holds_codes() ? std::span(weights.encoding->scales) : floats_in(weights),
                             [](float x) { return x != std::trunc(x); });
}

// Whether each output and each input channel has weights in the halves' normal range, or only zeros.
bool fits_halves(const Value& weights) {
  const std::span<const float> all = floats_in(weights);
  if (all.empty()) return true;
  const AxisSplit split = AxisSplit::around(weights.shape, 1);
  Floats peaks(split.outer + split.length);
  const float* weight = all.data();
  for (int64_t output = 0; output < split.outer; ++output) {
    for (int64_t input = 0; input < split.length; ++input, weight += split.inner) {
      const float peak = largest_finite({weight, static_cast<size_t>(split.inner)});
      peaks[output] = std::max(peaks[output], peak);
      peaks[split.outer + input] = std::max(peaks[split.outer + input], peak);
    }
  }
  return std::ranges::all_of(
      peaks, [](float peak) { return peak == 0 || (peak >= kLeastNormalHalf && peak <= kLargestHalf); });
}

bool has_large_constant(const Graph& graph, const Node& node) {
  return std::ranges::any_of(node.inputs, [&](ValueId id) {
    return id != kNoValue && largest_in(graph.values[id]) > kLargestOrdinaryConstant;
  });
}

Need own_need(const Graph& graph, const Node& node) {
  using enum Op;
  static constexpr std::array kTolerant = {
      kAbs,      kAdd,         kAveragePool, kBlockMatMul, kCelu,       kClip,      kConv,      kElu,
      kGelu,     kHardSigmoid, kHardSwish,   kLeakyRelu,   kMatMul,     kMax,       kMin,       kMish,
      kMul,      kNeg,         kPRelu,       kReduceMax,   kReduceMean, kReduceMin, kReduceSum, kRelu,
      kResample, kSelu,        kSigmoid,     kSoftplus,    kSoftsign,   kSwish,     kTanh,      kTanhGelu};
  if (is_one_of(node.op, kCeil, kFMod, kFloor, kRound) ||
      (node.op == Op::kCast && is_integer(graph.output(node).type)))
    return Need::kAllThroughout;
  const bool scales = node.op == Op::kDiv && graph.input(node, 1).constant;
  return scales || std::ranges::count(kTolerant, node.op) > 0 || operator_of(node).only_selects
             ? Need::kLittle
             : Need::kAll;
}

// It looks beyond the subgraph, whose results the host may go on with.
std::vector<Need> find_needs(const Subgraph& subgraph) {
  const Graph& graph = subgraph.graph;
  std::vector<Need> needs(graph.values.size());
  for (const Port& port : graph.outputs) needs[port.value] = Need::kAll;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend() && &*node >= subgraph.nodes.data();
       ++node) {
    Need need = Need::kLittle;
    const bool is_ours = &*node <= &subgraph.nodes.back();
    const bool has_offset = is_ours && has_large_constant(graph, *node);
    for (const ValueId id : node->outputs) {
      if (has_offset) needs[id] = std::max(needs[id], Need::kAll);
      need = std::max(need, needs[id]);
    }
    if (need == Need::kAll && !has_offset && is_learned(graph, *node)) need = Need::kLittle;
    need = std::max(need, own_need(graph, *node));
    for (const ValueId id : node->inputs) {
      if (id != kNoValue) needs[id] = std::max(needs[id], need);
    }
  }
  return needs;
}

std::vector<bool> find_where_halves_serve(const Subgraph& subgraph) {
  const Graph& graph = subgraph.graph;
  const std::vector<Need> needs = find_needs(subgraph);
  std::vector<bool> is_rounded(graph.values.size());
  std::vector<bool> serves(graph.values.size());
  const auto consider = [&](ValueId id) {
    serves[id] = needs[id] == Need::kLittle && element_count(graph.values[id].shape) >= kLeastHalves;
  };
  for (const Node& node : subgraph.nodes) {
    const bool learned = is_learned(graph, node);
    if (learned) consider(node.inputs[1]);
    if (!learned &&
        std::ranges::none_of(node.inputs, [&](ValueId id) { return id != kNoValue && is_rounded[id]; }))
      continue;
    for (const ValueId id : node.outputs) {
      is_rounded[id] = true;
      consider(id);
    }
  }
  // The host takes float32.
  for (const ValueId id : subgraph.outputs) serves[id] = false;
  return serves;
}

}  // namespace

std::vector<Type> choose_storage(const Subgraph& subgraph, const Target& target) {
  const Graph& graph = subgraph.graph;
  std::vector<Type> types(graph.values.size(),
                          target.precision == Precision::kHalf ? Type::kFloat16 : Type::kFloat32);
  if (target.precision != Precision::kHalfStorage) return types;
  const std::vector<bool> serves =
      target.halves_everywhere ? std::vector<bool>() : find_where_halves_serve(subgraph);
  for (size_t id = 0; id < types.size(); ++id) {
    if (target.halves_everywhere ? largest_finite(floats_in(graph.values[id])) <= kLargestHalf : serves[id])
      types[id] = Type::kFloat16;
  }
  for (const Node& node : subgraph.nodes) {
    if (is_one_of(node.op, Op::kConv, Op::kBlockMatMul) && types[node.inputs[1]] == Type::kFloat16 &&
        !fits_halves(real_weights(graph, node)))
      types[node.inputs[1]] = Type::kFloat32;
  }
  return types;
}

void require_in_range(const Value& constant, Type storage) {
  const float largest = storage == Type::kFloat16 ? largest_in(constant) : 0;
  if (largest <= kLargestHalf) return;
  fail(Status::kUnsupported, "its constant ", quote(constant.name), " reaches ", largest,
       ", which overflows a half: that ends at ", kLargestHalf,
       ". Use gpu, which keeps such tensors in float32");
}

}  // namespace staffa::opencl
