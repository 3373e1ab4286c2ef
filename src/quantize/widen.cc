// Each group is rounded alone in the float32 model, which shows its share of each output's noise. The groups
// are ranked by the noise that widening them removes for its cost, and runs of the fixed-point model find how
// many are needed.
#include "quantize/widen.h"

#include <cmath>
#include <iomanip>
#include <utility>

#include "ops/linear_quantization.h"
#include "quantize/judge.h"
#include "quantize/packet_estimate.h"

namespace staffa {
namespace {

constexpr double kExact = 1e-20;  // It shows as 200 dB.

double decibels(double noise) { return -10 * std::log10(std::max(noise, kExact)); }

Values tensors_of(const std::vector<Judged>& judged) {
  Values tensors(judged.size());
  std::ranges::transform(judged, tensors.begin(), &Judged::tensor);
  return tensors;
}

class Search {
 public:
  Search(const Candidate& candidate, Workshop& workshop)
      : candidate_(candidate),
        workshop_(workshop),
        leaders_(candidate.activations.widenable_leaders()),
        estimate_(candidate.exact.graph, candidate.activations, candidate.extents),
        judge_(candidate.exact, tensors_of(candidate.judged), affordable_samples(1.5e11, 4, 64), workshop) {}

  const Values& leaders() const { return leaders_; }
  const PacketEstimate& estimate() const { return estimate_; }
  size_t samples() const { return judge_.samples(); }

  Verdict measure(std::span<const ValueId> wide) {
    workshop_.advance(0);
    ModelFile file = candidate_.coded;
    candidate_.activations.assign(file.graph, {wide.begin(), wide.end()});
    return judge_.measure(std::move(file));
  }

  // `verdict` is that with 8 bits, and becomes that of the choice.
  Values widen(double target, Verdict& verdict) {
    const Verdict all_wide = measure(leaders_);
    const Noises& floor = all_wide.bounds;
    Noises goal(floor.size());
    // What is out of reach is brought within half a decibel of the best that there is.
    std::ranges::transform(floor, goal.begin(),
                           [&](double least) { return least <= target ? target : least * 1.12; });
    const auto meets_goal = [&](const Verdict& measured) {
      return std::ranges::equal(measured.bounds, goal, std::less_equal());
    };
    if (meets_goal(verdict)) return {};
    Values ranked = rank(measure_shares(verdict.bounds, floor), floor, goal);
    verdict = all_wide;
    size_t enough = ranked.size();
    for (size_t too_few = 0; too_few + 1 < enough;) {
      const size_t count = (too_few + enough) / 2;
      const Verdict measured = measure(std::span(ranked).first(count));
      (meets_goal(measured) ? enough : too_few) = count;
      if (enough == count) verdict = measured;
      workshop_.searched(1 - 0.3 * std::log2(enough - too_few) / std::log2(ranked.size()));
    }
    ranked.resize(enough);
    return ranked;
  }

 private:
  using Shares = std::map<ValueId, Noises>;

  size_t affordable_samples(double macs, double least, double most) const {
    return static_cast<size_t>(std::clamp(
        macs * static_cast<double>(workshop_.sample_count()) / (estimate_.macs() + 1), least, most));
  }

  // They are scaled to add up to the noise that widening removes.
  Shares measure_shares(const Noises& narrow, const Noises& floor) {
    const size_t samples = affordable_samples(1e12 / static_cast<double>(leaders_.size()), 1, 8);
    Shares shares;
    Noises totals(floor.size(), kExact);
    for (const ValueId id : leaders_) {
      ModelFile file = candidate_.exact;
      for (Value& value : file.graph.values) {
        if (!value.constant) value.encoding.reset();
      }
      insert_node_before(
          file.graph, id,
          {.op = "RoundToCodes", .attributes = rounding_to(candidate_.activations.encoding(id, 8))});
      std::ranges::transform(totals, shares[id] = judge_.measure(std::move(file), samples).noises,
                             totals.begin(), std::plus());
      workshop_.searched(0.7 * static_cast<double>(shares.size()) / static_cast<double>(leaders_.size()));
    }
    for (auto& [id, noises] : shares) {
      for (size_t i = 0; i < noises.size(); ++i) noises[i] *= std::max(narrow[i] - floor[i], 0.0) / totals[i];
    }
    return shares;
  }

  Values rank(Shares shares, const Noises& floor, const Noises& goal) const {
    Noises allowed(goal.size());
    std::ranges::transform(goal, floor, allowed.begin(),
                           [](double most, double least) { return std::max(most - least, most / 100); });
    const double least_cost = estimate_.narrow_packets() * 1e-4;
    Values ranked;
    std::set<ValueId> wide;
    while (!shares.empty()) {
      Noises left(goal.size());
      for (const auto& [id, noises] : shares) std::ranges::transform(left, noises, left.begin(), std::plus());
      // Once the goal seems met, a stricter one ranks the rest.
      double strictness = kExact;
      for (size_t i = 0; i < left.size(); ++i) strictness = std::max(strictness, 0.7 * left[i] / allowed[i]);
      strictness = std::min(strictness, 1.0);
      const auto best = std::ranges::max_element(shares, {}, [&](const Shares::value_type& share) {
        double gain = 0;
        for (size_t i = 0; i < left.size(); ++i)
          gain += std::clamp(left[i] - strictness * allowed[i], 0.0, share.second[i]) / allowed[i];
        return gain / (estimate_.added_packets(share.first, wide) + least_cost);
      });
      wide.insert(ranked.emplace_back(best->first));
      shares.erase(best);
    }
    return ranked;
  }

  const Candidate& candidate_;
  Workshop& workshop_;
  Values leaders_;
  PacketEstimate estimate_;
  Judge judge_;
};

std::string shortfall(const QuantizeReport::Result& worst, const QuantizeSettings& settings) {
  std::ostringstream figure;
  figure << std::fixed << std::setprecision(1) << worst.sqnr;
  return concat(
      "output ", quote(worst.output),
      worst.tensor != worst.output ? " (at tensor " + quote(worst.tensor) + ")" : "", " reaches ",
      figure.str(), " dB, short of the target of ", settings.target_sqnr, ". ",
      settings.activation_bits == 8 ? "--activations auto widens what needs it"
      : settings.encodings
          ? "The stated encodings or the 8-bit weights limit it"
          : "Wider activations do not help, so the 8-bit weights limit it; more samples round them better",
      ". `staffa compare` shows the layers");
}

}  // namespace

std::set<ValueId> choose_widths(const Candidate& candidate, const QuantizeSettings& settings,
                                Workshop& workshop, QuantizeReport& report) {
  const Values leaders = candidate.activations.widenable_leaders();
  Values chosen = settings.activation_bits == 16 ? leaders : Values();
  report.activations = leaders.size();
  if (candidate.judged.empty()) return {chosen.begin(), chosen.end()};

  Search search(candidate, workshop);
  const double target = std::pow(10, -settings.target_sqnr / 10);
  Verdict verdict = search.measure(chosen);
  if (settings.activation_bits == 0 && std::ranges::max(verdict.bounds) > target)
    chosen = search.widen(target, verdict);
  const Noises& noises = verdict.noises;

  const std::vector<Value>& values = candidate.exact.graph.values;
  report.judged_samples = search.samples();
  for (size_t i = 0; i < noises.size(); ++i) {
    const Judged& judged = candidate.judged[i];
    const std::string& name = values[judged.tensor].name;
    report.results.push_back({judged.output, name.empty() ? judged.output : name, decibels(noises[i])});
  }
  if (std::ranges::max(noises) > target) {
    report.warnings.push_back(
        shortfall(std::ranges::min(report.results, {}, &QuantizeReport::Result::sqnr), settings));
  }
  const std::vector<int64_t> producers = candidate.exact.graph.find_producers();
  const double narrow_packets = search.estimate().narrow_packets();
  std::set<ValueId> wide;
  for (const ValueId id : chosen) {
    const double cost = search.estimate().added_packets(id, wide) / narrow_packets;
    report.widened.push_back({values[id].name.empty() && producers[id] >= 0
                                  ? candidate.exact.graph.nodes[producers[id]].name
                                  : values[id].name,
                              cost});
    report.relative_cost += cost;
    wide.insert(id);
  }
  return wide;
}

}  // namespace staffa
