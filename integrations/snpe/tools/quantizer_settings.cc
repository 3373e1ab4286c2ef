#include "quantizer_settings.h"

#include <utility>

#include "report.h"

namespace staffa::snpe {
namespace {

void check_weight_flags(const Arguments& arguments) {
  for (const char* flag : {"weights_bitwidth", "bitwidth"}) {
    if (arguments.text(flag, "8") != "8")
      refuse_flag(flag, "weights have 8 bits; --act_bitwidth 16 widens the activations");
  }
  if (arguments.choice("bias_bitwidth", {"32", "8"}) == "8")
    warn_of_no_effect("bias_bitwidth", "biases always have 32 bits");

  constexpr const char* kFitted = "weights are always symmetric, and rounded for the least error";
  const std::string quantizer =
      arguments.choice("param_quantizer", {"symmetric", "tf", "enhanced", "adjusted"});
  if (quantizer == "adjusted")
    refuse_flag("param_quantizer", "the adjusted algorithm is not published; use enhanced or symmetric");
  if (quantizer != "symmetric") warn_of_no_effect("param_quantizer", kFitted);
  if (is_among(arguments.choice("param_quantizer_calibration",
                                {"min-max", "sqnr", "mse", "entropy", "percentile"}),
               {"entropy", "percentile"}))
    refuse_flag("param_quantizer_calibration", "weights have no such rule; use min-max, sqnr or mse");
  if (arguments.has("param_quantizer_calibration")) warn_of_no_effect("param_quantizer_calibration", kFitted);
  if (arguments.choice("param_quantizer_schema", {"symmetric", "unsignedsymmetric", "asymmetric"}) ==
      "asymmetric")
    warn_of_no_effect("param_quantizer_schema", kFitted);
}

void check_algorithms(const Arguments& arguments) {
  for (const char* flag : {"optimizations", "apply_algorithms"}) {
    for (const std::string& name : arguments.list(flag)) {
      if (is_among(name, {"adaround", "amp"})) {
        refuse_flag(flag,
                    "run AIMET itself, and give its encodings to qairt-converter --quantization_overrides");
      }
      if (!is_among(name, {"cle", "bc"}))
        fail<UsageError>("--{} takes cle and bc, not {}", flag, in_quotes(name));
    }
  }
}

// Three generations of flags choose it.
staffa_range_rule activation_ranges(const Arguments& arguments) {
  constexpr const char* kAsymmetric =
      "activations are unsigned, with a zero point that fits their range; leave the flag out";
  if (arguments.choice("act_quantizer_schema", {"asymmetric", "symmetric", "unsignedsymmetric"}) !=
      "asymmetric")
    refuse_flag("act_quantizer_schema", kAsymmetric);
  const std::string quantizer = arguments.choice("act_quantizer", {"tf", "enhanced", "symmetric"});
  if (quantizer == "symmetric") refuse_flag("act_quantizer", kAsymmetric);
  const std::string method =
      arguments.choice("act_quantizer_calibration", {"min-max", "sqnr", "mse", "percentile", "entropy"});
  if (method == "entropy")
    refuse_flag("act_quantizer_calibration", "there is no entropy rule; use sqnr, mse or percentile");

  std::vector<std::pair<const char*, staffa_range_rule>> asked;
  if (arguments.has("use_enhanced_quantizer") &&
      arguments.choice("use_enhanced_quantizer", {"activations", "weights"}) == "activations")
    asked.emplace_back("use_enhanced_quantizer", STAFFA_RANGES_LEAST_ERROR);
  if (arguments.has("act_quantizer"))
    asked.emplace_back("act_quantizer", quantizer == "tf" ? STAFFA_RANGES_TF : STAFFA_RANGES_LEAST_ERROR);
  if (arguments.has("act_quantizer_calibration")) {
    const staffa_range_rule clipping =
        method == "percentile" ? STAFFA_RANGES_PERCENTILE : STAFFA_RANGES_LEAST_ERROR;
    asked.emplace_back("act_quantizer_calibration", method == "min-max" ? STAFFA_RANGES_TF : clipping);
  }
  for (const auto& [flag, rule] : asked) {
    if (rule != asked[0].second)
      fail<UsageError>("--{} and --{} ask for different ranges; give one of them", asked[0].first, flag);
  }
  return asked.empty() ? STAFFA_RANGES_TF : asked[0].second;
}

std::vector<const char*> flags_for_float16(const Arguments& arguments) {
  std::vector<const char*> flags;
  if (arguments.choice("float_bitwidth", {"32", "16"}) == "16") flags.push_back("float_bitwidth");
  if (arguments.choice("float_bias_bitwidth", {"0", "32", "16"}) == "16")
    flags.push_back("float_bias_bitwidth");
  return flags;
}

}  // namespace

QuantizeOptions quantizer_settings(const Arguments& arguments) {
  check_weight_flags(arguments);
  check_algorithms(arguments);
  if (const auto halves = flags_for_float16(arguments); !halves.empty() && !arguments.has("input_list")) {
    refuse_flag(
        halves[0],
        "no file holds float16. Quantise for the DSP with --input_list, or run the float32 model with "
        "snpe-net-run --use_gpu --gpu_mode float16");
  }
  QuantizeOptions settings{.activation_bits = std::stoi(arguments.choice("act_bitwidth", {"8", "16"})),
                           .ranges = activation_ranges(arguments)};
  constexpr const char* kPercentile = "percentile_calibration_value";
  if (!arguments.has(kPercentile)) return settings;
  settings.percentile = positive_number(kPercentile, arguments.text(kPercentile));
  if (settings.percentile < 90 || settings.percentile > 100)
    fail<UsageError>("--{} is from 90 to 100, not {}", kPercentile, settings.percentile);
  if (settings.ranges != STAFFA_RANGES_PERCENTILE)
    warn_of_no_effect(kPercentile, "it is for --act_quantizer_calibration percentile");
  return settings;
}

void check_float_widths(const Arguments& arguments, const Model& result) {
  const std::vector<const char*> halves = flags_for_float16(arguments);
  if (halves.empty()) return;
  Session session(result, {.runtimes = "cpu", .threads = 1});
  for (const staffa_node_report* node : nodes_of(session.describe())) {
    if (node->is_conversion != 0 || node->is_fixed_point != 0) continue;
    refuse_flag(halves[0],
                fmt::format("node {} is not quantised, and what is not stays float32; leave the flag out",
                            in_quotes(node->name)));
  }
  for (const char* flag : halves) warn_of_no_effect(flag, "every layer is quantised");
}

}  // namespace staffa::snpe
