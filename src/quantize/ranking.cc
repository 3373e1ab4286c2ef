#include "quantize/ranking.h"

#include <numeric>

namespace staffa {
namespace {

struct Offer {
  Setting setting;
  double worth;
};

Noises total_of(const Shares& shares, size_t outputs) {
  Noises total(outputs);
  for (const auto& [part, noises] : shares) std::ranges::transform(total, noises, total.begin(), std::plus());
  return total;
}

// How much of each output's noise is still to be removed. Once the goal seems met, a stricter one ranks the
// rest.
Noises find_surplus(Noises left, const Noises& allowed) {
  const double strictness = std::min(0.7 * excess(left, allowed), 1.0);
  for (size_t i = 0; i < left.size(); ++i) left[i] = std::max(left[i] - strictness * allowed[i], 0.0);
  return left;
}

}  // namespace

void Ranking::bring_forward(size_t first, size_t end, size_t to) {
  const auto rotate = [&](auto begin) {
    std::rotate(std::next(begin, static_cast<int64_t>(to)), std::next(begin, static_cast<int64_t>(first)),
                std::next(begin, static_cast<int64_t>(end)));
  };
  rotate(steps.begin());
  std::adjacent_difference(costs.begin(), costs.end(), costs.begin());
  rotate(costs.begin() + 1);
  std::partial_sum(costs.begin(), costs.end(), costs.begin());
}

Ranking rank_widenings(Shares narrow, const Shares& scaled, const Noises& allowed, Precisions precisions,
                       const PacketEstimate& estimate) {
  // A large model takes several steps in each round, so that the number of rounds stays the same.
  const size_t steps_in_round = 1 + narrow.size() / 512;
  const double least_cost = estimate.narrow_packets() * 1e-4;
  const Noises none(allowed.size());
  Ranking ranking{{}, {0}, {}};
  while (!narrow.empty()) {
    const Noises left = total_of(narrow, allowed.size());
    const Noises surplus = find_surplus(left, allowed);
    const auto offer = [&](const Setting& setting, const Noises& before, const Noises& after) {
      double gain = 0;
      for (size_t i = 0; i < surplus.size(); ++i)
        gain += std::clamp(before[i] - after[i], 0.0, surplus[i]) / allowed[i];
      return Offer{setting, gain / (std::max(estimate.added_packets(setting, precisions), 0.0) + least_cost)};
    };
    std::vector<Offer> offers;
    for (const auto& [part, noises] : narrow) {
      Offer& best = offers.emplace_back(offer({part, Precision::k16}, noises, none));
      if (precisions[part] != Precision::k8 || !scaled.contains(part)) continue;
      const Offer other = offer({part, Precision::kScaled}, noises, scaled.at(part));
      if (other.worth > best.worth) best = other;
    }
    std::ranges::stable_sort(offers, std::greater(), &Offer::worth);
    for (const auto& [setting, worth] : std::span(offers).first(std::min(steps_in_round, offers.size()))) {
      ranking.costs.push_back(ranking.costs.back() +
                              std::max(estimate.added_packets(setting, precisions), 0.0) /
                                  estimate.narrow_packets());
      ranking.steps.push_back(setting);
      ranking.excesses.push_back(excess(left, allowed));
      precisions[setting.part] = setting.precision;
      if (setting.precision == Precision::kScaled) {
        narrow[setting.part] = scaled.at(setting.part);
      } else {
        narrow.erase(setting.part);
      }
    }
  }
  ranking.excesses.push_back(0);
  return ranking;
}

}  // namespace staffa
