#include <algorithm>

#include "container.h"
#include "conversion.h"
#include "samples.h"
#include "tools.h"

namespace staffa::snpe {
namespace {

void check_input_flags(const Model& model, const Arguments& arguments) {
  for (const auto& [flag, values] : arguments.all()) {
    if (!is_among(flag, {"input_type", "input_layout"})) continue;
    index_of_input(model.inputs(), values[0]);
    const std::string& value = values[1];
    if (flag == "input_type" && !is_among(value, {"default", "opaque", "image"}))
      fail<UsageError>("--input_type is default, image or opaque, not {}", in_quotes(value));
    if (flag == "input_type" && value == "image")
      warn_of_no_effect(flag, "an image's range comes from calibration too");
    if (flag == "input_layout" &&
        !is_among(value, {"NCHW", "NCDHW", "NHWC", "NDHWC", "NFC", "NTF", "NF", "NC", "F", "NONTRIVIAL"}))
      refuse_flag(flag, "only inputs of rank 4 and 5 are reordered; NONTRIVIAL keeps the model's order");
  }
}

// --preserve_io takes nothing, or the words layout and datatype, each with the names that it is for.
std::vector<std::string> preserved_layouts(const Model& model, const std::vector<std::string>& words) {
  const auto start = std::ranges::find(words, "layout");
  if (!words.empty() && start == words.end()) return {};
  const std::vector<std::string> names(words.empty() ? start : start + 1,
                                       std::find(start, words.end(), "datatype"));
  return names.empty() ? port_names(model) : names;
}

void convert_network(const Arguments& arguments) {
  Conversion conversion(arguments, {.shape = "input_dim",
                                    .batch = "batch",
                                    .symbol = "define_symbol",
                                    .output = "out_node",
                                    .element_type = "input_dtype",
                                    .colours = "input_encoding",
                                    .signature = "signature_name",
                                    .version = "model_version"});
  Model& model = conversion.model();
  check_input_flags(model, arguments);

  std::vector<std::string> kept;
  std::vector<std::string> turned;
  for (const auto& pair : arguments.uses("input_layout"))
    (is_among(pair[1], {"NCHW", "NCDHW"}) ? turned : kept).push_back(pair[0]);
  for (const auto& words : arguments.uses("preserve_io"))
    std::ranges::copy(preserved_layouts(model, words), std::back_inserter(kept));
  settle_layouts(model, kept, turned);
  conversion.store_overrides();
  conversion.finish();
}

}  // namespace

Tool network_to_dlc() {
  using enum Flag::Effect;
  return {with_converter_flags({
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
              {"quantization_overrides", 1, 1, kFollowed,
               "AIMET's encodings, kept for snpe-dlc-quantize --override_params"},
              {"model_version", 1, 1, kFollowed, "Kept as metadata"},
              {"no_simplification n", 0, 0, kNone, "simplifying keeps the results"},
              {"validation_target", 2, 2, kNone, "snpe-dlc-graph-prepare checks a model for the DSP"},
              {"strict", 0, 0, kNone, "what is not supported is always an error"},
              {"custom_io", 1, 1, kRefused, "use --preserve_io and --input_layout"},
          }),
          convert_network};
}

}  // namespace staffa::snpe
