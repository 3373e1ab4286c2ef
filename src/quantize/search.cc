#include "quantize/search.h"

namespace staffa {
namespace {

// So that they add up to the noise that widening them all removes.
void scale_to(Shares& narrow, Shares& scaled, const Noises& before, const Noises& after) {
  for (size_t i = 0; i < before.size(); ++i) {
    double total = std::numeric_limits<double>::min();
    for (const auto& [part, noises] : narrow) total += noises[i];
    for (Shares* shares : {&narrow, &scaled}) {
      for (auto& [part, noises] : *shares)
        noises[i] = noises[i] / total * std::max(before[i] - after[i], 0.0);
    }
  }
}

// A margin against rare errors is worth a twentieth more work, if that buys a decibel.
Trial take_bargains(const Search& search, Trial trial, const Ranking& ranking, size_t taken) {
  const PacketEstimate& estimate = search.candidate.estimate();
  double spare = (1 + ranking.costs[taken]) * estimate.narrow_packets() / 20;
  Precisions more = trial.precisions;
  bool has_any = false;
  for (const Setting& step : std::span(ranking.steps).subspan(taken)) {
    const double added = estimate.added_packets(step, more);
    if (added > spare) continue;
    spare -= added;
    more[step.part] = step.precision;
    has_any = true;
  }
  if (!has_any) return trial;
  Trial other = search.run(std::move(more));
  return search.is_clearly_better(other, trial) ? other : trial;
}

}  // namespace

Trial Search::run(Precisions precisions) const {
  Measurement measured = judge.measure(candidate.build(precisions));
  return {std::move(precisions), std::move(measured)};
}

size_t least_that_suffices(size_t enough, const std::function<bool(size_t)>& suffices,
                           const std::function<bool(size_t, size_t)>& is_close) {
  for (size_t too_few = 0; too_few + 1 < enough && !is_close(too_few, enough);) {
    const size_t count = (too_few + enough) / 2;
    (suffices(count) ? enough : too_few) = count;
  }
  return enough;
}

Trial widen(const Search& search, const Trial& narrow, const Trial& wide, std::vector<Part> groups,
            std::vector<Part> layers) {
  constexpr size_t kMostRuns = 160;
  const Noises& floor = wide.measured.bounds;
  Noises goal(floor.size());
  Noises allowed(floor.size());
  Noises most(floor.size());
  for (size_t i = 0; i < floor.size(); ++i) {
    goal[i] = floor[i] <= search.targets[i] ? search.targets[i] : floor[i] * 1.12;
    allowed[i] = std::max(goal[i] - floor[i], goal[i] / 100);
    most[i] = wide.measured.noises[i] <= search.targets[i] ? search.targets[i] : goal[i];
  }
  const auto meets_goal = [&](const Trial& trial) {
    return excess(trial.measured.bounds, goal) <= 1 && excess(trial.measured.noises, most) <= 1;
  };
  if (meets_goal(narrow)) return narrow;

  ShareMeter meter = search.meter(goal, narrow.measured);
  Shares shares = meter.measure(groups, Precision::k8, kMostRuns);
  search.workshop.searched(0.4);
  shares.merge(meter.measure(layers, Precision::k8, kMostRuns / 2));
  search.workshop.searched(0.5);
  std::erase_if(groups, [&](Part group) { return !search.candidate.has_copies(group); });
  Shares scaled = meter.measure(groups, Precision::kScaled, kMostRuns / 2);
  scale_to(shares, scaled, narrow.measured.bounds, floor);
  search.workshop.searched(0.7);

  const Ranking ranking =
      rank_widenings(std::move(shares), scaled, allowed, narrow.precisions, search.candidate.estimate());
  Trial best = wide;
  const size_t taken = least_that_suffices(
      ranking.steps.size(),
      [&](size_t count) {
        Trial trial = search.run(narrow.precisions.with(std::span(ranking.steps).first(count)));
        if (!meets_goal(trial)) return false;
        best = std::move(trial);
        return true;
      },
      [&](size_t too_few, size_t enough) {
        return ranking.steps.size() > 32 && ranking.costs[enough] - ranking.costs[too_few] < 0.01;
      });
  return take_bargains(search, std::move(best), ranking, taken);
}

}  // namespace staffa
