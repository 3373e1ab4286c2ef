#include "commands/quantize.h"

#include <algorithm>

#include "calibration_set.h"
#include "console.h"
#include "files/file.h"
#include "files/inputs.h"
#include "flag_numbers.h"
#include "model_flags.h"
#include "model_output.h"
#include "quantize_report.h"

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

// A name may hold '=' itself, so the last one parts it from the setting.
std::pair<std::optional<std::string>, std::string> split_setting(const std::string& text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos) return {std::nullopt, text};
  return {text.substr(0, equals), text.substr(equals + 1)};
}

void add_target(const std::string& text, QuantizeOptions& settings) {
  const auto [output, figure] = split_setting(text);
  const double sqnr = number_in<double>(figure).value_or(0);
  if (!(sqnr > 0 && sqnr <= 200))
    fail<UsageError>("--target-sqnr takes DB or OUTPUT=DB, above 0 and up to 200, not {}", in_quotes(text));
  if (output) {
    settings.targets.emplace_back(*output, sqnr);
  } else {
    settings.target_sqnr = sqnr;
  }
}

void add_precision(const std::string& text, QuantizeOptions& settings) {
  const auto [tensor, bits] = split_setting(text);
  if (!tensor || (bits != "8" && bits != "16" && bits != "float"))
    fail<UsageError>("--precision takes TENSOR=8, TENSOR=16 or TENSOR=float, not {}", in_quotes(text));
  settings.precisions.emplace_back(*tensor, bits == "float" ? 32 : std::stoi(bits));
}

QuantizeOptions settings_from(const Options& options) {
  const QuantizationFlags& flags = options.quantization;
  if (flags.percentile != 0 && flags.ranges != "percentile")
    fail<UsageError>("--percentile needs --ranges percentile");
  QuantizeOptions settings{.activation_bits = flags.activations == "auto" ? 0 : std::stoi(flags.activations),
                           .threads = options.threads,
                           .ranges = static_cast<staffa_range_rule>(
                               std::ranges::find(kRangeRules, flags.ranges) - kRangeRules.begin()),
                           .percentile = flags.percentile,
                           .equalization = !flags.no_equalization,
                           .compensation = !flags.no_compensation,
                           .bias_correction = !flags.no_bias_correction};
  if (!flags.encodings.empty()) settings.encodings = read_text("encodings", flags.encodings);
  for (const std::string& text : flags.targets) add_target(text, settings);
  for (const std::string& text : flags.precisions) add_precision(text, settings);
  return settings;
}

}  // namespace

void quantize(const Options& options) {
  check_destination(options);
  QuantizeOptions settings = settings_from(options);
  const Model model = open_model(options);
  const std::vector<Sample> samples = find_calibration_samples(options.quantization.calibration, model);
  if (options.raw_layout.empty()) warn_of_raw_layout(samples[0], model.inputs());

  SampleBinder binder(options.raw_layout == "nhwc");
  settings.bind_sample = [&](size_t index, SessionRef session) { binder.bind(samples[index], session); };
  save_with_report(quantize_with_progress(model, samples, std::move(settings), options), samples.size(),
                   options);
}

Model quantize_with_progress(const Model& model, const std::vector<Sample>& samples, QuantizeOptions settings,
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
  return model.quantize(settings);
}

void save_with_report(const Model& quantized, size_t sample_count, const Options& options) {
  const staffa_quantize_report& report = *quantized.quantize_report();
  save_model(quantized, options, to_json(report, sample_count), report.verdict);
  if (!options.json) print_report(report, sample_count);
  std::fflush(stdout);
  for (const char* warning : std::span(report.warnings, report.warning_count)) tell("warning", warning);
}

}  // namespace staffa::cli
