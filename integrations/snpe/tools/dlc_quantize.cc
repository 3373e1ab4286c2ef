#include "commands/quantize.h"
#include "container.h"
#include "input_list.h"
#include "model_output.h"
#include "raw_files.h"
#include "tools.h"

namespace staffa::snpe {
namespace {

QuantizeOptions quantizer_settings(const Arguments& arguments, const Model& model) {
  for (const char* flag : {"weights_bitwidth", "bitwidth"}) {
    if (arguments.text(flag, "8") != "8")
      refuse_flag(flag, "weights have 8 bits; --act_bitwidth 16 widens the activations");
  }
  if (arguments.choice("bias_bitwidth", {"32", "8"}) == "8")
    warn_of_no_effect("bias_bitwidth", "biases always have 32 bits");
  for (const std::string& name : arguments.list("optimizations")) {
    if (name != "cle" && name != "bc")
      fail<UsageError>("--optimizations takes cle and bc, not {}", in_quotes(name));
  }
  const bool searches =
      arguments.has("use_enhanced_quantizer") &&
      arguments.choice("use_enhanced_quantizer", {"activations", "weights"}) == "activations";
  QuantizeOptions settings{.activation_bits = std::stoi(arguments.choice("act_bitwidth", {"8", "16"})),
                           .ranges = searches ? STAFFA_RANGES_LEAST_ERROR : STAFFA_RANGES_TF};
  if (arguments.has("override_params")) {
    settings.encodings = model.metadata(kOverrides);
    if (!settings.encodings)
      warn_of_no_effect("override_params", "the model was converted without --quantization_overrides");
  }
  return settings;
}

void quantize_container(const Arguments& arguments) {
  Options options{.model = arguments.required("input_dlc"),
                  .udo_libraries = arguments.list("udo_package_path")};
  options.destination = arguments.text(
      "output_dlc", std::filesystem::path(options.model).replace_extension().string() + "_quantized.dlc");
  const InputList list(arguments.required("input_list"));
  check_destination(options);
  const Model model = open_container(options);
  require_fixed_shapes(model, "snpe-onnx-to-dlc --input_dim NAME SIZES");
  QuantizeOptions settings = quantizer_settings(arguments, model);
  if (model.info().is_quantized != 0 && arguments.has("override_params")) {
    tell("note", "the model has its own encodings, which are kept");
    save_model(model, options, Json::object());
    return tell_of_format(options.destination);
  }
  const std::vector<Sample> lines = list.samples(model.inputs());
  if (lines.empty()) fail("the input list {} has no samples", in_quotes(arguments.text("input_list")));

  // A batch of single items takes several lines, so each starts at the line that a first reading finds.
  const bool is_native = arguments.has("use_native_input_files");
  const Session reader(model, {.runtimes = "reference"});
  std::optional<RawInputs> inputs(std::in_place, reader, is_native);
  std::vector<std::span<const Sample>> batches;
  std::vector<Sample> first_lines;
  for (std::span<const Sample> rest = lines; !rest.empty(); inputs->bind(rest))
    first_lines.push_back(batches.emplace_back(rest)[0]);
  settings.bind_sample = [&](size_t index, SessionRef session) {
    std::span<const Sample> rest = batches[index];
    inputs.emplace(session, is_native).bind(rest);
  };
  quantize_and_save(model, first_lines, std::move(settings), options);
  tell_of_format(options.destination);
}

}  // namespace

Tool dlc_quantize() {
  using enum Flag::Effect;
  constexpr const char* kAlways = "Always done";
  constexpr const char* kNoCache = "one file serves every chip, with no cache";
  constexpr const char* kNoLogs = "there are no logs beyond the notes and errors";
  return {{
              {"input_dlc", 1, 1, kFollowed, "A float32 model, in any format"},
              {"input_list", 1, 1, kFollowed, "A line of raw files for each sample"},
              {"output_dlc", 1, 1, kFollowed, "The file to write (default NAME_quantized.dlc)"},
              {"act_bitwidth", 1, 1, kFollowed, "8 (default) or 16"},
              {"weights_bitwidth", 1, 1, kFollowed, "8"},
              {"bias_bitwidth", 1, 1, kFollowed, "32"},
              {"bitwidth", 1, 1, kFollowed, "8"},
              {"use_enhanced_quantizer", 0, 1, kFollowed,
               "Activations get the ranges of least error, not their minimum and maximum"},
              {"override_params", 0, 0, kFollowed, "Applies the encodings that were given at conversion"},
              {"udo_package_path", 1, 1, kFollowed, "Registration libraries of user-defined operators"},
              {"use_native_input_files", 0, 0, kFollowed, "They hold the input's type, not float32"},
              {"optimizations algorithms", 1, Flag::kMany, kFollowed, "cle and bc, which are always done"},
              {"use_symmetric_quantize_weights", 0, 0, kFollowed, kAlways},
              {"use_per_channel_quantization", 0, 0, kFollowed, kAlways},
              {"use_per_row_quantization", 0, 0, kFollowed, kAlways},
              {"enable_htp", 0, 0, kNone, kNoCache},
              {"htp_socs", 1, 1, kNone, kNoCache},
              {"overwrite_cache_records", 0, 0, kNone, kNoCache},
              {"enable_hta", 0, 0, kNone, kNoCache},
              {"hta_partitions", 1, 1, kNone, kNoCache},
              {"use_encoding_optimizations", 0, 0, kNone, "SNPE 2.x ignores it too"},
              {"use_float_io", 0, 0, kNone, "the caller chooses the buffer type"},
              {"verbose", 0, 0, kNone, kNoLogs},
              {"quiet silent", 0, 0, kNone, kNoLogs},
              {"debug debug1 debug2 debug3", 0, 1, kNone, kNoLogs},
              {"log-file log-dir log-mask", 1, 1, kNone, kNoLogs},
              {"no_weight_quantization", 0, 0, kRefused, "run the float32 model for float32 weights"},
              {"use_adjusted_weights_quantizer", 0, 0, kRefused, "its algorithm is not published"},
          },
          quantize_container};
}

}  // namespace staffa::snpe
