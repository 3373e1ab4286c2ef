#include "comparison/comparison.h"

#include "comparison/subjects.h"

namespace staffa::cli {

Comparison compare_models(const Options& options) {
  Subjects subjects = Subjects::open(options);
  Comparison comparison{.models = {options.model, options.second_model}, .samples = subjects.samples.size()};
  compare_layers(subjects, comparison);
  std::vector<size_t> worst = compare_outputs(subjects, comparison);
  worst.resize(std::min(worst.size(), options.comparison.attribution_samples));
  const auto differs = [](const ComparedOutput& output) { return output.agreement.noise != 0; };
  if (worst.empty() || std::ranges::none_of(comparison.outputs, differs)) return comparison;
  if (subjects.models[0].states().empty()) {
    find_causes(subjects, worst, comparison);
  } else {
    comparison.notes.emplace_back(
        "The layers' shares of the error are not measured for a model that has states.");
  }
  return comparison;
}

std::span<const Cause> Comparison::main_causes(size_t most) const {
  const auto end = std::ranges::find_if(causes, [](const Cause& cause) { return cause.share < 0.005; });
  return std::span(causes).first(std::min<size_t>(end - causes.begin(), most));
}

size_t Comparison::most_harmed(const Cause& cause) {
  return std::ranges::min_element(cause.part_sqnrs) - cause.part_sqnrs.begin();
}

std::vector<const ComparedLayer*> Comparison::ranked_layers() const {
  std::vector<const ComparedLayer*> ranked;
  ranked.reserve(layers.size());
  for (const ComparedLayer& layer : layers) ranked.push_back(&layer);
  std::ranges::stable_sort(ranked, {}, [&](const ComparedLayer* layer) {
    const Cause* cause = layer->cause ? &causes[*layer->cause] : nullptr;
    return std::pair(cause != nullptr ? -cause->share / static_cast<double>(cause->size()) : 0,
                     layer->sqnr());
  });
  return ranked;
}

}  // namespace staffa::cli
