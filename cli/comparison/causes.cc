// Finds the layers that cost the outputs most. A stretch of layers costs as much as the outputs move between
// the hybrid that stops before it and the one that includes it. The costliest stretches are halved again and
// again, within a fixed number of hybrids, so that the time grows only as fast as the model.
#include <numeric>

#include "comparison/hybrids.h"
#include "console.h"

namespace staffa::cli {
namespace {

constexpr size_t kFirstStretches = 32;
constexpr size_t kMostHybrids = 128;
constexpr size_t kHybridsAtOnce = 8;  // They share a run of B.
constexpr double kLeastShareToSplit = 0.01;

double fraction(double part, double whole) { return whole > 0 ? part / whole : 0; }

// One between each two neighbouring cuts, the costliest first.
std::vector<Cause> weigh_stretches(const Hybrids& hybrids, const std::set<size_t>& cuts, size_t parts) {
  std::vector<Cause> causes;
  std::vector<std::vector<double>> distances;
  std::vector<double> totals(parts);
  for (auto begin = cuts.begin(), end = std::next(begin); end != cuts.end(); begin = end++) {
    causes.push_back({*begin, *end});
    distances.push_back(hybrids.distances(*begin, *end));
    std::ranges::transform(totals, distances.back(), totals.begin(), std::plus());
  }
  const double total = std::reduce(totals.begin(), totals.end());
  for (size_t i = 0; i < causes.size(); ++i) {
    for (size_t part = 0; part < parts; ++part) {
      causes[i].share += fraction(distances[i][part], total);
      causes[i].part_shares.push_back(fraction(distances[i][part], totals[part]));
      causes[i].part_sqnrs.push_back(-10 * std::log10(distances[i][part]));
    }
  }
  std::ranges::stable_sort(causes, std::greater(), &Cause::share);
  return causes;
}

std::vector<size_t> middles_of_costliest(const std::vector<Cause>& causes, size_t most) {
  std::vector<size_t> middles;
  for (const Cause& cause : causes) {
    if (cause.size() > 1 && cause.share >= kLeastShareToSplit && middles.size() < most)
      middles.push_back(std::midpoint(cause.begin, cause.end));
  }
  return middles;
}

std::vector<Cause> bisect(Hybrids& hybrids, size_t layers, size_t parts) {
  std::set<size_t> cuts = {0, layers};
  const Progress progress("Finding the causes", std::min(layers, kMostHybrids));
  const auto measure = [&](std::span<const size_t> more) {
    hybrids.measure(more);
    cuts.insert(more.begin(), more.end());
    progress.show(cuts.size() - 2);
  };
  std::vector<size_t> even;
  const size_t stretches = std::min(layers, kFirstStretches);
  for (size_t i = 1; i < stretches; ++i) even.push_back(i * layers / stretches);
  for (size_t i = 0; i < even.size(); i += kHybridsAtOnce)
    measure(std::span(even).subspan(i, std::min(kHybridsAtOnce, even.size() - i)));
  while (true) {
    std::vector<Cause> causes = weigh_stretches(hybrids, cuts, parts);
    const std::vector<size_t> middles =
        middles_of_costliest(causes, std::min(kHybridsAtOnce, kMostHybrids + 2 - cuts.size()));
    if (middles.empty()) return causes;
    measure(middles);
  }
}

}  // namespace

void find_causes(Subjects& subjects, std::span<const size_t> samples, Comparison& comparison) {
  std::vector<OutputPart> parts;
  for (const ComparedOutput& output : comparison.outputs) {
    for (const std::string& part : output.reading->part_names()) parts.push_back({output.name, part});
  }
  Hybrids hybrids(subjects, samples, comparison);
  std::vector<Cause> causes;
  try {
    causes = bisect(hybrids, comparison.layers.size(), parts.size());
  } catch (const Exception& error) {
    comparison.notes.push_back(fmt::format(
        "A cannot go on from B's tensors, so the layers are ranked by their own SQNR: {}.", error.what()));
    return;
  }
  for (const size_t output : hybrids.reshaped_outputs()) {
    comparison.notes.push_back(
        fmt::format("Output {} changes its shape, so its error cannot be traced to layers. Name the tensors "
                    "that it is selected from with --outputs.",
                    in_quotes(comparison.outputs[output].name)));
  }
  if (causes[0].share == 0) return;
  for (size_t i = 0; i < causes.size(); ++i) {
    for (size_t place = causes[i].begin; place < causes[i].end; ++place) comparison.layers[place].cause = i;
  }
  comparison.attributed_samples = samples.size();
  comparison.parts = std::move(parts);
  comparison.causes = std::move(causes);
}

}  // namespace staffa::cli
