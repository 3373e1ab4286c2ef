#include "quantize/widen.h"

#include "quantize/ranking.h"

namespace staffa {
namespace {

// A first attempt with two more decibels of margin is left alone.
constexpr double kComfort = 0.63;
// A search takes three, since the cheapest of its attempts that passes is often a lucky one. It does so while
// the model's work stays under that many times the 8-bit one's.
constexpr double kSearchedComfort = 0.5;
constexpr double kComfortableCost = 1.4;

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

class Widener {
 public:
  Widener(const Search& search, const Trial& wide, const std::vector<Part>& parts)
      : search_(search), wide_(wide), parts_(parts) {
    for (size_t i = 0; i < search.targets.size(); ++i) {
      const double floor = wide.measured.bounds[i];
      const double target = search.targets[i];
      goal_.push_back(floor <= target ? target : floor * 1.12);
      allowed_.push_back(std::max(goal_[i] - floor, goal_[i] / 100));
      most_.push_back(wide.measured.noises[i] <= target ? target : goal_[i]);
    }
  }

  // While the worst tensors have 8 bits, they hide which samples the others clip. So it first comes near the
  // goal, and then measures again.
  Trial from(const Trial& narrow) {
    constexpr double kNear = 2.5;
    const Ranking first = rank(narrow);
    search_.workshop.searched(0.45);
    const size_t count = std::ranges::find_if(first.excesses, [](double left) { return left <= kNear; }) -
                         first.excesses.begin();
    if (count == 0 || count == first.steps.size()) return settle(narrow, first);
    const Trial near = after(narrow, first, count);
    if (meets(near, 1)) return settle(narrow, first);
    spent_ = first.costs[count];
    const Ranking second = rank(near);
    search_.workshop.searched(0.8);
    return settle(near, second);
  }

 private:
  bool meets(const Trial& trial, double strictness) const {
    return excess(trial.measured.bounds, goal_) <= strictness && excess(trial.measured.noises, most_) <= 1;
  }

  Trial after(const Trial& start, const Ranking& ranking, size_t count) const {
    if (count == 0) return start;
    Precisions precisions = start.precisions;
    // A part may have two steps, in either order.
    for (const auto [part, precision] : std::span(ranking.steps).first(count))
      precisions[part] = std::max(precisions[part], precision);
    return search_.run(std::move(precisions));
  }

  Ranking rank(const Trial& start) const {
    constexpr size_t kMostRuns = 96;
    std::vector<Part> groups;
    std::vector<Part> layers;
    std::vector<Part> copied;
    for (const Part part : parts_) {
      if (start.precisions[part] == Precision::k16) continue;
      if (start.precisions[part] == Precision::k8) (part.is_weights ? layers : groups).push_back(part);
      if (!part.is_weights && search_.candidate.has_copies(part)) copied.push_back(part);
    }
    ShareMeter meter = search_.meter(goal_, start.measured);
    Shares shares = meter.measure(groups, Precision::k8, kMostRuns);
    shares.merge(meter.measure(layers, Precision::k8, kMostRuns / 4));
    Shares scaled = meter.measure(copied, Precision::kScaled, kMostRuns / 2);
    // This adds those that already read their copies.
    shares.insert(scaled.begin(), scaled.end());
    scale_to(shares, scaled, start.measured.bounds, wide_.measured.bounds);
    return rank_widenings(std::move(shares), scaled, allowed_, start.precisions,
                          search_.candidate.estimate());
  }

  Trial settle(const Trial& start, Ranking ranking) const {
    const size_t beyond =
        std::ranges::upper_bound(ranking.costs, kComfortableCost - 1 - spent_) - ranking.costs.begin();
    const size_t cheap = std::max<size_t>(beyond, 1) - 1;
    Trial best = after(start, ranking, cheap);
    size_t taken = cheap;
    if (meets(start, 1) && !search_.is_clearly_better(best, start)) return start;
    if (meets(best, kSearchedComfort)) {
      taken = bisect(start, ranking, {0, cheap}, kSearchedComfort, best);
    } else if (!meets(best, 1)) {
      best = wide_;
      taken = bisect(start, ranking, {cheap, ranking.steps.size()}, 1, best);
    }
    return take_bargains(std::move(best), ranking, taken);
  }

  // The probes see few samples, so a tensor that clips another one may rank far too low. It shows as a jump
  // at the last steps. Those then go first, and the steps that they overtake may not be needed.
  size_t bisect(const Trial& start, Ranking& ranking, std::pair<size_t, size_t> counts, double strictness,
                Trial& best) const {
    constexpr int kRounds = 3;
    constexpr double kJump = 1.6;
    constexpr double kWorthARound = 0.05;
    auto [least, enough] = counts;
    for (int round = 0; round < kRounds; ++round) {
      size_t missed = least;
      double missed_by = 0;
      enough = least_that_suffices(
          least, enough,
          [&](size_t count) {
            Trial trial = after(start, ranking, count);
            if (meets(trial, strictness)) {
              best = std::move(trial);
              return true;
            }
            missed = count;
            missed_by = excess(trial.measured.bounds, goal_);
            return false;
          },
          [&](size_t too_few, size_t more) {
            return ranking.steps.size() > 32 && ranking.costs[more] - ranking.costs[too_few] < 0.01;
          });
      if (missed_by < kJump * excess(best.measured.bounds, goal_) ||
          ranking.costs[missed] - ranking.costs[least] < kWorthARound)
        break;
      ranking.bring_forward(missed, enough, least);
      least += enough - missed - 1;
    }
    return enough;
  }

  // A margin against rare errors is worth a twentieth more work, if it buys more than the measurement's own
  // margin. A model that is still cheap takes half a decibel too, and a second bargain after a clear gain.
  Trial take_bargains(Trial trial, const Ranking& ranking, size_t taken) const {
    constexpr double kHalfDecibel = 0.89;
    const bool is_cheap = 1 + spent_ + ranking.costs[taken] <= kComfortableCost;
    for (int round = 0; round < (is_cheap ? 2 : 1); ++round) {
      const std::optional<Precisions> more = with_cheap_steps(trial.precisions, ranking, taken);
      if (!more) break;
      Trial other = search_.run(*more);
      const double before = excess(trial.measured.noises, search_.targets);
      const bool gains = is_cheap ? excess(other.measured.noises, search_.targets) <= kHalfDecibel * before
                                  : excess(other.measured.bounds, search_.targets) < before;
      if (!gains) break;
      const bool gains_much = search_.is_clearly_better(other, trial);
      trial = std::move(other);
      if (!gains_much) break;
    }
    return trial;
  }

  std::optional<Precisions> with_cheap_steps(Precisions more, const Ranking& ranking, size_t taken) const {
    const PacketEstimate& estimate = search_.candidate.estimate();
    double spare = (1 + spent_ + ranking.costs[taken]) * estimate.narrow_packets() / 20;
    bool has_any = false;
    for (const Setting& step : std::span(ranking.steps).subspan(taken)) {
      const double added = estimate.added_packets(step, more);
      if (added > spare || step.precision <= more[step.part]) continue;
      spare -= added;
      more[step.part] = step.precision;
      has_any = true;
    }
    return has_any ? std::optional(std::move(more)) : std::nullopt;
  }

  const Search& search_;
  const Trial& wide_;
  const std::vector<Part>& parts_;
  Noises goal_;     // For the bounds.
  Noises most_;     // For the noises.
  Noises allowed_;  // What the parts may add to the wide model's bounds.
  double spent_ = 0;
};

bool has_margin(const Search& search, const Trial& trial, double margin) {
  // A model larger than this takes minutes to search, so it is not searched for a wider margin alone.
  constexpr double kMostPackets = 1e7;
  const bool is_quick = search.candidate.estimate().narrow_packets() < kMostPackets;
  return excess(trial.measured.bounds, search.targets) <= (is_quick ? margin : 1);
}

}  // namespace

bool needs_no_search(const Search& search, const Trial& trial) { return has_margin(search, trial, kComfort); }

bool can_bear_clipping(const Search& search, const Trial& trial) {
  constexpr double kFiveDecibels = 0.32;
  return has_margin(search, trial, kFiveDecibels);
}

Trial widen(const Search& search, const Trial& narrow, const Trial& wide, const std::vector<Part>& parts) {
  // Where the error comes from elsewhere, as from stated encodings, widening is of no use.
  const bool is_futile = excess(narrow.measured.bounds, wide.measured.bounds) <= 1.12 &&
                         excess(wide.measured.noises, search.targets) > 1;
  if (parts.empty() || is_futile || needs_no_search(search, narrow)) return narrow;
  return Widener(search, wide, parts).from(narrow);
}

}  // namespace staffa
