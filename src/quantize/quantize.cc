#include "quantize/quantize.h"

#include <cmath>

#include "passes/passes.h"
#include "quantize/activations.h"
#include "quantize/equalize.h"
#include "quantize/presets.h"
#include "quantize/sample_checks.h"
#include "quantize/weights.h"
#include "quantize/widen.h"

namespace staffa {
namespace {

void check_settings(const Model& model, const Calibration& calibration, const QuantizeSettings& settings) {
  if (model.is_quantized()) {
    fail(Status::kInvalidArgument, "the model is already quantised; start from the float32 one");
  }
  if (calibration.sample_count == 0) fail(Status::kInvalidArgument, "calibration needs at least one sample");
  if (settings.activation_bits != 0 && settings.activation_bits != 8 && settings.activation_bits != 16) {
    fail(Status::kInvalidArgument, "activations have 8 or 16 bits, not ", settings.activation_bits);
  }
  if (!(settings.target_sqnr > 0 && settings.target_sqnr <= 200)) {
    fail(Status::kInvalidArgument, "the target SQNR is above 0 and up to 200 dB, not ", settings.target_sqnr);
  }
  if (!(settings.percentile > 50 && settings.percentile <= 100)) {
    fail(Status::kInvalidArgument, "the percentile is above 50 and up to 100, not ", settings.percentile);
  }
}

// The first pass over the samples.
Extents measure_extents(const ModelFile& file, const Roles& roles, const std::vector<Chain>& chains,
                        Workshop& workshop, QuantizeReport& report) {
  Extents extents;
  Values observed;
  for (ValueId id = 0; id < std::ssize(roles.is_encoded); ++id) {
    if (!roles.is_encoded[id]) continue;
    observed.push_back(id);
    extents[id].skips_masked = roles.may_hold_masked(id);
  }
  if (observed.empty()) {
    fail(Status::kInvalidArgument, "the model computes nothing in float32, so there is nothing to quantise");
  }
  for (const Chain& chain : chains) {
    for (const ValueId id : chain.tensors) extents[id].channel_axis = chain.channels_last ? -1 : 1;
  }
  Observer observer(file, observed, workshop);
  SampleChecks checks(file);
  std::vector<Range> seen(observed.size());
  observer.for_each_sample([&](const std::string& sample) {
    workshop.in_parallel(std::ssize(observed), [&](int64_t i) {
      seen[i] = extents.at(observed[i]).include(observer.view(observed[i]));
    });
    checks.check(sample, observed, seen);
  });
  std::ranges::copy(checks.warnings(), std::back_inserter(report.warnings));
  return extents;
}

// The second.
void measure_distributions(const ModelFile& file, Histograms& histograms, LayerInputs& inputs,
                           Workshop& workshop) {
  std::set<ValueId> observed;
  std::vector<Histograms::value_type*> tasks;
  for (auto& entry : histograms) observed.insert(tasks.emplace_back(&entry)->first);
  for (const auto& [node, moments] : inputs) observed.insert(file.graph.nodes[node].inputs[0]);
  if (observed.empty()) return workshop.advance(workshop.sample_count());
  Observer observer(file, {observed.begin(), observed.end()}, workshop);
  Session products = InputMoments::open_products(workshop.threads());
  observer.for_each_sample([&](const std::string&) {
    workshop.in_parallel(std::ssize(tasks),
                         [&](int64_t i) { tasks[i]->second.add(observer.view(tasks[i]->first)); });
    for (auto& [node, moments] : inputs)
      moments.add(observer.view(file.graph.nodes[node].inputs[0]), products);
  });
}

}  // namespace

Model quantize(const Model& model, const Calibration& calibration, const QuantizeSettings& settings,
               QuantizeReport& report) {
  check_settings(model, calibration, settings);
  ModelFile file = model.contents();
  if (settle_block_weights(file.graph, false))
    return quantize(Model(std::move(file)), calibration, settings, report);
  Workshop workshop(calibration, settings.threads);
  Graph& graph = file.graph;
  std::set<std::string> kept_in_float;
  if (settings.encodings) graph = apply_encodings(model, *settings.encodings, kept_in_float, report.warnings);

  Roles roles = find_roles(graph, kept_in_float);
  const std::vector<Chain> chains = settings.equalizes ? find_chains(graph, roles) : std::vector<Chain>();
  Extents extents = measure_extents(file, roles, chains, workshop, report);
  for (const Chain& chain : chains) equalize(graph, chain, extents);
  const std::vector<Judged> judged = find_judged(graph, roles);
  separate_branches(graph, roles, extents);

  Activations activations(graph, roles, extents);
  ModelFile coded = file;
  {
    Histograms histograms = activations.empty_histograms(settings.ranges);
    LayerInputs inputs = empty_moments(graph, extents, workshop.sample_count(), settings);
    measure_distributions(file, histograms, inputs, workshop);
    activations.choose_ranges(histograms, settings, workshop);
    encode_weights(coded.graph, activations, std::move(inputs), settings, workshop);
  }
  const std::set<ValueId> wide =
      choose_widths({file, coded, activations, extents, judged}, settings, workshop, report);
  activations.assign(coded.graph, wide);
  prune(coded.graph);
  workshop.finish();
  return Model(std::move(coded));
}

}  // namespace staffa
