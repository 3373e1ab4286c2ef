#include "comparison.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "calibration_set.h"
#include "console.h"
#include "model_flags.h"

namespace staffa::cli {
namespace {

using Pair = std::array<Model, 2>;

// A quantised file knows how to prepare a picture, and its source need not be told again.
void share_preparations(const Model& from, Model& to) {
  for (const staffa_port* port : from.inputs()) {
    const Ports inputs = to.inputs();
    const auto own = std::ranges::find(inputs, std::string_view(port->name), &staffa_port::name);
    if (own == inputs.end() || port->preparation == nullptr || (*own)->preparation != nullptr) continue;
    if (has_fixed_shape(*port) && !has_fixed_shape(**own))
      to.set_input_shapes({{port->name, fixed_shape(*port)}});
    to.set_preparation(port->name, *port->preparation);
  }
}

std::vector<Sample> find_samples(const Options& options, Ports inputs) {
  std::vector<Sample> samples;
  for (const std::string& path : options.samples) {
    std::error_code ignored;
    std::ranges::move(std::filesystem::is_directory(path, ignored) ? find_calibration_samples(path, inputs)
                                                                   : std::vector{Sample::of_file(path)},
                      std::back_inserter(samples));
  }
  return samples;
}

// The model as it really runs, with all of its fusions. A layer's cost is that of all nodes of its name.
std::vector<ComparedLayer> profile_layers(const Model& model, const Options& options, const Sample& sample,
                                          size_t side, Comparison& comparison) {
  Session session = open_session(model, options);
  SampleBinder binder(options.raw_layout == "nhwc");
  binder.bind(sample, session);
  session.run();
  const staffa_report& report = session.profile();
  comparison.runtimes[side] = runtimes_used(report, options.runtime);
  comparison.is_emulated[side] = report.is_emulated != 0;
  std::vector<ComparedLayer> layers;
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

double element_at(const staffa_tensor& tensor, size_t index) {
  const auto as = [&]<typename T>(T) {
    return static_cast<double>(static_cast<const T*>(tensor.data)[index]);
  };
  switch (tensor.type) {
    case STAFFA_FLOAT32:
      return as(float{});
    case STAFFA_FLOAT64:
      return as(double{});
    case STAFFA_FLOAT16:
      return from_half(static_cast<const uint16_t*>(tensor.data)[index]);
    case STAFFA_INT8:
      return as(int8_t{});
    case STAFFA_INT16:
      return as(int16_t{});
    case STAFFA_UINT16:
      return as(uint16_t{});
    case STAFFA_INT32:
      return as(int32_t{});
    case STAFFA_UINT32:
      return as(uint32_t{});
    case STAFFA_INT64:
      return as(int64_t{});
    case STAFFA_UINT64:
      return as(uint64_t{});
    default:
      return as(uint8_t{});
  }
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
      by_tensor[input] =
          !by_tensor.contains(input) && kByReader.contains(layer.op) ? kByReader.at(layer.op) : Relevance();
    }
  }
  return by_tensor;
}

void add_sample(ComparedLayer& layer, const staffa_tensor& a, const staffa_tensor& b,
                const Relevance& relevance) {
  if (!std::ranges::equal(std::span(a.shape, a.rank), std::span(b.shape, b.rank))) {
    layer.noise = layer.largest_error = std::numeric_limits<double>::infinity();
    return;
  }
  for (size_t i = 0; i < a.byte_size / staffa_type_size(a.type); ++i) {
    const std::array values = {element_at(a, i), element_at(b, i)};
    for (const size_t side : {0, 1}) {
      layer.sides[side].low = std::min(layer.sides[side].low, values[side]);
      layer.sides[side].high = std::max(layer.sides[side].high, values[side]);
    }
    if (values[0] < relevance.low || values[0] > relevance.high) continue;
    if (std::isfinite(values[0])) layer.signal += values[0] * values[0];
    if (values[0] == values[1] || (std::isnan(values[0]) && std::isnan(values[1]))) continue;
    const double error = std::isnan(values[0] - values[1]) ? std::numeric_limits<double>::infinity()
                                                           : std::abs(values[0] - values[1]);
    layer.noise += error * error;
    layer.largest_error = std::max(layer.largest_error, error);
  }
}

void measure(const Pair& models, const std::array<Options, 2>& options, const std::vector<Sample>& samples,
             std::vector<ComparedLayer>& layers) {
  std::vector<std::string> tensors;
  tensors.reserve(layers.size());
  for (const ComparedLayer& layer : layers) tensors.push_back(layer.tensor);
  std::map<std::string, Relevance> relevance = find_relevance(layers);
  const auto open = [&](size_t side) {
    return Session(models[side], {.runtimes = options[side].runtime.empty() ? "cpu" : options[side].runtime,
                                  .threads = options[side].threads,
                                  .outputs = tensors});
  };
  std::array sessions = {open(0), open(1)};
  SampleBinder binder(options[0].raw_layout == "nhwc");
  const Progress progress("Comparing", samples.size());
  for (size_t done = 0; done < samples.size(); progress.show(++done)) {
    stop_if_interrupted();
    for (Session& session : sessions) {
      binder.bind(samples[done], session);
      with_context("sample " + in_quotes(samples[done].name), [&] { session.run(); });
    }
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

double ComparedLayer::sqnr() const {
  return noise == 0 ? std::numeric_limits<double>::infinity()
                    : 10 * std::log10(std::isfinite(noise) ? signal / noise : 0);
}

Comparison compare_models(const Options& options) {
  std::array<Options, 2> sides = {options, options};
  sides[0].runtime = options.first_runtime;
  sides[1].model = options.second_model;
  Pair models = {open_model(sides[0]), open_model(sides[1])};
  share_preparations(models[1], models[0]);
  share_preparations(models[0], models[1]);
  const std::vector<Sample> samples = find_samples(options, models[0].inputs());

  Comparison comparison{.models = {sides[0].model, sides[1].model}, .samples = samples.size()};
  std::map<std::string, LayerSide> in_first;
  for (const ComparedLayer& layer : profile_layers(models[0], sides[0], samples[0], 0, comparison))
    in_first[layer.tensor] = layer.sides[0];
  for (ComparedLayer& layer : profile_layers(models[1], sides[1], samples[0], 1, comparison)) {
    if (!in_first.contains(layer.tensor)) continue;
    layer.sides[0] = in_first[layer.tensor];
    layer.place = comparison.layers.size();
    comparison.layers.push_back(std::move(layer));
  }
  if (comparison.layers.empty())
    fail("the two models have no tensor of the same name, so there is nothing to compare");
  measure(models, sides, samples, comparison.layers);
  find_losses(comparison.layers);
  std::ranges::stable_sort(comparison.layers, {}, &ComparedLayer::sqnr);
  return comparison;
}

std::string sqnr_text(double sqnr) {
  return std::isfinite(sqnr) ? fmt::format("{:.1f}", sqnr) : (sqnr > 0 ? "same" : "no match");
}

std::string range_text(const LayerSide& side) {
  return side.low > side.high ? "" : fmt::format("{:.3g} to {:.3g}", side.low, side.high);
}

std::string placement_text(const LayerSide& side) {
  return fmt::format("{}, {} bits", side.runtime, side.bits);
}

std::string cost_text(const LayerSide& side) {
  if (side.packets > 0) return count_of(side.packets, "packet");
  return side.milliseconds > 0 ? fmt::format("{:.3f} ms", side.milliseconds) : "";
}

}  // namespace staffa::cli
