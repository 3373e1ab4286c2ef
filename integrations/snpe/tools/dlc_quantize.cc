#include "container.h"
#include "quantization.h"
#include "tools.h"

namespace staffa::snpe {
namespace {

void quantize_container(const Arguments& arguments) {
  Quantization quantization(arguments, "snpe-onnx-to-dlc --input_dim NAME SIZES");
  if (!arguments.has("override_params")) return quantization.calibrate(std::nullopt);
  if (quantization.is_quantized()) return quantization.keep_own_encodings();
  if (!quantization.overrides()) {
    warn_of_no_effect("override_params",
                      "the model was converted without snpe-onnx-to-dlc --quantization_overrides");
  }
  quantization.calibrate(quantization.overrides());
}

}  // namespace

Tool dlc_quantize() {
  using enum Flag::Effect;
  return {
      with_logging_flags(with_quantizer_flags({
          {"bitwidth", 1, 1, kFollowed, "8"},
          {"use_enhanced_quantizer", 0, 1, kFollowed, "As --act_quantizer enhanced"},
          {"override_params", 0, 0, kFollowed, "Applies the encodings that were given at conversion"},
          {"optimizations algorithms", 1, Flag::kMany, kFollowed, "cle and bc, which are always done"},
          {"use_symmetric_quantize_weights", 0, 0, kFollowed, "Always done"},
          {"enable_htp", 0, 0, kNone, kNoCache},
          {"htp_socs", 1, 1, kNone, kNoCache},
          {"overwrite_cache_records", 0, 0, kNone, kNoCache},
          {"enable_hta", 0, 0, kNone, kNoCache},
          {"hta_partitions", 1, 1, kNone, kNoCache},
          {"use_encoding_optimizations", 0, 0, kNone, "SNPE 2.x ignores it too"},
          {"use_float_io", 0, 0, kNone, "the caller chooses the buffer type"},
          {"float_fallback", 0, 0, kRefused,
           "tensors without an encoding are calibrated; give --input_list in its place"},
          {"no_weight_quantization", 0, 0, kRefused, "run the float32 model for float32 weights"},
          {"use_adjusted_weights_quantizer", 0, 0, kRefused,
           "its algorithm is not published. Leave it out: weights are always rounded for the least error"},
      })),
      quantize_container};
}

}  // namespace staffa::snpe
