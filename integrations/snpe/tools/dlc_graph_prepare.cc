// One file serves every chip, so there is no cache to make. What is left of the step is to fix the inputs and
// outputs, and to find out before the model reaches a device whether the DSP takes it.
#include <optional>

#include "container.h"
#include "model_flags.h"
#include "model_output.h"
#include "port_flags.h"
#include "tools.h"

namespace staffa::snpe {
namespace {

void check_for_dsp(const Model& model, bool may_fall_back) {
  std::optional<Session> session;
  try {
    session.emplace(model, SessionOptions{.runtimes = "dsp"});
  } catch (const Exception& error) {
    if (error.status() != STAFFA_UNAVAILABLE) throw;
    if (model.info().is_quantized == 0 && !may_fall_back)
      fail("the model is not quantised, as the DSP needs it to be; use snpe-dlc-quantize first");
    return tell("warning", fmt::format("the model was not checked for the DSP, as {}", error.what()));
  }
  if (may_fall_back) session.emplace(model, SessionOptions{.runtimes = "dsp,cpu"});
  session->prepare();
  size_t layers = 0;
  size_t on_dsp = 0;
  for (const staffa_node_report* node : nodes_of(session->describe())) {
    if (node->is_conversion != 0) continue;
    ++layers;
    if (node->runtime != nullptr && node->runtime == std::string_view("dsp")) ++on_dsp;
  }
  fmt::print("The DSP takes {} of {}\n", on_dsp, count_of(layers, "layer"));
}

void prepare_container(const Arguments& arguments) {
  Options options{.model = arguments.required("input_dlc"),
                  .udo_libraries = arguments.list("udo_package_path")};
  choose_destination(options, arguments, "output_dlc", "_cached.dlc");
  std::optional<InputList> list;
  if (arguments.has("input_list")) list.emplace(arguments.required("input_list"));
  check_destination(options);
  options.outputs = chosen_outputs(arguments, list ? &*list : nullptr, options);
  const Model model = open_container(options, new_input_shapes(arguments));
  require_fixed_shapes(model, "--input_name NAME --input_dimensions SIZES");
  check_for_dsp(model, arguments.has("enable_cpu_fallback"));
  save_container(model, options);
}

}  // namespace

Tool dlc_graph_prepare() {
  using enum Flag::Effect;
  constexpr const char* kAtLoading = "the model is planned for the DSP that loads it";
  constexpr const char* kBuffers = "the caller chooses the buffers";
  return {with_logging_flags({
              {"input_dlc", 1, 1, kFollowed, "A quantised model. It is an error if the DSP does not take it"},
              {"output_dlc", 1, 1, kFollowed, "The file to write (default NAME_cached.dlc)"},
              {"set_output_tensors", 1, 1, kFollowed, "These become the file's outputs"},
              {"set_output_layers", 1, 1, kFollowed, "So do the tensors that these write"},
              {"input_list", 1, 1, kFollowed, "So does what its # and % lines name. Its files are not read"},
              {"input_name", 1, 1, kFollowed, "With the next flag, resizes an input"},
              {"input_dimensions", 1, 1, kFollowed, "Such as 1,224,224,3"},
              {"udo_package_path", 1, 1, kFollowed, "Registration libraries of user-defined operators"},
              {"enable_cpu_fallback", 0, 0, kFollowed,
               "Staffa's own: accepts a model that needs the CPU for some layers"},
              {"htp_socs", 1, 1, kNone, kNoCache},
              {"htp_archs", 1, 1, kNone, kNoCache},
              {"overwrite_cache_records", 0, 0, kNone, kNoCache},
              {"vtcm_override", 1, 1, kNone, kAtLoading},
              {"optimization_level", 1, 1, kNone, kAtLoading},
              {"num_hvx_threads", 1, 1, kNone, kAtLoading},
              {"htp_dlbc", 0, 1, kNone, "tensors are not compressed"},
              {"use_float_io", 0, 0, kNone, kBuffers},
              {"buffer_data_type", 1, 1, kNone, kBuffers},
              {"memorymapped_buffer_hint", 0, 1, kNone, kBuffers},
              {"profiling_level", 1, 1, kNone, "snpe-net-run times the layers of any model"},
          }),
          prepare_container};
}

}  // namespace staffa::snpe
