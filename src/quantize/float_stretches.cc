#include "quantize/float_stretches.h"

#include <cmath>
#include <numeric>

#include "quantize/wording.h"

namespace staffa {
namespace {

constexpr size_t kMostFloatRuns = 96;

// The noisiest first, less those that would put more than half of the work in float32.
std::vector<Setting> affordable(const Search& search, std::vector<Part> groups, const Shares& shares) {
  std::ranges::stable_sort(groups, std::greater(),
                           [&](Part group) { return excess(shares.at(group), search.targets); });
  const PacketEstimate& estimate = search.candidate.estimate();
  const std::vector<Node>& nodes = search.candidate.graph().nodes;
  double spare = 0;
  for (const Node& node : nodes) spare += estimate.work(node) / 2;
  std::set<size_t> in_float;
  std::vector<Setting> steps;
  for (const Part group : groups) {
    double added = 0;
    for (const size_t node : estimate.neighbours(group.index))
      added += in_float.contains(node) ? 0 : estimate.work(nodes[node]);
    if (added > spare) continue;
    spare -= added;
    in_float.insert(estimate.neighbours(group.index).begin(), estimate.neighbours(group.index).end());
    steps.push_back({group, Precision::kFloat});
  }
  return steps;
}

// It blames a part only for as much as rounding that one alone was seen to cost.
std::string describe_cause(const Search& search, const Trial& wide, Shares shares) {
  std::vector<Part> stated = search.candidate.groups();
  std::ranges::copy(search.candidate.layers(), std::back_inserter(stated));
  std::erase_if(stated, [&](Part part) { return wide.precisions[part] != Precision::k8; });
  shares.merge(search.meter(search.targets, wide.measured).measure(stated, Precision::k8, kMostFloatRuns));
  const size_t worst = furthest_from_target(wide.measured.noises, search.targets);
  const auto noisiest = std::ranges::max_element(
      shares, {}, [&](const Shares::value_type& share) { return share.second[worst]; });
  if (noisiest == shares.end()) return "";
  const Setting alone{noisiest->first, wide.precisions[noisiest->first]};
  const double noise = search.judge.measure(search.candidate.probe({&alone, 1})).noises[worst];
  return concat(" Rounding ", quote(search.candidate.label(alone.part)), " alone to ",
                alone.precision == Precision::k8 ? 8 : 16, " bits leaves ", in_decibels(noise),
                noise < wide.measured.noises[worst] / 10 ? ", and no other tensor costs more." : ".");
}

[[noreturn]] void refuse(const Search& search, const Trial& wide, const Shares& shares, bool has_stated) {
  const Noises& noises = wide.measured.noises;
  const size_t worst = furthest_from_target(noises, search.targets);
  const double reached = std::floor(decibels(std::ranges::max(noises)));
  fail(Status::kUnsupported,
       "nothing was written: ", shortfall(search.judged[worst], noises[worst], search.targets[worst]), " ",
       on_samples(search.judge), ", with 16-bit weights and activations",
       has_stated ? " wherever --precision allows them" : "",
       ". Keeping up to half of the work in float32 does not reach it either.",
       describe_cause(search, wide, shares), " ",
       reached >= 1 ? concat("--target-sqnr ", reached, " accepts less")
                    : "--activations 16 writes the file all the same",
       ", and --precision TENSOR=float keeps more in float32");
}

// Once the host has a stretch to run, a node more at its edge costs almost nothing.
void extend_stretches(const Search& search, std::span<const Setting> steps, Trial& trial) {
  constexpr size_t kMostTried = 8;
  const Candidate& candidate = search.candidate;
  for (const Setting& step : steps.first(std::min(steps.size(), kMostTried))) {
    std::set<size_t> in_float;
    for (FloatStretch& stretch : find_stretches(candidate, trial.precisions)) in_float.merge(stretch.nodes);
    const std::set<size_t>& nodes = candidate.estimate().neighbours(step.part.index);
    const auto is_in_float = [&](size_t node) { return in_float.contains(node); };
    const auto is_cheap = [&](size_t node) {
      return is_in_float(node) || !is_layer(candidate.graph().nodes[node]);
    };
    if (std::ranges::none_of(nodes, is_in_float) || !std::ranges::all_of(nodes, is_cheap)) continue;
    Trial longer = search.run(trial.precisions.with({&step, 1}));
    if (search.is_clearly_better(longer, trial)) trial = std::move(longer);
  }
}

}  // namespace

std::vector<FloatStretch> find_stretches(const Candidate& candidate, const Precisions& precisions) {
  std::vector<size_t> roots(candidate.graph().nodes.size());
  std::iota(roots.begin(), roots.end(), 0);
  const auto root_of = [&](size_t node) {
    while (roots[node] != node) node = roots[node] = roots[roots[node]];
    return node;
  };
  std::vector<Part> parts = candidate.groups();
  std::ranges::copy(candidate.layers(), std::back_inserter(parts));
  const auto nodes_of = [&](Part part) {
    return part.is_weights ? std::set<size_t>{static_cast<size_t>(part.index)}
                           : candidate.estimate().neighbours(part.index);
  };
  std::erase_if(parts,
                [&](Part part) { return precisions[part] != Precision::kFloat || nodes_of(part).empty(); });
  for (const Part part : parts) {
    const std::set<size_t> nodes = nodes_of(part);
    for (const size_t node : nodes) roots[root_of(node)] = root_of(*nodes.begin());
  }
  std::map<size_t, FloatStretch> by_root;
  for (const Part part : parts) {
    FloatStretch& stretch = by_root[root_of(*nodes_of(part).begin())];
    stretch.nodes.merge(nodes_of(part));
    stretch.groups.push_back(part);
  }
  std::vector<FloatStretch> stretches;
  stretches.reserve(by_root.size());
  for (auto& [root, stretch] : by_root) stretches.push_back(std::move(stretch));
  return stretches;
}

FloatChoice keep_in_float(const Search& search, const Trial& wide, const std::vector<Part>& groups) {
  constexpr size_t kMostRetrials = 16;
  const Shares shares =
      search.meter(search.targets, wide.measured).measure(groups, Precision::k16, kMostFloatRuns);
  const std::vector<Setting> steps = affordable(search, groups, shares);
  FloatChoice choice{search.run(wide.precisions.with(steps)), {}};
  if (excess(choice.trial.measured.noises, search.targets) > 1)
    refuse(search, wide, shares, groups.size() < search.candidate.groups().size());
  // Where it can, it leaves half of the noise for other tensors to have 8 bits.
  const double goal = std::max(0.5, 1.12 * excess(choice.trial.measured.bounds, search.targets));
  const auto suffices = [&](const Trial& trial) {
    return excess(trial.measured.bounds, search.targets) <= goal &&
           excess(trial.measured.noises, search.targets) <= 1;
  };
  const size_t taken = least_that_suffices(
      0, steps.size(),
      [&](size_t count) {
        Trial trial = search.run(wide.precisions.with(std::span(steps).first(count)));
        if (!suffices(trial)) return false;
        choice.trial = std::move(trial);
        return true;
      },
      [](size_t, size_t) { return false; });
  extend_stretches(search, std::span(steps).subspan(taken), choice.trial);

  // Each stretch must earn its place. Where there are many, several are tried at once.
  const std::vector<FloatStretch> stretches = find_stretches(search.candidate, choice.trial.precisions);
  const size_t batches = std::min(stretches.size(), kMostRetrials);
  for (size_t batch = 0; batch < batches; ++batch) {
    std::vector<Part> tried;
    for (size_t i = batch; i < stretches.size(); i += batches)
      std::ranges::copy(stretches[i].groups, std::back_inserter(tried));
    std::erase_if(tried, [&](Part part) { return wide.precisions[part] == Precision::kFloat; });
    if (tried.empty()) continue;
    Trial trial = search.run(choice.trial.precisions.with(all_at(tried, Precision::k16)));
    for (const Part group : tried) choice.without[group] = trial.measured.noises;
    if (excess(trial.measured.noises, search.targets) <= 1) choice.trial = std::move(trial);
  }
  return choice;
}

}  // namespace staffa
