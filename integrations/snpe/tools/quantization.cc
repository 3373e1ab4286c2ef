#include "quantization.h"

#include "commands/quantize.h"
#include "container.h"
#include "files/result_folder.h"
#include "input_list.h"
#include "model_output.h"
#include "quantizer_settings.h"
#include "raw_files.h"

namespace staffa::snpe {
namespace {

Options quantization_options(const Arguments& arguments) {
  Options options{.model = arguments.required("input_dlc"),
                  .udo_libraries = arguments.list("udo_package_path")};
  choose_destination(options, arguments, "output_dlc", "_quantized.dlc");
  check_result_path(options.destination_flag, options.destination, {arguments.text("input_list")});
  check_destination(options);
  return options;
}

}  // namespace

Quantization::Quantization(const Arguments& arguments, std::string_view shape_advice)
    : arguments_(arguments),
      settings_(quantizer_settings(arguments)),
      options_(quantization_options(arguments)),
      model_(open_container(options_)) {
  require_fixed_shapes(model_, shape_advice);
}

std::optional<std::string> Quantization::overrides() const { return model_.metadata(kOverrides); }

void Quantization::keep_own_encodings() {
  check_float_widths(arguments_, model_);
  tell("note", "the model has its own encodings, which are kept");
  save_container(model_, options_);
}

void Quantization::calibrate(std::optional<std::string> encodings) {
  const std::string list = arguments_.required("input_list");
  const std::vector<Sample> lines = InputList(list).samples(model_.inputs());
  if (lines.empty()) fail("the input list {} has no samples", in_quotes(list));

  // A batch of single items takes several lines, so each starts at the line that a first reading finds.
  const bool is_native = arguments_.has("use_native_input_files");
  const Session reader(model_, {.runtimes = "reference"});
  std::optional<RawInputs> inputs(std::in_place, reader, is_native);
  std::vector<std::span<const Sample>> batches;
  std::vector<Sample> first_lines;
  for (std::span<const Sample> rest = lines; !rest.empty(); inputs->bind(rest))
    first_lines.push_back(batches.emplace_back(rest)[0]);
  QuantizeOptions settings = settings_;
  settings.encodings = std::move(encodings);
  settings.bind_sample = [&](size_t index, SessionRef session) {
    std::span<const Sample> rest = batches[index];
    inputs.emplace(session, is_native).bind(rest);
  };
  const Model quantized = quantize_with_progress(model_, first_lines, std::move(settings), options_);
  check_float_widths(arguments_, quantized);
  save_with_report(quantized, first_lines.size(), options_);
  tell_of_format(options_.destination);
}

std::vector<Flag> with_quantizer_flags(std::vector<Flag> flags) {
  using enum Flag::Effect;
  constexpr const char* kAlways = "Always done";
  flags.insert(
      flags.begin(),
      {{"input_dlc i", 1, 1, kFollowed, "A float32 model, in any format"},
       {"input_list l", 1, 1, kFollowed, "A line of raw files for each sample"},
       {"output_dlc o", 1, 1, kFollowed, "The file to write (default NAME_quantized.dlc)"},
       {"act_bitwidth", 1, 1, kFollowed, "8 (default) or 16"},
       {"weights_bitwidth", 1, 1, kFollowed, "8"},
       {"bias_bitwidth", 1, 1, kFollowed, "32"},
       {"float_bitwidth", 1, 1, kFollowed, "32. 16 is refused if a layer stays in floating point"},
       {"float_bias_bitwidth", 1, 1, kFollowed, "The same"},
       {"act_quantizer", 1, 1, kFollowed, "tf (default), or enhanced for the ranges of least error"},
       {"act_quantizer_calibration", 1, 1, kFollowed,
        "min-max (default), percentile, or sqnr or mse for the ranges of least error"},
       {"percentile_calibration_value", 1, 1, kFollowed, "From 90 to 100 (default 99.99)"},
       {"act_quantizer_schema", 1, 1, kFollowed, "asymmetric"},
       {"param_quantizer", 1, 1, kFollowed, "symmetric, tf or enhanced, which all give the same weights"},
       {"param_quantizer_calibration", 1, 1, kFollowed, "min-max, sqnr or mse, likewise"},
       {"param_quantizer_schema", 1, 1, kFollowed, "symmetric, unsignedsymmetric or asymmetric, likewise"},
       {"use_per_channel_quantization axis_quant", 0, 0, kFollowed, kAlways},
       {"use_per_row_quantization", 0, 0, kFollowed, kAlways},
       {"enable_per_row_quantized_bias", 0, 0, kFollowed, kAlways},
       {"udo_package_path", 1, 1, kFollowed, "Registration libraries of user-defined operators"},
       {"use_native_input_files use_native_dtype", 0, 0, kFollowed,
        "They hold the input's type, not float32"},
       {"use_native_output_files", 0, 0, kNone, "this tool writes no results, but snpe-net-run does"},
       {"restrict_quantization_steps", 1, 1, kRefused,
        "the kernels take the whole range, so leave the flag out"}});
  return flags;
}

}  // namespace staffa::snpe
