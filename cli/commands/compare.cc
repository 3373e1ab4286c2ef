#include <cmath>
#include <nlohmann/json.hpp>

#include "comparison/text.h"
#include "console.h"
#include "files/result_folder.h"

namespace staffa::cli {
namespace {

Json to_json(const ComparedOutput& output) {
  Json entry = {{"name", output.name},
                {"kind", name_of(output.reading->kind())},
                {"stated", output.is_stated},
                {"meaning", output.reading->meaning()},
                {"identical", output.agreement.noise == 0},
                {"sqnr_db", output.agreement.sqnr()},
                {"max_error", output.agreement.largest_error},
                {"worst_sample", output.worst_sample},
                {"worst_sample_sqnr_db", output.on_worst_sample.sqnr()}};
  for (const Figure& figure : output.reading->figures())
    entry[figure.key] = figure.is_count ? Json(static_cast<int64_t>(figure.value)) : Json(figure.value);
  return entry;
}

Json to_json(const Comparison& comparison, const Cause& cause) {
  Json entry = {{"layers", Json::array()},
                {"tensors", Json::array()},
                {"share", cause.share},
                {"parts", Json::array()}};
  for (const ComparedLayer& layer : std::span(comparison.layers).subspan(cause.begin, cause.size())) {
    entry["layers"].push_back(layer.name);
    entry["tensors"].push_back(layer.tensor);
  }
  for (size_t i = 0; i < comparison.parts.size(); ++i) {
    entry["parts"].push_back({{"output", comparison.parts[i].output},
                              {"part", comparison.parts[i].part},
                              {"share", cause.part_shares[i]},
                              {"sqnr_db", cause.part_sqnrs[i]}});
  }
  return entry;
}

// JSON has no infinity, so such a figure is null.
Json to_json(const Comparison& comparison) {
  const auto model = [&](size_t side) {
    return Json{{"model", comparison.models[side]},
                {"runtime", comparison.runtimes[side]},
                {"emulated", comparison.is_emulated[side]}};
  };
  const auto figures = [](const LayerSide& side) {
    Json entry = {{"runtime", side.runtime}, {"bits", side.bits}, {"min", side.low}, {"max", side.high}};
    side.packets > 0 ? entry["packets"] = side.packets : entry["ms"] = side.milliseconds;
    return entry;
  };
  Json result = {{"a", model(0)},
                 {"b", model(1)},
                 {"samples", comparison.samples},
                 {"outputs", Json::array()},
                 {"attributed_samples", comparison.attributed_samples},
                 {"causes", Json::array()},
                 {"layers", Json::array()},
                 {"notes", comparison.notes}};
  for (const ComparedOutput& output : comparison.outputs) result["outputs"].push_back(to_json(output));
  for (const Cause& cause : comparison.causes) result["causes"].push_back(to_json(comparison, cause));
  for (const ComparedLayer* ranked : comparison.ranked_layers()) {
    const ComparedLayer& layer = *ranked;
    const Cause* cause = layer.cause ? &comparison.causes[*layer.cause] : nullptr;
    result["layers"].push_back(
        {{"name", layer.name},
         {"op", layer.op},
         {"tensor", layer.tensor},
         {"index", layer.place},
         {"share", cause != nullptr && cause->size() == 1 ? Json(cause->share) : Json()},
         {"identical", layer.agreement.noise == 0},
         {"sqnr_db", layer.sqnr()},
         {"loss_db", layer.loss ? Json(*layer.loss) : Json()},
         {"max_error", layer.agreement.largest_error},
         {"a", figures(layer.sides[0])},
         {"b", figures(layer.sides[1])}});
  }
  return result;
}

void print_layers(const Comparison& comparison) {
  Table rows = {{"layer", "op", "B runs on", "share of error", "SQNR, dB", "loss, dB", "range in A",
                 "range in B", "time in B"}};
  for (const ComparedLayer* ranked : comparison.ranked_layers()) {
    const ComparedLayer& layer = *ranked;
    rows.push_back({layer.name, layer.op, placement_text(layer.sides[1]), share_text(comparison, layer),
                    sqnr_text(layer.sqnr()), layer.loss ? sqnr_text(*layer.loss) : "",
                    range_text(layer.sides[0]), range_text(layer.sides[1]), cost_text(layer.sides[1])});
  }
  print_table(rows, 3);
}

// It comes last, where a terminal still shows it after a long table.
void print_summary(const Comparison& comparison) {
  constexpr size_t kCausesShown = 5;
  for (const ComparedOutput& output : comparison.outputs) {
    fmt::print("\nOutput {} is {}.\n", in_quotes(output.name), reading_text(output));
    if (const std::string verdict = output.reading->verdict(); !verdict.empty())
      fmt::print("  {}\n", verdict);
    fmt::print("  {}\n", agreement_text(comparison, output));
  }
  if (!comparison.causes.empty()) {
    fmt::print("\nThese layers cost the outputs most, on {}:\n", attributed_samples_text(comparison));
    const bool has_parts = comparison.parts.size() > 1;
    Table rows = {{"layer", "op", "tensor", "share of error", has_parts ? "harms most" : ""}};
    for (const Cause& cause : comparison.main_causes(kCausesShown)) {
      rows.push_back({cause_text(comparison, cause), operator_text(comparison, cause),
                      cause.size() == 1 ? comparison.layers[cause.begin].tensor : "",
                      percent_text(cause.share), has_parts ? harm_text(comparison, cause) : ""});
    }
    print_table(rows, 3);
  }
  for (const std::string& note : comparison.notes) fmt::print("\n{}\n", printable(note));
}

}  // namespace

void compare(const Options& options) {
  std::vector<std::string> inputs = options.samples;
  inputs.insert(inputs.end(), {options.model, options.second_model});
  check_result_path("--html", options.page, inputs);
  const Comparison comparison = compare_models(options);
  if (!options.page.empty()) write_result(options.page, comparison_page(comparison));
  if (options.json) return print_json(to_json(comparison));
  if (options.page.empty()) {
    print_layers(comparison);
  } else {
    Progress::wipe();
    fmt::print("Wrote {}: {}\n", printable(options.page), count_of(comparison.layers.size(), "layer"));
  }
  print_summary(comparison);
}

}  // namespace staffa::cli
