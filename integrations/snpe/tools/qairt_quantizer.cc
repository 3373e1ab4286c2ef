#include "quantization.h"
#include "tools.h"

namespace staffa::snpe {
namespace {

// Only the quantiser can tell whether any tensor lacks an encoding.
void fill_gaps(Quantization& quantization) {
  try {
    quantization.calibrate(std::nullopt);
  } catch (const Exception& error) {
    if (!std::string_view(error.what()).starts_with("the model is already quantised throughout")) throw;
    quantization.keep_own_encodings();
  }
}

void quantize_as_qairt(const Arguments& arguments) {
  const bool falls_back = arguments.has("enable_float_fallback");
  const bool ignores_encodings = arguments.has("ignore_quantization_overrides");
  if (falls_back && arguments.has("input_list"))
    fail<UsageError>("give --enable_float_fallback or --input_list, not both");
  Quantization quantization(arguments, "qairt-converter --source_model_input_shape NAME SIZES");
  if (!quantization.is_quantized()) {
    if (falls_back) {
      refuse_flag("enable_float_fallback",
                  "tensors without an encoding are calibrated; give --input_list in its place");
    }
    return quantization.calibrate(ignores_encodings ? std::nullopt : quantization.overrides());
  }
  if (ignores_encodings) {
    refuse_flag("ignore_quantization_overrides",
                "a model keeps its own encodings; start from the float32 one");
  }
  if (!arguments.has("input_list")) return quantization.keep_own_encodings();
  fill_gaps(quantization);
}

}  // namespace

Tool qairt_quantizer() {
  using enum Flag::Effect;
  constexpr const char* kNoAimet =
      "run AIMET itself, and give its encodings to qairt-converter --quantization_overrides";
  return {with_quantizer_flags({
              {"apply_algorithms algorithms", 1, Flag::kMany, kFollowed, "cle, which is always done"},
              {"ignore_quantization_overrides ignore_encodings", 0, 0, kFollowed,
               "Leaves out the encodings that were given at conversion"},
              {"enable_float_fallback f float_fallback", 0, 0, kFollowed,
               "Keeps a quantised model as it is. For a float32 one it is refused"},
              {"preserve_io_datatype", 0, Flag::kMany, kFollowed, "Always done"},
              {"adjust_bias_encoding", 0, 0, kFollowed, "Always done"},
              {"target_backend", 1, 1, kNone, "one file serves every runtime"},
              {"target_soc_model", 1, 1, kNone, kNoCache},
              {"dump_encoding_json", 0, 0, kNone,
               "no such file is written; qairt-dlc-info shows the encodings of the inputs and outputs"},
              {"export_stripped_dlc", 0, 0, kNone, "the file holds no float32 copy of the weights"},
              {"debug", 0, 1, kNone, kNoLogs},
              {"keep_weights_quantized", 0, 0, kRefused,
               "a layer in floating point computes with float32 weights; leave the flag out"},
              {"use_aimet_quantizer", 0, 0, kRefused, kNoAimet},
              {"config c", 1, 1, kRefused, "YAML configs are not used; give each setting as a flag"},
              {"op_package_lib opl", 1, 1, kRefused,
               "QNN's op packages are not loaded; see docs/udo.md and --udo_package_path"},
          }),
          quantize_as_qairt};
}

}  // namespace staffa::snpe
