#include "conversion.h"

#include "container.h"
#include "files/file.h"
#include "model_flags.h"
#include "model_output.h"
#include "samples.h"

namespace staffa::snpe {
namespace {

Options conversion_options(const Arguments& arguments, const ConverterNames& names) {
  for (const char* flag : {"float_bitwidth", "float_bias_bitwidth"}) {
    // A bias's 0 leaves the choice to the other flag.
    if (flag == std::string_view("float_bias_bitwidth") && arguments.text(flag) == "0") continue;
    if (arguments.choice(flag, {"32", "16"}) == "16") {
      refuse_flag(
          flag,
          "the file holds float32, so leave the flag out. Then quantise the model for the DSP, or compute "
          "in float16 on the GPU with snpe-net-run --use_gpu --gpu_mode float16");
    }
  }
  Options options{.model = arguments.required("input_network"),
                  .udo_configs = arguments.list("udo_config_paths"),
                  .signature = arguments.text(names.signature)};
  for (const auto& values : arguments.uses(names.output)) options.outputs.push_back(values[0]);
  choose_destination(options, arguments, "output_path", ".dlc");
  check_destination(options);
  return options;
}

Model open_source(const Arguments& arguments, Options options) {
  Model model = open_model(options);
  if (model.metadata(kKeptLayouts) || model.metadata("dlc.format"))
    fail("{} is already converted", in_quotes(options.model));
  if (!arguments.has("remove_unused_inputs") || !options.outputs.empty()) return model;
  // A model whose outputs are named keeps only the inputs that those need.
  for (const staffa_port* output : model.outputs()) options.outputs.emplace_back(output->name);
  return open_model(options);
}

void check_input_contents(const Model& model, const Arguments& arguments, const ConverterNames& names) {
  for (const auto& values : arguments.uses(names.element_type)) {
    const staffa_port& input = *model.inputs()[index_of_input(model.inputs(), values[0])];
    if (values[1] == staffa_type_name(input.type)) continue;
    refuse_flag(names.element_type, fmt::format("input {} is {}, and keeps that type; leave the flag out",
                                                in_quotes(input.name), staffa_type_name(input.type)));
  }
  for (const auto& values : arguments.uses(names.colours)) {
    index_of_input(model.inputs(), values[0]);
    // SNPE converts an input's colours to the second encoding, or else to bgr.
    const bool is_unconverted =
        values.size() > 2
            ? values[1] == values[2] && is_among(values[1], {"bgr", "rgb", "other", "time_series"})
            : is_among(values[1], {"bgr", "other", "time_series"});
    if (is_unconverted) continue;
    refuse_flag(names.colours,
                "the tools convert no colours, so give raw files in the model's own. Staffa's API converts "
                "them, in staffa_session_set_frame");
  }
}

void fix_shapes(Model& model, const Arguments& arguments, const ConverterNames& names) {
  std::map<std::string, int64_t> symbols;
  for (const auto& pair : arguments.uses(names.symbol)) symbols[pair[0]] = sizes_in(names.symbol, pair[1])[0];
  std::map<std::string, std::vector<int64_t>> shapes;
  for (const staffa_port* input : model.inputs()) {
    if (input->rank <= 0) continue;
    std::vector<int64_t>& shape = shapes[input->name] = {input->shape, input->shape + input->rank};
    for (int axis = 0; axis < input->rank; ++axis) {
      if (symbols.contains(input->dimension_names[axis]))
        shape[axis] = symbols.at(input->dimension_names[axis]);
    }
    if (arguments.has(names.batch)) shape[0] = sizes_in(names.batch, arguments.text(names.batch))[0];
  }
  for (const auto& pair : arguments.uses(names.shape)) shapes[pair[0]] = sizes_in(names.shape, pair[1]);
  model.set_input_shapes(shapes);
  require_fixed_shapes(model, fmt::format("--{} NAME SIZES", names.shape));
}

}  // namespace

Conversion::Conversion(const Arguments& arguments, const ConverterNames& names)
    : arguments_(arguments),
      names_(names),
      options_(conversion_options(arguments, names)),
      model_(open_source(arguments, options_)) {
  check_input_contents(model_, arguments, names);
  fix_shapes(model_, arguments, names);
}

void Conversion::store_overrides() {
  if (!arguments_.has("quantization_overrides")) return;
  if (model_.info().is_quantized != 0)
    warn_of_no_effect("quantization_overrides", "a quantised model keeps its own encodings");
  model_.set_metadata(kOverrides, read_text("encodings", arguments_.text("quantization_overrides")));
}

void Conversion::finish() {
  if (arguments_.has(names_.version))
    model_.set_metadata("dlc.model-version", arguments_.text(names_.version));
  if (arguments_.has("copyright_file")) {
    model_.set_metadata("dlc.model-copyright",
                        read_text("copyright file", arguments_.text("copyright_file")));
  }
  if (arguments_.has("dry_run")) return fmt::print("{} can be converted\n", printable(options_.model));
  save_container(model_, options_);
}

std::vector<std::string> port_names(const Model& model) {
  std::vector<std::string> names;
  for (const Ports ports : {model.inputs(), model.outputs()}) {
    for (const staffa_port* port : ports) names.emplace_back(port->name);
  }
  return names;
}

std::vector<Flag> with_converter_flags(std::vector<Flag> flags) {
  using enum Flag::Effect;
  constexpr const char* kRecurrent = "a recurrent layer stays one node, which computes the same function";
  constexpr const char* kQnnPackage =
      "QNN's op packages are not loaded; docs/udo.md says how to supply an operator";
  flags.insert(flags.begin(), {{"input_network i", 1, 1, kFollowed, "The ONNX or TFLite file"},
                               {"output_path o", 1, 1, kFollowed,
                                "The file to write (default: the input's name with .dlc)"}});
  flags.insert(flags.end(),
               {{"float_bitwidth float_bw", 1, 1, kFollowed, "32. 16 is refused"},
                {"float_bias_bitwidth float_bias_bw", 1, 1, kFollowed, "The same"},
                {"preserve_onnx_output_order", 0, 0, kFollowed, "Always done"},
                {"remove_unused_inputs", 0, 0, kFollowed, "Drops the inputs that no output needs"},
                {"udo_config_paths udo", 1, Flag::kMany, kFollowed, "Configs of user-defined operators"},
                {"copyright_file", 1, 1, kFollowed, "Kept as metadata"},
                {"dry_run", 0, 1, kFollowed, "Converts, and writes nothing"},
                {"expand_lstm_op_structure", 0, 0, kNone, kRecurrent},
                {"expand_gru_op_structure", 0, 0, kNone, kRecurrent},
                {"unroll_lstm_time_steps", 0, 0, kNone, kRecurrent},
                {"unroll_gru_time_steps", 0, 0, kNone, kRecurrent},
                {"multi_time_steps_lstm", 0, 0, kNone, kRecurrent},
                {"multi_time_steps_gru", 0, 0, kNone, kRecurrent},
                {"keep_quant_nodes", 0, 0, kNone, "a model's own quantisation is always followed"},
                {"keep_disconnected_nodes", 0, 0, kNone, "only what the outputs need is kept"},
                {"disable_batchnorm_folding", 0, 0, kNone, "folding keeps the results"},
                {"enable_framework_trace", 0, 0, kNone, "layers keep the source model's names"},
                {"debug", 0, 1, kNone, kNoLogs},
                {"op_package_config opc", 1, Flag::kMany, kRefused, kQnnPackage},
                {"op_package_lib opl", 1, 1, kRefused, kQnnPackage},
                {"converter_op_package_lib cpl", 1, 1, kRefused, kQnnPackage}});
  return flags;
}

}  // namespace staffa::snpe
