// Compares every tensor that both models name.
#include <set>
#include <utility>

#include "comparison/subjects.h"
#include "console.h"
#include "model_flags.h"

namespace staffa::cli {
namespace {

// The inputs that this run turns into codes, each as a layer.
std::vector<ComparedLayer> rounded_inputs(Ports inputs, const staffa_report& report, size_t side) {
  std::vector<ComparedLayer> layers;
  for (const staffa_port* input : inputs) {
    const staffa_encoding* encoding = input->encoding;
    const auto rounds = [&](const staffa_node_report* node) {
      return node->is_fixed_point != 0 && node->output == std::string_view(input->name);
    };
    if (encoding == nullptr || input->type != STAFFA_FLOAT32 ||
        std::ranges::none_of(nodes_of(report), rounds))
      continue;
    const int32_t codes = 1 << encoding->bits;
    const int32_t lowest = (encoding->is_signed != 0 ? -codes / 2 : 0) - encoding->zero_points[0];
    ComparedLayer& layer = layers.emplace_back(ComparedLayer{input->name, "Input", input->name});
    layer.input_rounding = {encoding->scales[0], static_cast<float>(lowest),
                            static_cast<float>(lowest + codes - 1)};
    layer.sides[side] = {.runtime = "host", .bits = encoding->bits};
  }
  return layers;
}

// The model as it really runs, with all of its fusions. A layer's cost is that of all nodes of its name.
std::vector<ComparedLayer> profile_layers(Subjects& subjects, size_t side, Comparison& comparison) {
  Session session = open_session(subjects.models[side], subjects.options[side]);
  subjects.run(session, 0);
  // A profile is another run, so a stream starts again.
  subjects.binder.bind(subjects.samples[0], session);
  const staffa_report& report = session.profile();
  comparison.runtimes[side] = runtimes_used(report, subjects.options[side].runtime);
  comparison.is_emulated[side] = report.is_emulated != 0;
  std::vector<ComparedLayer> layers = rounded_inputs(session.inputs(), report, side);
  std::set<std::string> tensors;
  std::map<std::string, LayerSide> costs;
  for (const staffa_node_report* node : nodes_of(report)) {
    // A conversion of type or layout writes the tensor that it reads.
    const bool is_layer =
        std::count(node->inputs, node->inputs + node->input_count, std::string_view(node->output)) == 0;
    if (node->runtime != nullptr) {
      costs[node->name].milliseconds += node->milliseconds;
      costs[node->name].packets += node->dsp_packets;
    }
    if (!is_layer || *node->output == 0 || !tensors.insert(node->output).second) continue;
    ComparedLayer& layer = layers.emplace_back(
        ComparedLayer{node->name, node->op, node->output, {node->inputs, node->inputs + node->input_count}});
    layer.sides[side] = {.runtime = node->runtime != nullptr ? node->runtime : "host",
                         .bits = node->output_bits};
  }
  for (ComparedLayer& layer : layers) {
    const LayerSide cost = std::exchange(costs[layer.name], {});
    layer.sides[side].milliseconds = cost.milliseconds;
    layer.sides[side].packets = cost.packets;
  }
  return layers;
}

std::vector<ComparedLayer> find_shared_layers(Subjects& subjects, Comparison& comparison) {
  std::map<std::string, ComparedLayer> in_first;
  for (const ComparedLayer& layer : profile_layers(subjects, 0, comparison)) in_first[layer.tensor] = layer;
  std::vector<ComparedLayer> shared;
  for (ComparedLayer& layer : profile_layers(subjects, 1, comparison)) {
    const auto twin = in_first.find(layer.tensor);
    if (layer.input_rounding) {
      const Ports inputs = subjects.models[0].inputs();
      if (twin != in_first.end() || std::ranges::count(inputs, layer.tensor, &staffa_port::name) == 0)
        continue;
      layer.sides[0] = {.runtime = "host"};
    } else if (twin != in_first.end()) {
      layer.sides[0] = twin->second.sides[0];
      // The quantiser may have put a node of its own before or after a layer.
      if (layer.name.empty()) std::tie(layer.name, layer.op) = std::tie(twin->second.name, twin->second.op);
      if (layer.inputs.empty()) layer.inputs = twin->second.inputs;
      if (layer.name.empty()) layer.name = layer.tensor;
    } else {
      continue;
    }
    layer.place = shared.size();
    shared.push_back(std::move(layer));
  }
  return shared;
}

// The values that make a difference to a tensor's only reader. The quantiser spends no codes on the others,
// such as masked scores, so they are left out of the SQNR.
struct Relevance {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

std::map<std::string, Relevance> find_relevance(const std::vector<ComparedLayer>& layers) {
  static const std::map<std::string_view, Relevance> kByReader = {
      {"Softmax", {-1000}}, {"Swish", {-6}},          {"HardSwish", {-3}}, {"Gelu", {-3}},
      {"Sigmoid", {-8, 8}}, {"HardSigmoid", {-3, 3}}, {"Tanh", {-4, 4}}};
  std::map<std::string, Relevance> by_tensor;
  for (const ComparedLayer& layer : layers) {
    for (const std::string& input : layer.inputs) {
      const bool is_first = !by_tensor.contains(input);
      by_tensor[input] = is_first && kByReader.contains(layer.op) ? kByReader.at(layer.op) : Relevance();
    }
  }
  return by_tensor;
}

void add_sample(ComparedLayer& layer, const staffa_tensor& a, const staffa_tensor& b,
                const Relevance& relevance) {
  if (!std::ranges::equal(std::span(a.shape, a.rank), std::span(b.shape, b.rank)))
    return layer.agreement.add_mismatch();
  for (size_t i = 0; i < a.byte_size / staffa_type_size(a.type); ++i) {
    std::array values = {element_at(a, i), element_at(b, i)};
    if (layer.input_rounding) values[1] = (*layer.input_rounding)(static_cast<float>(values[1]));
    for (const size_t side : {0, 1}) {
      layer.sides[side].low = std::min(layer.sides[side].low, values[side]);
      layer.sides[side].high = std::max(layer.sides[side].high, values[side]);
    }
    if (values[0] < relevance.low || values[0] > relevance.high) continue;
    layer.agreement.add(values[0], values[1]);
  }
}

void measure(Subjects& subjects, std::vector<ComparedLayer>& layers) {
  std::vector<std::string> tensors;
  tensors.reserve(layers.size());
  for (const ComparedLayer& layer : layers) tensors.push_back(layer.tensor);
  std::map<std::string, Relevance> relevance = find_relevance(layers);
  std::array sessions = {subjects.session(0, tensors), subjects.session(1, tensors)};
  const Progress progress("Comparing layers", subjects.samples.size());
  for (size_t done = 0; done < subjects.samples.size(); progress.show(++done)) {
    for (const Session& session : sessions) subjects.run(session, done);
    for (size_t i = 0; i < layers.size(); ++i)
      add_sample(layers[i], sessions[0].output(i), sessions[1].output(i), relevance[layers[i].tensor]);
  }
}

void find_losses(std::vector<ComparedLayer>& layers) {
  std::map<std::string, double> by_tensor;
  for (ComparedLayer& layer : layers) {
    double worst_input = std::numeric_limits<double>::infinity();
    for (const std::string& input : layer.inputs) {
      if (by_tensor.contains(input)) worst_input = std::min(worst_input, by_tensor[input]);
    }
    if (std::isfinite(worst_input - layer.sqnr())) layer.loss = worst_input - layer.sqnr();
    by_tensor[layer.tensor] = layer.sqnr();
  }
}

}  // namespace

void compare_layers(Subjects& subjects, Comparison& comparison) {
  comparison.layers = find_shared_layers(subjects, comparison);
  if (std::ranges::all_of(comparison.layers,
                          [](const auto& layer) { return layer.input_rounding.has_value(); }))
    fail("the two models have no tensor of the same name, so there is nothing to compare");
  measure(subjects, comparison.layers);
  find_losses(comparison.layers);
}

}  // namespace staffa::cli
