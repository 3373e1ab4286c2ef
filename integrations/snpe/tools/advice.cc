#include "advice.h"

namespace staffa::snpe {

// tests/test_snpe_advice.py fails if a message names a flag and has no entry here, or if an entry is stale.
std::vector<Rewording> advice_for(std::string_view tool, const std::vector<Flag>& flags) {
  const auto flag_of = [&](const std::string& owner, const std::string& name) {
    return has_flag(flags, name) ? "--" + name : owner + " --" + name;
  };
  const bool is_qairt = tool.starts_with("qairt");
  const std::string quantizer = is_qairt ? "qairt-quantizer" : "snpe-dlc-quantize";
  const std::string outputs =
      is_qairt ? flag_of("qairt-converter", "out_tensor_name") : flag_of("snpe-onnx-to-dlc", "out_node");
  std::string shape = is_qairt ? flag_of("qairt-converter", "source_model_input_shape")
                               : flag_of("snpe-onnx-to-dlc", "input_dim");
  shape = has_flag(flags, "input_dimensions") ? "--input_name NAME --input_dimensions SIZES"
                                              : shape + " NAME SIZES";
  const std::string fallback = flag_of("snpe-net-run", "enable_cpu_fallback");
  const std::string on_cpu = flag_of("snpe-net-run", "use_cpu");
  // A converter loads no library, so there the shape must come from the model.
  const bool loads_packages = has_flag(flags, "udo_package_path");
  const std::string package =
      loads_packages ? "--udo_package_path" : "`staffa convert --udo`, as this tool loads none";
  const std::string operators = loads_packages ? package : flag_of("snpe-onnx-to-dlc", "udo_config_paths");
  return {
      {"staffa quantize MODEL --calibration FOLDER_OF_SAMPLES -o quantized.stf",
       quantizer + " --input_dlc MODEL --input_list LIST_OF_RAW_FILES"},
      {"quantise the model first, with `staffa quantize`", "quantise the model first, with " + quantizer},
      {"by listing cpu too, as in --runtime dsp,cpu or --runtime gpu,cpu",
       "to the CPU with " + fallback +
           (has_flag(flags, "runtime_order") ? ", or by listing cpu in --runtime_order" : "")},
      {"a fallback for them (--runtime dsp,cpu):", "a fallback for them (" + fallback + "):"},
      {"use a smaller input, or --runtime cpu", "use a smaller input, or " + on_cpu},
      {"run the model in float32 (--runtime cpu-fp32)",
       "run the model in float32 (" + on_cpu + ", without --enable_cpu_fxp)"},

      {"with that tensor among --outputs", "and name that tensor with " + outputs},
      {"its last tensors with --outputs. To supply an operator yourself, see docs/udo.md and --udo",
       "its last tensors with " + (has_flag(flags, "set_output_tensors") ? "--set_output_tensors" : outputs) +
           ". To supply an operator yourself, see docs/udo.md and " + operators},
      {" with --udo", " with " + package},

      {"fix its shape (--input-shape NAME=1,3,224,224)", "fix its shape (" + shape + ")"},
      {"change it with --input-shape", "change it with " + shape},
      {"fix its shape (--input-shape NAME=1,6,1500,64)", "fix its shape with `staffa convert --input-shape`"},
      {"its shape with --input-shape, with -1 for the one axis that grows, if any",
       "its shape with `staffa convert --input-shape`, with -1 for the one axis that grows, if any"},
      {"choose a larger --capacity", "give it more rows with `staffa convert --capacity`"},
      {"state with --state OUTPUT=INPUT", "state, which needs `staffa quantize --state OUTPUT=INPUT`"},

      {"--activations auto widens what needs it. `staffa compare` shows the layers",
       "For more precision, use --act_bitwidth 16, or the `staffa quantize` command, which widens the "
       "weights and activations that need it"},
      {"more, which --json lists", "more"},
  };
}

}  // namespace staffa::snpe
