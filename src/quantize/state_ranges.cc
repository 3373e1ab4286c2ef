#include "quantize/state_ranges.h"

namespace staffa {

void narrow_state_ranges(Candidate& candidate, std::vector<Part> groups, const std::vector<Judged>& judged,
                         const Noises& targets, size_t steps, Workshop& workshop) {
  constexpr double kNegligible = 0.001;
  constexpr int kMostHalvings = 12;
  Activations& activations = candidate.activations();
  std::erase_if(groups, [&](Part group) { return !activations.is_state(group.index); });
  if (groups.empty()) return;
  Samples samples = workshop.fitting();
  samples.resize(std::min(samples.size(), steps));
  Judge judge(candidate.probe({}), tensors_of(judged), judged, samples, workshop);
  const auto noise_of = [&](const std::vector<Part>& rounded) {
    return excess(judge.measure(candidate.probe(all_at(rounded, Precision::k16))).noises, targets);
  };
  if (groups.size() > 1 && noise_of(groups) < kNegligible) return;
  for (const Part group : groups) {
    const Range whole = activations.wide_range(group.index);
    const auto halve = [&](int times) {
      const float reach = std::max(-whole.low, whole.high) / static_cast<float>(1 << times);
      activations.set_wide_range(group.index, {std::max(whole.low, -reach), std::min(whole.high, reach)});
    };
    std::map<int, double> noises;
    const auto noise_after = [&](int halvings) {
      halve(halvings);
      return noises.contains(halvings) ? noises[halvings] : noises[halvings] = noise_of({group});
    };
    // A range has headroom as long as a quarter of it would do no worse.
    int halvings = 0;
    while (halvings < kMostHalvings && noise_after(halvings) >= kNegligible &&
           noise_after(halvings + 3) <= noise_after(halvings + 1))
      ++halvings;
    halve(halvings);
  }
}

}  // namespace staffa
