#include "quantize/candidate.h"

#include <numeric>
#include <utility>

#include "ops/attention.h"
#include "ops/linear_quantization.h"
#include "passes/recurrent_rules.h"
#include "quantize/short_scales.h"

namespace staffa {
namespace {

void add_rounding(Graph& graph, ValueId from, ValueId to, const Encoding& encoding) {
  graph.nodes.push_back(
      {.op = Op::kRoundToCodes, .inputs = {from}, .outputs = {to}, .parameters = rounding_to(encoding)});
}

// These compute in float32 unless they say otherwise, as they do in older files.
void state_fixed_point(const Graph& graph, Node& node) {
  const auto is_coded = [&](ValueId id) { return id == kNoValue || graph.values[id].encoding.has_value(); };
  if (!is_coded(node.outputs[0]) || !std::ranges::all_of(data_inputs(node), is_coded)) return;
  if (const std::optional<size_t> past = first_past_input(node)) {
    const auto lacks_codes = [&](size_t input) {
      return node.has_input(input) && !is_coded(node.inputs[input]);
    };
    if (lacks_codes(*past) || lacks_codes(*past + 1)) return;
  }
  if (node.op == Op::kAttention) {
    auto& p = node.parameters.edit<AttentionParameters>();
    p.is_fixed_point = !(p.softcap > 0) && !is_coded(node.outputs.back());
  }
  if (node.op == Op::kGroupAttention) {
    auto& p = node.parameters.edit<GroupAttentionParameters>();
    p.is_fixed_point = !(p.softcap > 0);
  }
  if (node.op == Op::kRotaryEmbedding)
    node.parameters.edit<RotaryEmbeddingParameters>().is_fixed_point = true;
  if (node.op == Op::kRecurrent && is_coded(node.inputs[1]) && !why_recurrence_needs_floats(graph, node))
    node.parameters.edit<RecurrentParameters>().is_fixed_point = true;
}

}  // namespace

Candidate::Candidate(const ModelFile& exact, Activations& activations, const ScaledCopies& copies,
                     const Extents& extents, LayerInputs inputs, bool corrects_bias, Workshop& workshop)
    : exact_(exact),
      activations_(activations),
      copies_(copies),
      extents_(extents),
      inputs_(std::move(inputs)),
      corrects_bias_(corrects_bias),
      workshop_(workshop),
      estimate_(exact.graph, activations, copies, extents),
      index_(exact.graph) {
  Values leaders = activations.widenable_leaders();
  std::ranges::stable_sort(leaders, {}, [&](ValueId id) { return index_.producer(id); });
  std::ranges::transform(leaders, std::back_inserter(groups_), Part::group);
  for (size_t index = 0; index < graph().nodes.size(); ++index) {
    const Node& node = graph().nodes[index];
    const bool is_open = node.op == Op::kRecurrent ? !graph().input(node, 1).encoding
                                                   : is_one_of(node.op, Op::kConv, Op::kConvTranspose) &&
                                                         has_open_weights(graph(), node);
    if (is_open && activations.has(node.inputs[0]) && activations.has(node.outputs[0])) {
      layers_.push_back(Part::weights(index));
    }
  }
  for (const auto& [id, copy] : copies) {
    copied_groups_.insert(activations.leader(id));
    copy_readers_.insert(copy.readers.begin(), copy.readers.end());
  }
}

std::string Candidate::label(Part part) const {
  return part.is_weights ? weights_label(graph(), graph().nodes[part.index])
                         : tensor_label(graph(), index_, part.index);
}

const RoundedWeights& Candidate::weights_of(size_t layer, Precision precision) {
  if (const auto found = rounded_.find({layer, precision}); found != rounded_.end()) return found->second;
  const Node& node = graph().nodes[layer];
  WeightRounding rounding{.bits = precision == Precision::k16 ? 16 : 8,
                          .input_scale = activations_.encoding(as_conv(node).inputs[0], 8).scale(),
                          .moments = inputs_.contains(layer) ? &inputs_.at(layer) : nullptr,
                          .corrects_bias = corrects_bias_};
  if (precision == Precision::kScaled) {
    const ScaledCopy& copy = copies_.at(node.inputs[0]);
    rounding.input_scale = copy.encoding.scale();
    rounding.input_gains = copy.gains;
  }
  RoundedWeights weights = round_weights(graph(), node, rounding, workshop_);
  if (precision == Precision::k8 && !copy_readers_.contains(layer)) inputs_.erase(layer);
  return rounded_.emplace(std::pair(layer, precision), std::move(weights)).first->second;
}

bool Candidate::computes_on_codes(size_t layer, const Precisions& precisions) const {
  const Node& node = graph().nodes[layer];
  return precisions[Part::weights(layer)] != Precision::kFloat &&
         activations_.bits(node.inputs[0], precisions) > 0 &&
         activations_.bits(node.outputs[0], precisions) > 0;
}

ModelFile Candidate::build(const Precisions& precisions) {
  ModelFile file = exact_;
  Graph& made = file.graph;
  std::map<ValueId, ValueId> copy_of;
  std::map<size_t, const RoundedWeights*> rounded_layers;
  std::vector<Node> nodes = std::exchange(made.nodes, {});
  for (size_t index = 0; index < nodes.size(); ++index) {
    Node& node = nodes[index];
    if (std::ranges::binary_search(layers_, Part::weights(index)) && computes_on_codes(index, precisions)) {
      const ValueId input = node.inputs[0];
      Precision precision = precisions[Part::weights(index)];
      if (precision == Precision::k8 && copy_readers_.contains(index) &&
          precisions[Part::group(activations_.leader(input))] == Precision::kScaled) {
        precision = Precision::kScaled;
        if (!copy_of.contains(input)) copy_of[input] = copies_.at(input).add_to(made, input, true);
        node.inputs[0] = copy_of[input];
      }
      const RoundedWeights& weights = weights_of(index, precision);
      weights.give_to(made, node);
      if (node.op != Op::kRecurrent) rounded_layers[made.nodes.size()] = &weights;
    }
    made.nodes.push_back(std::move(node));
  }
  activations_.assign(made, precisions);
  for (const auto& [index, weights] : rounded_layers)
    fit_scales_to_short_rescale(made, made.nodes[index], weights->mean_sums);
  for (Node& node : made.nodes) {
    if (node.op == Op::kConv && activations_.bits(node.outputs[0], precisions) > 0) encode_bias(made, node);
    // A layer whose weights came with their scales states it too.
    node.has_short_rescale = is_one_of(node.op, Op::kConv, Op::kConvTranspose);
    state_fixed_point(made, node);
  }
  return file;
}

// The copy is rounded, and then scaled back for the exact weights.
ValueId Candidate::add_rounded_copy(Graph& graph, ValueId id) const {
  ScaledCopy copy = copies_.at(id);
  const ValueId scaled = copy.add_to(graph, id, false);
  const ValueId rounded = graph.add_value({});
  add_rounding(graph, scaled, rounded, copy.encoding);
  for (float& gain : copy.gains) gain = 1 / gain;
  return copy.add_to(graph, rounded, false);
}

ModelFile Candidate::probe(std::span<const Setting> settings) {
  std::map<Part, Precision> rounded;
  for (const Setting& setting : settings) rounded[setting.part] = setting.precision;
  const auto precision_of = [&](ValueId id) {
    const auto found =
        activations_.has(id) ? rounded.find(Part::group(activations_.leader(id))) : rounded.end();
    return found == rounded.end() ? Precision::kFloat : found->second;
  };
  ModelFile file = exact_;
  Graph& made = file.graph;
  for (Value& value : made.values) {
    if (!value.constant) value.encoding.reset();
  }
  const auto round = [&](ValueId& id) {
    const Precision precision = precision_of(id);
    if (precision == Precision::kFloat) return;
    const ValueId own = std::exchange(id, made.add_value({}));
    add_rounding(made, id, own, activations_.encoding(own, precision == Precision::k8 ? 8 : 16));
  };
  std::vector<Node> nodes = std::exchange(made.nodes, {});
  for (Port& port : made.inputs) round(port.value);
  for (size_t index = 0; index < nodes.size(); ++index) {
    Node& node = nodes[index];
    if (const auto own = rounded.find(Part::weights(index)); own != rounded.end())
      weights_of(index, own->second).give_to(made, node);
    if (copy_readers_.contains(index) && precision_of(node.inputs[0]) == Precision::kScaled)
      node.inputs[0] = add_rounded_copy(made, node.inputs[0]);
    const size_t place = made.nodes.size();
    made.nodes.push_back(node);
    for (ValueId& id : node.outputs) round(id);
    made.nodes[place].outputs = node.outputs;
  }
  return file;
}

}  // namespace staffa
