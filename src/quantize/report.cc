#include "quantize/report.h"

#include "passes/states.h"
#include "quantize/float_stretches.h"
#include "quantize/state_links.h"

namespace staffa {
namespace {

// From a run in which only the weights, and whatever was stated, are rounded.
std::string measure_cause(const Search& search, const Trial& chosen, const QuantizeSettings& settings,
                          size_t output) {
  std::vector<Setting> weights;
  for (const Part layer : search.candidate.layers()) {
    if (chosen.precisions[layer] != Precision::kFloat) weights.push_back({layer, chosen.precisions[layer]});
  }
  const double noise = search.judge.measure(search.candidate.probe(weights)).noises[output];
  const bool is_most = noise > chosen.measured.noises[output] / 2;
  if (settings.encodings || settings.keeps_roundings) {
    return concat("The stated encodings and the weights alone leave ", in_decibels(noise),
                  is_most ? ", so they limit it" : ", so the other activations limit it");
  }
  return concat("Rounding only the weights leaves ", in_decibels(noise),
                is_most ? ", so they limit it" : ", so the activations limit it",
                ". --activations auto widens what needs it");
}

void warn_of_unjudged(const Search& search, const QuantizeSettings& settings, QuantizeReport& report) {
  for (size_t i = 0; i < search.judged.size(); ++i) {
    if (!search.judge.is_silent(i)) continue;
    report.warnings.push_back(describe(search.judged[i]) +
                              " is zero or empty on every judged sample, so nothing is known of "
                              "its accuracy. Add samples that give it a result");
  }
  if (std::ranges::any_of(search.candidate.graph().nodes,
                          [](const Node& node) { return operator_of(node).is_random; })) {
    report.warnings.emplace_back(
        "the model draws random numbers, so it is judged only up to where they come in");
  }
  if (settings.promises_target() && search.workshop.held_out().empty()) {
    report.warnings.push_back(
        concat("too few samples to hold any out, so the figures are from those that set the ranges, and "
               "other data may do much worse. Give at least ",
               Workshop::kLeastToHoldOut, " samples, and better 64"));
  }
}

void warn_of_endless_sums(const Candidate& candidate, const Precisions& chosen, QuantizeReport& report) {
  for (const StateLink& link : find_state_links(candidate.graph())) {
    const int bits = candidate.activations().bits(link.input, chosen);
    if (bits == 0 || !only_adds_up(candidate.graph(), link.input, link.output)) continue;
    const Encoding encoding = candidate.activations().encoding(link.input, bits);
    const auto real = [&](int64_t code) {
      return static_cast<float>(code - encoding.zero_point()) * encoding.scale();
    };
    report.warnings.push_back(
        concat("state ", quote(link.name), " only adds up, so a run fails once it leaves ",
               real(encoding.lowest()), " to ", real(encoding.highest()),
               ". Calibrate on streams as long as the real ones, or keep it in float32 with ",
               "`staffa quantize --precision ", quote(link.name + "=float"), "`"));
  }
}

std::string name_of(const Graph& graph, size_t node) {
  return graph.nodes[node].name.empty() ? graph.output(graph.nodes[node]).name : graph.nodes[node].name;
}

}  // namespace

void report_accuracy(const Search& search, const Trial& chosen, const QuantizeSettings& settings,
                     QuantizeReport& report) {
  const Noises& noises = chosen.measured.noises;
  report.judged_samples = search.judge.samples();
  report.held_out_samples = search.judge.held_out_samples();
  for (size_t i = 0; i < noises.size(); ++i) {
    const Judged& judged = search.judged[i];
    report.results.push_back(
        {judged.output, judged.label, judged.part, decibels(noises[i]), decibels(search.targets[i])});
  }
  const size_t worst = furthest_from_target(noises, search.targets);
  report.meets_target = noises[worst] <= search.targets[worst];
  report.verdict =
      concat(report.meets_target ? "Meets" : "Misses", " the target ", on_samples(search.judge), ": ",
             noises.size() > 1 ? "at worst, " : "", describe(search.judged[worst]), " reaches ",
             in_decibels(noises[worst]), ", where ", decibels(search.targets[worst]), " is asked for.");
  warn_of_unjudged(search, settings, report);
  if (report.meets_target) return;
  report.warnings.push_back(concat(
      shortfall(search.judged[worst], noises[worst], search.targets[worst]), " ", on_samples(search.judge),
      ". ", measure_cause(search, chosen, settings, worst), ". `staffa compare` shows the layers"));
}

void report_nothing_judged(QuantizeReport& report) {
  report.verdict =
      "Nothing was judged: no output follows from the quantised tensors without a random number.";
  report.warnings.emplace_back("no output could be judged, so nothing is known of the file's accuracy");
}

void report_precisions(const Candidate& candidate, const Precisions& chosen, const Reasons& reasons,
                       QuantizeReport& report) {
  warn_of_endless_sums(candidate, chosen, report);
  report.activations = candidate.groups().size();
  Precisions so_far(candidate.graph());
  const auto list = [&](const std::vector<Part>& parts, std::vector<QuantizeReport::Widened>& widened) {
    for (const Part part : parts) {
      if (chosen[part] == Precision::k8 || chosen[part] == Precision::kFloat) continue;
      const double cost = candidate.estimate().added_packets({part, chosen[part]}, so_far) /
                          candidate.estimate().narrow_packets();
      so_far[part] = chosen[part];
      report.relative_cost += cost;
      widened.push_back({candidate.label(part), cost});
    }
  };
  list(candidate.groups(), report.widened);
  std::vector<Part> layers = candidate.layers();
  std::erase_if(layers, [&](Part layer) { return !candidate.computes_on_codes(layer.index, chosen); });
  list(layers, report.widened_weights);
  for (const FloatStretch& stretch : find_stretches(candidate, chosen)) {
    report.float_stretches.push_back({name_of(candidate.graph(), *stretch.nodes.begin()),
                                      name_of(candidate.graph(), *stretch.nodes.rbegin()),
                                      stretch.nodes.size(), reasons.at(stretch.groups[0])});
  }
}

}  // namespace staffa
