#include "quantize_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "console.h"
#include "rewording.h"

namespace staffa::cli {
namespace {

using WidenedTensors = std::span<const staffa_widened_tensor* const>;

constexpr std::array kPartNames = {"whole", "branch", "logits", "scores"};

Json widened_json(WidenedTensors tensors) {
  Json list = Json::array();
  for (const auto* widened : tensors) list.push_back({{"tensor", widened->tensor}, {"cost", widened->cost}});
  return list;
}

// The dearest few, since a deep network may have hundreds.
void print_widened(const std::string& title, WidenedTensors tensors) {
  constexpr size_t kMostListed = 12;
  if (tensors.empty()) return;
  std::vector dearest(tensors.begin(), tensors.end());
  std::ranges::stable_sort(dearest, std::greater(), &staffa_widened_tensor::cost);
  Table table = {{title, "added work"}};
  for (const auto* tensor : std::span(dearest).first(std::min(dearest.size(), kMostListed)))
    table.push_back({tensor->tensor, fmt::format("{:.1f}%", 100 * tensor->cost)});
  fmt::print("\n");
  print_table(table, 1);
  if (dearest.size() > kMostListed)
    fmt::print("  and {} {}\n", dearest.size() - kMostListed, reworded("more, which --json lists"));
}

void print_results(const staffa_quantize_report& report) {
  if (report.result_count == 0) return;
  Table results = {{"output", "at tensor", "part", "SQNR", "target"}};
  for (const auto* result : std::span(report.results, report.result_count)) {
    results.push_back({result->output, result->tensor, kPartNames.at(result->part),
                       fmt::format("{:.1f} dB", std::floor(result->sqnr * 10) / 10),
                       fmt::format("{:.4g}", result->target_sqnr)});
  }
  fmt::print("\n");
  print_table(results, 3);
}

void print_float_stretches(const staffa_quantize_report& report) {
  if (report.float_stretch_count == 0) return;
  fmt::print("\n{}\n",
             reworded("These stay in float32, so the DSP needs a fallback for them (--runtime dsp,cpu):"));
  for (const auto* stretch : std::span(report.float_stretches, report.float_stretch_count)) {
    const std::string nodes =
        stretch->node_count == 1 ? "node " + in_quotes(stretch->first_node)
                                 : fmt::format("{} nodes from {} to {}", stretch->node_count,
                                               in_quotes(stretch->first_node), in_quotes(stretch->last_node));
    fmt::print("  {}: {}\n", nodes, stretch->reason);
  }
}

}  // namespace

Json to_json(const staffa_quantize_report& report, size_t samples) {
  const bool is_wide = report.widened_count == report.activation_count;
  Json details = {
      {"verdict", report.verdict},
      {"target_met", report.meets_target != 0},
      {"samples", samples},
      {"activation_bits", report.widened_count == 0 ? Json(8) : (is_wide ? Json(16) : Json("mixed"))},
      {"activations", report.activation_count},
      {"relative_cost", report.relative_cost},
      {"judged_samples", report.judged_samples},
      {"held_out_samples", report.held_out_samples},
      {"results", Json::array()},
      {"widened", widened_json({report.widened, report.widened_count})},
      {"widened_weights", widened_json({report.widened_weights, report.widened_weights_count})},
      {"float_stretches", Json::array()},
      {"warnings", std::vector<std::string>(report.warnings, report.warnings + report.warning_count)}};
  for (const auto* result : std::span(report.results, report.result_count)) {
    details["results"].push_back({{"output", result->output},
                                  {"tensor", result->tensor},
                                  {"part", kPartNames.at(result->part)},
                                  {"sqnr_db", result->sqnr},
                                  {"target_db", result->target_sqnr}});
  }
  for (const auto* stretch : std::span(report.float_stretches, report.float_stretch_count)) {
    details["float_stretches"].push_back({{"first_node", stretch->first_node},
                                          {"last_node", stretch->last_node},
                                          {"nodes", stretch->node_count},
                                          {"reason", stretch->reason}});
  }
  return details;
}

void print_report(const staffa_quantize_report& report, size_t samples) {
  print_results(report);
  print_float_stretches(report);
  fmt::print("\nCalibrated from {}. ", count_of(samples, "sample"));
  if (report.widened_count + report.widened_weights_count == 0)
    return fmt::print("Nothing was widened to 16 bits.\n");
  fmt::print("Widened {} of {}{} to 16 bits, for about {:.2f} times the DSP's work.\n", report.widened_count,
             count_of(report.activation_count, "activation"),
             report.widened_weights_count > 0
                 ? " and the weights of " + count_of(report.widened_weights_count, "layer")
                 : "",
             report.relative_cost);
  if (report.widened_count < report.activation_count)
    print_widened("widened", {report.widened, report.widened_count});
  print_widened("widened weights", {report.widened_weights, report.widened_weights_count});
}

}  // namespace staffa::cli
