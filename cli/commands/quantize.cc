#include "commands/quantize.h"

#include <algorithm>

#include "calibration_set.h"
#include "console.h"
#include "files/file.h"
#include "files/inputs.h"
#include "model_flags.h"
#include "model_output.h"

namespace staffa::cli {
namespace {

// SNPE's raw files are NHWC whatever the source model is, and nothing in a file shows which it holds.
void warn_of_raw_layout(const Sample& sample, Ports inputs) {
  const auto in_doubt = [&](const SampleFile& file) {
    const size_t index = file.input.value_or(0);
    return lower_case_extension(file.path) == ".raw" && index < inputs.size() && inputs[index]->rank == 4 &&
           inputs[index]->shape[1] == 3;
  };
  if (std::ranges::any_of(sample.files, in_doubt)) {
    tell(
        "note",
        ".raw files are read in the model's layout, NCHW. If they were made for SNPE, add --raw-layout nhwc");
  }
}

QuantizeOptions settings_from(const Options& options) {
  const QuantizationFlags& flags = options.quantization;
  if (flags.percentile != 0 && flags.ranges != "percentile")
    fail<UsageError>("--percentile needs --ranges percentile");
  QuantizeOptions settings{.activation_bits = flags.activations == "auto" ? 0 : std::stoi(flags.activations),
                           .threads = options.threads,
                           .target_sqnr = flags.targets.empty() ? 0 : std::atof(flags.targets.back().c_str()),
                           .ranges = static_cast<staffa_range_rule>(
                               std::ranges::find(kRangeRules, flags.ranges) - kRangeRules.begin()),
                           .percentile = flags.percentile,
                           .equalization = !flags.no_equalization,
                           .compensation = !flags.no_compensation,
                           .bias_correction = !flags.no_bias_correction};
  if (!flags.encodings.empty()) settings.encodings = read_text("encodings", flags.encodings);
  return settings;
}

Json to_json(const staffa_quantize_report& report, size_t samples) {
  const bool is_wide = report.widened_count == report.activation_count;
  Json details = {
      {"samples", samples},
      {"activation_bits", report.widened_count == 0 ? Json(8) : (is_wide ? Json(16) : Json("mixed"))},
      {"activations", report.activation_count},
      {"relative_cost", report.relative_cost},
      {"judged_samples", report.judged_samples},
      {"results", Json::array()},
      {"widened", Json::array()},
      {"warnings", std::vector<std::string>(report.warnings, report.warnings + report.warning_count)}};
  for (const auto* result : std::span(report.results, report.result_count)) {
    details["results"].push_back(
        {{"output", result->output}, {"tensor", result->tensor}, {"sqnr_db", result->sqnr}});
  }
  for (const auto* widened : std::span(report.widened, report.widened_count)) {
    details["widened"].push_back({{"tensor", widened->tensor}, {"cost", widened->cost}});
  }
  return details;
}

void print_report(const staffa_quantize_report& report, size_t samples) {
  fmt::print("8-bit weights from {}. ", count_of(samples, "sample"));
  if (report.widened_count == 0) {
    fmt::print("No activation was widened to 16 bits.\n");
  } else {
    fmt::print("Widened {} of {} to 16 bits, for about {:.2f} times the DSP's work.\n", report.widened_count,
               count_of(report.activation_count, "activation"), report.relative_cost);
  }
  if (report.widened_count > 0 && report.widened_count < report.activation_count) {
    Table widened = {{"widened", "added work"}};
    for (const auto* tensor : std::span(report.widened, report.widened_count))
      widened.push_back({tensor->tensor, fmt::format("{:.1f}%", 100 * tensor->cost)});
    fmt::print("\n");
    print_table(widened, 1);
  }
  if (report.result_count == 0) return;
  Table results = {{"output", "at tensor", "SQNR on " + count_of(report.judged_samples, "sample")}};
  for (const auto* result : std::span(report.results, report.result_count)) {
    results.push_back({result->output, result->tensor, fmt::format("{:.1f} dB", result->sqnr)});
  }
  fmt::print("\n");
  print_table(results, 2);
}

}  // namespace

void quantize(const Options& options) {
  check_destination(options);
  QuantizeOptions settings = settings_from(options);
  const Model model = open_model(options);
  const std::vector<Sample> samples =
      find_calibration_samples(options.quantization.calibration, model.inputs());
  if (options.raw_layout.empty()) warn_of_raw_layout(samples[0], model.inputs());

  SampleBinder binder(options.raw_layout == "nhwc");
  settings.bind_sample = [&](size_t index, SessionRef session) { binder.bind(samples[index], session); };
  quantize_and_save(model, samples, std::move(settings), options);
}

void quantize_and_save(const Model& model, const std::vector<Sample>& samples, QuantizeOptions settings,
                       const Options& options) {
  for (const Sample& sample : samples) {
    for (const SampleFile& file : sample.files) remember_input(file.path);
  }
  check_destination(options);
  const Progress progress("Quantising", 100);
  settings.sample_count = samples.size();
  settings.on_progress = [&](size_t done, size_t total) {
    stop_if_interrupted();
    progress.show(100 * done / total);
  };
  for (const Sample& sample : samples) settings.sample_names.push_back(sample.name);
  const Model quantized = model.quantize(settings);
  Progress::wipe();
  const staffa_quantize_report& report = *quantized.quantize_report();
  save_model(quantized, options, to_json(report, samples.size()));
  if (!options.json) print_report(report, samples.size());
  std::fflush(stdout);
  for (const char* warning : std::span(report.warnings, report.warning_count)) tell("warning", warning);
}

}  // namespace staffa::cli
