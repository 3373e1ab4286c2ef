#include <algorithm>
#include <map>

#include "container.h"
#include "conversion.h"
#include "report.h"
#include "tools.h"

namespace staffa::snpe {
namespace {

// The layout that each use of `flag` gives one of `ports`.
std::map<const staffa_port*, std::string> stated_layouts(const Arguments& arguments, const std::string& flag,
                                                         Ports ports) {
  std::map<const staffa_port*, std::string> layouts;
  for (const auto& pair : arguments.uses(flag)) {
    const auto port = std::ranges::find(ports, pair[0], &staffa_port::name);
    if (port == ports.end()) {
      std::vector<std::string> names;
      for (const staffa_port* other : ports) names.push_back(in_quotes(other->name));
      fail<UsageError>("--{} names {}, which is none of {}", flag, in_quotes(pair[0]),
                       fmt::join(names, ", "));
    }
    const std::string& layout = layouts[*port] = pair[1];
    if (layout == "NONTRIVIAL") continue;
    if (!is_among(layout, {"NCDHW", "NDHWC", "NCHW", "NHWC", "HWIO", "OIHW", "NFC", "NCF", "NTF", "TNF", "NF",
                           "NC", "F"}))
      fail<UsageError>("--{} takes a layout such as NCHW or NHWC, not {}", flag, in_quotes(layout));
    if ((*port)->rank >= 0 && (*port)->rank != std::ssize(layout)) {
      fail<UsageError>("--{}: {} has the shape {}, which is not {}", flag, in_quotes(pair[0]),
                       shape_text(**port), layout);
    }
  }
  return layouts;
}

// Empty where the framework has no usual one.
std::string usual_layout(const Model& model, const staffa_port& port) {
  const bool is_last = is_from_tflite(model);
  if (port.rank == 4) return is_last ? "NHWC" : "NCHW";
  if (port.rank == 5) return is_last ? "NDHWC" : "NCDHW";
  return "";
}

// Those of `ports` whose channels the flags move to the end. `side` is "input" or "output".
std::vector<std::string> ports_to_turn(const Model& model, const Arguments& arguments,
                                       const std::string& side, Ports ports) {
  const std::string source_flag = "source_model_" + side + "_layout";
  const std::string desired_flag = "desired_" + side + "_layout";
  const auto sources = stated_layouts(arguments, source_flag, ports);
  std::vector<std::string> names;
  for (const auto& [port, desired] : stated_layouts(arguments, desired_flag, ports)) {
    const std::string source = sources.contains(port) ? sources.at(port) : usual_layout(model, *port);
    if (desired == source || desired == "NONTRIVIAL" || desired.size() <= 2) continue;
    if (!(source == "NCHW" && desired == "NHWC") && !(source == "NCDHW" && desired == "NDHWC")) {
      refuse_flag(desired_flag,
                  fmt::format("{} cannot become {}, as only NCHW to NHWC and NCDHW to NDHWC are done. If the "
                              "model has it so already, say that with --{}",
                              in_quotes(port->name), desired, source_flag));
    }
    if (!sources.contains(port) && has_channels_last(*port)) {
      fail<UsageError>("{} has the shape {}, so it may be {} already; state its layout with --{}",
                       in_quotes(port->name), shape_text(*port), desired, source_flag);
    }
    names.emplace_back(port->name);
  }
  return names;
}

// The source model's layouts stay, unless others are asked for.
void apply_desired_layouts(Model& model, const Arguments& arguments) {
  std::vector<std::string> turned = ports_to_turn(model, arguments, "input", model.inputs());
  const std::vector<std::string> outputs = ports_to_turn(model, arguments, "output", model.outputs());
  turned.insert(turned.end(), outputs.begin(), outputs.end());
  const std::vector<std::string> all = port_names(model);
  std::vector<std::string> kept = all;
  std::erase_if(kept, [&](const std::string& name) { return std::ranges::count(turned, name) > 0; });

  // The library passes over an output that it cannot trace to an image. Each port that it turns adds a node,
  // whereas a shape may look the same in both layouts.
  const size_t nodes_before = model.info().node_count;
  model.put_channels_last(kept);
  if (model.info().node_count != nodes_before + turned.size()) {
    refuse_flag("desired_output_layout",
                "an output is reordered only if it comes from a convolution, a pooling or a reordered input, "
                "with no reshape or transpose since. Leave the flag out, or add a Transpose to the model");
  }
  model.set_metadata(kKeptLayouts, fmt::format("{}", fmt::join(all, "\n")));
}

void settle_encodings(Conversion& conversion, const Arguments& arguments) {
  const bool is_quantized = conversion.model().info().is_quantized != 0;
  if (arguments.choice("export_format", {"DLC_DEFAULT", "DLC_STRIP_QUANT"}) == "DLC_STRIP_QUANT") {
    if (is_quantized)
      refuse_flag("export_format", "a model keeps its own encodings; convert the float32 one");
    return;
  }
  if (!arguments.has("quantization_overrides")) return;
  if (is_quantized)
    refuse_flag("quantization_overrides", "a model keeps its own encodings; convert the float32 one");
  conversion.store_overrides();
  tell("warning",
       "--quantization_overrides takes effect in qairt-quantizer. Until then the model runs in float32");
}

void convert_as_qairt(const Arguments& arguments) {
  Conversion conversion(arguments, {.shape = "source_model_input_shape",
                                    .batch = "onnx_override_batch",
                                    .symbol = "onnx_define_symbol",
                                    .output = "out_tensor_name",
                                    .element_type = "source_model_input_datatype",
                                    .colours = "desired_input_color_encoding",
                                    .signature = "tflite_signature_name",
                                    .version = "set_model_version"});
  apply_desired_layouts(conversion.model(), arguments);
  settle_encodings(conversion, arguments);
  conversion.finish();
}

}  // namespace

Tool qairt_converter() {
  using enum Flag::Effect;
  constexpr const char* kNoConfig =
      "YAML configs are not used; give --source_model_input_shape, --desired_input_layout and the like";
  constexpr const char* kLoading = "how weights are loaded does not change them";
  return {with_converter_flags({
              {"source_model_input_shape s desired_input_shape d", 2, 2, kFollowed, "NAME SIZES"},
              {"onnx_override_batch onnx_batch", 1, 1, kFollowed, "The first size of every input"},
              {"onnx_define_symbol", 2, 2, kFollowed, "SYMBOL SIZE"},
              {"out_tensor_name out_tensor_node", 1, 1, kFollowed,
               "A tensor to give in place of the model's outputs"},
              {"source_model_input_layout", 2, 2, kFollowed,
               "NAME LAYOUT, which stays unless the next flag is given"},
              {"desired_input_layout", 2, 2, kFollowed, "NAME LAYOUT. NCHW can become NHWC, and NCDHW NDHWC"},
              {"source_model_output_layout", 2, 2, kFollowed, "This and the next are the same for an output"},
              {"desired_output_layout", 2},
              {"source_model_input_datatype", 2, 2, kFollowed, "NAME TYPE, which must be the model's"},
              {"preserve_io_datatype", 0, Flag::kMany, kFollowed, "Always done"},
              {"desired_input_color_encoding input_color_encoding e", 2, 3, kFollowed,
               "NAME ENCODING, if that needs no conversion"},
              {"quantization_overrides q", 1, 1, kFollowed, "AIMET's encodings, kept for qairt-quantizer"},
              {"export_format", 1, 1, kFollowed, "DLC_DEFAULT, or DLC_STRIP_QUANT, which leaves those out"},
              {"tflite_signature_name", 1, 1, kFollowed, "The signature of a TFLite file to convert"},
              {"set_model_version model_version", 1, 1, kFollowed, "Kept as metadata"},
              {"onnx_skip_simplification oss onnx_no_simplification", 0, 0, kNone,
               "simplifying keeps the results"},
              {"onnx_validate_models", 0, 0, kNone, "the `staffa compare` command compares two models"},
              {"onnx_summary", 0, 0, kNone, "qairt-dlc-info lists a model's layers"},
              {"onnx_defer_loading", 0, 0, kNone, kLoading},
              {"onnx_disable_defer_loading", 0, 0, kNone, kLoading},
              {"target_backend", 1, 1, kNone, "one file serves every runtime"},
              {"target_soc_model", 1, 1, kNone, kNoCache},
              {"config io_config", 1, 1, kRefused, kNoConfig},
              {"dump_config_template dump_io_config_template", 1, 1, kRefused, kNoConfig},
              {"onnx_perform_sequence_construct_optimizer", 0, 0, kRefused,
               "name the sequence's tensors with --out_tensor_name"},
              {"lora_weight_list", 1, 1, kRefused,
               "weights cannot be updated; merge the adapter into the model first"},
              {"gguf_config", 1, 1, kRefused, "GGUF files run through Staffa's backend for llama.cpp"},
          }),
          convert_as_qairt};
}

}  // namespace staffa::snpe
