#include <cmath>
#include <nlohmann/json.hpp>

#include "comparison.h"
#include "console.h"
#include "files/result_folder.h"

namespace staffa::cli {
namespace {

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
  Json result = {
      {"a", model(0)}, {"b", model(1)}, {"samples", comparison.samples}, {"layers", Json::array()}};
  for (const ComparedLayer& layer : comparison.layers) {
    result["layers"].push_back({{"name", layer.name},
                                {"op", layer.op},
                                {"tensor", layer.tensor},
                                {"index", layer.place},
                                {"identical", layer.noise == 0},
                                {"sqnr_db", layer.sqnr()},
                                {"loss_db", layer.loss ? Json(*layer.loss) : Json()},
                                {"max_error", layer.largest_error},
                                {"a", figures(layer.sides[0])},
                                {"b", figures(layer.sides[1])}});
  }
  return result;
}

void print_layers(const Comparison& comparison) {
  Table rows = {
      {"layer", "op", "B runs on", "SQNR, dB", "loss, dB", "range in A", "range in B", "time in B"}};
  for (const ComparedLayer& layer : comparison.layers) {
    rows.push_back({layer.name, layer.op, placement_text(layer.sides[1]), sqnr_text(layer.sqnr()),
                    layer.loss ? sqnr_text(*layer.loss) : "", range_text(layer.sides[0]),
                    range_text(layer.sides[1]), cost_text(layer.sides[1])});
  }
  print_table(rows, 3);
}

}  // namespace

void compare(const Options& options) {
  std::vector<std::string> inputs = options.samples;
  inputs.insert(inputs.end(), {options.model, options.second_model});
  check_result_path("--html", options.page, inputs);
  const Comparison comparison = compare_models(options);
  if (!options.page.empty()) write_result(options.page, comparison_page(comparison));
  if (options.json) return print_json(to_json(comparison));
  if (options.page.empty()) return print_layers(comparison);
  fmt::print("Wrote {}: {}\n", printable(options.page), count_of(comparison.layers.size(), "layer"));
}

}  // namespace staffa::cli
