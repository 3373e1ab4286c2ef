#include <algorithm>

#include "container.h"
#include "files/file.h"
#include "files/result_folder.h"
#include "model_flags.h"
#include "model_output.h"
#include "samples.h"
#include "tools.h"

namespace staffa::snpe {
namespace {

void fix_shapes(Model& model, const Arguments& arguments) {
  std::map<std::string, int64_t> symbols;
  for (const auto& pair : arguments.uses("define_symbol"))
    symbols[pair[0]] = sizes_in("define_symbol", pair[1])[0];
  std::map<std::string, std::vector<int64_t>> shapes;
  for (const staffa_port* input : model.inputs()) {
    if (input->rank <= 0) continue;
    std::vector<int64_t>& shape = shapes[input->name] = {input->shape, input->shape + input->rank};
    for (int axis = 0; axis < input->rank; ++axis) {
      if (symbols.contains(input->dimension_names[axis]))
        shape[axis] = symbols.at(input->dimension_names[axis]);
    }
    if (arguments.has("batch")) shape[0] = sizes_in("batch", arguments.text("batch"))[0];
  }
  for (const auto& pair : arguments.uses("input_dim")) shapes[pair[0]] = sizes_in("input_dim", pair[1]);
  model.set_input_shapes(shapes);
  require_fixed_shapes(model, "--input_dim NAME SIZES");
}

bool is_among(const std::string& word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

void check_input_flags(const Model& model, const Arguments& arguments) {
  for (const auto& [flag, values] : arguments.all()) {
    if (!is_among(flag, {"input_type", "input_dtype", "input_encoding", "input_layout"})) continue;
    const staffa_port& input = *model.inputs()[index_of_input(model.inputs(), values[0])];
    const std::string& value = values[1];
    if (flag == "input_type" && !is_among(value, {"default", "opaque", "image"}))
      fail<UsageError>("--input_type is default, image or opaque, not {}", in_quotes(value));
    if (flag == "input_type" && value == "image")
      warn_of_no_effect(flag, "an image's range comes from calibration too");
    if (flag == "input_dtype" && value != staffa_type_name(input.type))
      refuse_flag(flag, fmt::format("input {} is {}", in_quotes(input.name), staffa_type_name(input.type)));
    // SNPE converts an input's colours to the second encoding, or else to bgr.
    const bool is_unconverted =
        values.size() > 2 ? value == values[2] && is_among(value, {"bgr", "rgb", "other", "time_series"})
                          : is_among(value, {"bgr", "other", "time_series"});
    if (flag == "input_encoding" && !is_unconverted)
      refuse_flag(flag, "colours are converted only in frames, by staffa_session_set_frame");
    if (flag == "input_layout" &&
        !is_among(value, {"NCHW", "NCDHW", "NHWC", "NDHWC", "NFC", "NTF", "NF", "NC", "F", "NONTRIVIAL"}))
      refuse_flag(flag, "only inputs of rank 4 and 5 are reordered; NONTRIVIAL keeps the model's order");
  }
}

// --preserve_io takes nothing, or the words layout and datatype, each with the names that it is for.
std::vector<std::string> preserved_layouts(const Model& model, const std::vector<std::string>& words) {
  const auto start = std::ranges::find(words, "layout");
  if (!words.empty() && start == words.end()) return {};
  std::vector<std::string> names(words.empty() ? start : start + 1,
                                 std::find(start, words.end(), "datatype"));
  if (!names.empty()) return names;
  for (const Ports ports : {model.inputs(), model.outputs()}) {
    for (const staffa_port* port : ports) names.emplace_back(port->name);
  }
  return names;
}

void convert_network(const Arguments& arguments) {
  Options options{.model = arguments.required("input_network"),
                  .udo_configs = arguments.list("udo_config_paths")};
  options.destination =
      arguments.text("output_path", std::filesystem::path(options.model).replace_extension(".dlc").string());
  options.signature = arguments.text("signature_name", "");
  for (const auto& names : arguments.uses("out_node")) options.outputs.push_back(names[0]);
  check_destination(options);
  Model model = open_model(options);
  if (model.metadata(kKeptLayouts) || model.metadata("dlc.format"))
    fail("{} is already converted", in_quotes(options.model));
  check_input_flags(model, arguments);
  fix_shapes(model, arguments);

  std::vector<std::string> kept;
  std::vector<std::string> turned;
  for (const auto& pair : arguments.uses("input_layout"))
    (is_among(pair[1], {"NCHW", "NCDHW"}) ? turned : kept).push_back(pair[0]);
  for (const auto& words : arguments.uses("preserve_io"))
    std::ranges::copy(preserved_layouts(model, words), std::back_inserter(kept));
  settle_layouts(model, kept, turned);

  if (arguments.has("quantization_overrides"))
    model.set_metadata(kOverrides, read_text("encodings", arguments.text("quantization_overrides")));
  if (arguments.has("model_version"))
    model.set_metadata("dlc.model-version", arguments.text("model_version"));
  if (arguments.has("copyright_file"))
    model.set_metadata("dlc.model-copyright", read_text("copyright file", arguments.text("copyright_file")));
  if (arguments.has("dry_run")) return fmt::print("{} can be converted\n", printable(options.model));
  save_model(model, options, Json::object());
  tell_of_format(options.destination);
}

}  // namespace

Tool network_to_dlc() {
  using enum Flag::Effect;
  return {{
              {"input_network i", 1, 1, kFollowed, "The ONNX or TFLite file"},
              {"output_path o", 1, 1, kFollowed, "The file to write (default: the input's name with .dlc)"},
              {"input_dim d", 2, 2, kFollowed, "NAME SIZES, in the source model's layout"},
              {"signature_name", 1, 1, kFollowed, "The signature of a TFLite file to convert"},
              {"batch b", 1, 1, kFollowed, "The first size of every input"},
              {"define_symbol s", 2, 2, kFollowed, "SYMBOL SIZE"},
              {"out_node out_name", 1, 1, kFollowed, "A tensor to give in place of the model's outputs"},
              {"input_layout l", 2, 2, kFollowed, "NAME LAYOUT. NCHW becomes NHWC; NHWC and NONTRIVIAL stay"},
              {"preserve_io", 0, Flag::kMany, kFollowed,
               "Keeps the layout of every input and output, or of those after `layout`"},
              {"input_type t", 2, 2, kFollowed, "NAME default|image|opaque"},
              {"input_dtype", 2, 2, kFollowed, "NAME TYPE, which must be the model's"},
              {"input_encoding e", 2, 3, kFollowed, "NAME ENCODING, if that needs no conversion"},
              {"quantization_overrides", 1, 1, kFollowed, "AIMET's encodings, kept for --override_params"},
              {"udo_config_paths udo", 1, Flag::kMany, kFollowed, "Configs of user-defined operators"},
              {"model_version", 1, 1, kFollowed, "Kept as metadata"},
              {"copyright_file", 1, 1, kFollowed, "Kept as metadata"},
              {"dry_run", 0, 1, kFollowed, "Converts, and writes nothing"},
              {"keep_quant_nodes", 0, 0, kNone, "a model's own quantisation is always followed"},
              {"keep_disconnected_nodes", 0, 0, kNone, "only what the outputs need is kept"},
              {"disable_batchnorm_folding", 0, 0, kNone, "folding keeps the results"},
              {"no_simplification n", 0, 0, kNone, "simplifying keeps the results"},
              {"validation_target", 2, 2, kNone, "`staffa info --runtime` shows what a runtime takes"},
              {"strict", 0, 0, kNone, "what is not supported is always an error"},
              {"debug", 0, 1, kNone, "there are no logs beyond the notes and errors"},
              {"custom_io", 1, 1, kRefused, "use --preserve_io and --input_layout"},
          },
          convert_network};
}

}  // namespace staffa::snpe
