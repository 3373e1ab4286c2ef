#include "quantize/choice.h"

#include <cmath>

#include "quantize/constant_inputs.h"
#include "quantize/first_precisions.h"
#include "quantize/mean_errors.h"
#include "quantize/report.h"
#include "quantize/state_ranges.h"
#include "quantize/widen.h"

namespace staffa {
namespace {

Noises find_targets(const Graph& graph, const std::vector<Judged>& judged, const QuantizeSettings& settings) {
  Noises targets(judged.size(), settings.target_sqnr);
  for (const auto& [pattern, target] : settings.targets) {
    bool matches = std::ranges::any_of(graph.caller_outputs(),
                                       [&](const Port& port) { return name_matches(pattern, port.name); });
    for (size_t i = 0; i < judged.size(); ++i) {
      if (!name_matches(pattern, judged[i].output) && !name_matches(pattern, judged[i].label)) continue;
      targets[i] = target;
      matches = true;
    }
    if (!matches)
      index_of_port({graph.caller_outputs().begin(), graph.caller_outputs().end()}, pattern, "output");
  }
  for (double& target : targets) target = std::pow(10, -target / 10);
  return targets;
}

size_t affordable_samples(const Candidate& candidate) {
  constexpr double kPacketsForEachRun = 3e8;
  const double most = candidate.graph().states.empty() ? 1024 : 4096;
  return static_cast<size_t>(
      std::clamp(kPacketsForEachRun / candidate.estimate().narrow_packets(), 4.0, most));
}

class Chooser {
 public:
  // `settled` parts keep the precisions that they have in `first`.
  Chooser(const Search& search, const Precisions& first, const std::set<Part>& settled, Reasons& reasons)
      : search_(search),
        first_(first),
        reasons_(reasons),
        groups_(search.candidate.groups()),
        layers_(search.candidate.layers()) {
    for (std::vector<Part>* parts : {&groups_, &layers_})
      std::erase_if(*parts, [&](Part part) { return settled.contains(part); });
  }

  // The judge sees all of the rounding, but little of what other data would lose by clipping. So a model with
  // little to spare gets headroom, and the search makes up for the coarser steps.
  Trial choose(bool promises_target) {
    Trial tight = search_.run(first_);
    if (can_bear_clipping(search_, tight)) return tight;
    search_.candidate.activations().give_headroom(groups_);
    Trial found = reach_targets(promises_target);
    // A search for more margin must not lose the target.
    if (!misses(found) || misses(tight)) return found;
    search_.candidate.activations().give_headroom({});
    return tight;
  }

 private:
  bool misses(const Trial& trial) const { return excess(trial.measured.noises, search_.targets) > 1; }

  Trial reach_targets(bool promises_target) {
    Trial narrow = search_.run(first_);
    if (needs_no_search(search_, narrow)) return narrow;
    Trial wide = search_.run(first_.with(all_at(groups_, Precision::k16)));
    search_.workshop.searched(0.1);
    // Weights are widened only once they take more than half of the noise that is allowed.
    if (!promises_target || excess(wide.measured.bounds, search_.targets) <= 0.5 ||
        excess(narrow.measured.bounds, search_.targets) <= 1) {
      return widen(search_, narrow, wide, still_narrow(groups_));
    }
    const bool widens_weights = widen_weights_if_better(wide);
    if (misses(wide)) {
      wide = leave_some_in_float(wide);
      narrow = search_.run(first_);
    }
    std::vector<Part> parts = still_narrow(groups_);
    if (widens_weights) parts.insert(parts.end(), layers_.begin(), layers_.end());
    return widen(search_, narrow, wide, parts);
  }

  // The short rescale leaves out the products of two low bytes. So where outliers keep most of an input in
  // its low byte, 16-bit weights do worse than 8-bit ones, whose rounding is compensated.
  bool widen_weights_if_better(Trial& wide) {
    if (layers_.empty()) return false;
    Trial wider = search_.run(wide.precisions.with(all_at(layers_, Precision::k16)));
    const bool is_worse =
        excess(wider.measured.noises, search_.targets) > excess(wide.measured.noises, search_.targets);
    // A model that misses either way goes on to float32 stretches, beside which wide weights may help again.
    if (is_worse && !misses(wide)) return false;
    wide = std::move(wider);
    return true;
  }

  std::vector<Part> still_narrow(std::vector<Part> parts) const {
    std::erase_if(parts, [&](Part part) { return first_[part] != Precision::k8; });
    return parts;
  }

  Trial leave_some_in_float(const Trial& wide) {
    FloatChoice choice = keep_in_float(search_, wide, groups_);
    for (const Part group : groups_) {
      if (choice.trial.precisions[group] != Precision::kFloat) continue;
      first_[group] = Precision::kFloat;
      const Noises& noises = choice.without.at(group);
      const size_t worst = furthest_from_target(noises, search_.targets);
      reasons_[group] = concat("with 16 bits there, ", describe(search_.judged[worst]), " reaches ",
                               in_decibels(noises[worst]));
    }
    return std::move(choice.trial);
  }

  const Search& search_;
  Precisions first_;
  Reasons& reasons_;
  std::vector<Part> groups_;
  std::vector<Part> layers_;
};

// The corrections are kept only if they help, and `trial` then has their measurement.
ModelFile corrected_if_better(const Search& search, Trial& trial) {
  ModelFile built = search.candidate.build(trial.precisions);
  std::optional<ModelFile> corrected = without_mean_errors(built, search.candidate, search.workshop);
  if (!corrected) return built;
  Measurement measured = search.judge.measure(*corrected);
  if (excess(measured.noises, search.targets) >= excess(trial.measured.noises, search.targets)) return built;
  trial.measured = std::move(measured);
  return std::move(*corrected);
}

}  // namespace

ModelFile choose_file(Candidate& candidate, const std::vector<Judged>& judged, const Reference& reference,
                      const QuantizeSettings& settings, Workshop& workshop, QuantizeReport& report) {
  Precisions first(candidate.graph());
  if (settings.activation_bits == 16) first = first.with(all_at(candidate.groups(), Precision::k16));
  if (settings.activation_bits == 0) {
    for (const auto find : {find_tail, find_parts_of_light_stream})
      first = first.with(all_at(find(candidate), Precision::k16));
  }
  const std::vector<Part> recurrent = find_recurrent_groups(candidate);
  first = first.with(all_at(recurrent, Precision::k16));
  Reasons reasons;
  const std::vector<Setting> stated = stated_precisions(candidate, settings.precisions);
  std::set<Part> settled;
  for (const Setting& setting : stated) {
    settled.insert(setting.part);
    reasons[setting.part] = "--precision asks for it";
  }
  for (const auto& [group, reason] : find_unknown_ranges(candidate, settled, settings.promises_target(),
                                                         !workshop.held_out().empty(), report.warnings)) {
    if (!settled.insert(group).second) continue;
    first[group] = Precision::kFloat;
    reasons[group] = reason;
  }
  first = first.with(stated);
  for (const auto& [layer, reason] : find_float_layers(candidate)) {
    settled.insert(layer);
    first[layer] = Precision::kFloat;
    reasons[layer] = reason;
  }

  // Rounding frees its statistics, before the judge takes its memory.
  candidate.build(first);
  const Noises targets = find_targets(candidate.graph(), judged, settings);
  if (judged.empty()) {
    report_nothing_judged(report);
    report_precisions(candidate, first, reasons, report);
    return candidate.build(first);
  }
  if (settings.ranges == RangeRule::kLeastError)
    narrow_state_ranges(candidate, recurrent, judged, targets, affordable_samples(candidate), workshop);
  Judge judge(reference.file, reference.tensors, judged,
              samples_to_judge(workshop, affordable_samples(candidate)), workshop);
  const Search search{candidate, judged, targets, judge, workshop};
  Trial chosen = settings.activation_bits == 0
                     ? Chooser(search, first, settled, reasons).choose(settings.promises_target())
                     : search.run(first);
  // Where the worst tensors have 16 bits, no gain could be told from chance. A stream would have to run
  // from its start for each layer.
  const bool corrects_means =
      settings.corrects_bias && settings.activation_bits == 8 && !workshop.is_stream();
  ModelFile file = corrects_means ? corrected_if_better(search, chosen) : candidate.build(chosen.precisions);
  report_accuracy(search, chosen, settings, report);
  report_precisions(candidate, chosen.precisions, reasons, report);
  return file;
}

}  // namespace staffa
