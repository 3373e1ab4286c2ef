#include "quantize/shares.h"

#include <cmath>

namespace staffa {
namespace {

constexpr size_t kMostWorst = 12;

// An error in a step may have been carried in from those before it.
Samples steps_before(const Samples& worst, const Graph& graph, size_t affordable) {
  constexpr size_t kLeadIn = 32;
  constexpr size_t kMostPlans = 4;
  // Each length of a cache needs a plan of its own here.
  if (std::ranges::count(graph.states, StateKind::kGrowing, &State::kind) > 0)
    affordable = std::min(affordable, kMostPlans);
  const size_t length = std::ranges::count(graph.states, StateKind::kCarried, &State::kind) > 0
                            ? std::min(kLeadIn, affordable)
                            : 1;
  std::set<size_t> steps;
  for (const size_t last : worst) {
    if (steps.size() + length > std::min(affordable, kMostWorst * length)) break;
    for (size_t back = 0; back < length && back <= last; ++back) steps.insert(last - back);
  }
  return {steps.begin(), steps.end()};
}

Samples worst_samples(const Candidate& candidate, const Measurement& measured, const Noises& goal) {
  constexpr double kPacketsForEachRun = 8e7;
  Samples samples;
  for (const auto& [sample, noises] : measured.by_sample) samples.push_back(sample);
  std::ranges::stable_sort(samples, std::greater(),
                           [&](size_t sample) { return excess(measured.by_sample.at(sample), goal); });
  const double affordable = std::max(kPacketsForEachRun / candidate.estimate().narrow_packets(), 1.0);
  if (!candidate.graph().states.empty())
    return steps_before(samples, candidate.graph(), static_cast<size_t>(affordable));
  samples.resize(std::min({samples.size(), static_cast<size_t>(affordable), kMostWorst}));
  return samples;
}

struct Stretch {
  std::span<const Setting> settings;
  Noises noises;
};

}  // namespace

double excess(const Noises& noises, const Noises& goal) {
  double largest = 0;
  for (size_t i = 0; i < noises.size(); ++i) largest = std::max(largest, noises[i] / goal[i]);
  return largest;
}

ShareMeter::ShareMeter(Candidate& candidate, const std::vector<Judged>& judged, Noises goal,
                       const Measurement& measured, Workshop& workshop)
    : candidate_(candidate),
      goal_(std::move(goal)),
      judge_(candidate.probe({}), tensors_of(judged), judged, worst_samples(candidate, measured, goal_),
             workshop) {}

// Within a stretch, a tensor's share goes by its own noise.
double ShareMeter::guess(Part part, Precision precision) const {
  if (part.is_weights) return 1;
  const Extent& extent = candidate_.extents().at(part.index);
  const double step =
      candidate_.activations().encoding(part.index, precision == Precision::k16 ? 16 : 8).scale();
  const double noise = step * step / 12 * static_cast<double>(extent.elements) / extent.squares;
  return std::isfinite(noise) ? std::clamp(noise, 1e-30, 1.0) : 1e-4;
}

Shares ShareMeter::measure(const std::vector<Part>& parts, Precision precision, size_t most_runs) {
  const std::vector<Setting> settings = all_at(parts, precision);
  std::vector<Stretch> stretches;
  const auto add = [&](std::span<const Setting> some) {
    stretches.push_back({some, judge_.measure(candidate_.probe(some)).noises});
  };
  const size_t count = parts.size() <= most_runs ? parts.size() : most_runs / 2;
  for (size_t i = 0; i < count; ++i) {
    const size_t first = parts.size() * i / count;
    add(std::span(settings).subspan(first, parts.size() * (i + 1) / count - first));
  }
  for (size_t runs = count; runs + 2 <= most_runs && stretches.size() < parts.size(); runs += 2) {
    const auto noisiest = std::ranges::max_element(stretches, {}, [&](const Stretch& stretch) {
      return stretch.settings.size() > 1 ? excess(stretch.noises, goal_) : -1;
    });
    const std::span<const Setting> whole = noisiest->settings;
    stretches.erase(noisiest);
    add(whole.first(whole.size() / 2));
    add(whole.subspan(whole.size() / 2));
  }
  Shares shares;
  for (const Stretch& stretch : stretches) {
    double total = 0;
    for (const Setting& setting : stretch.settings) total += guess(setting.part, precision);
    for (const Setting& setting : stretch.settings) {
      for (double& noise : shares[setting.part] = stretch.noises)
        noise *= guess(setting.part, precision) / total;
    }
  }
  return shares;
}

}  // namespace staffa
