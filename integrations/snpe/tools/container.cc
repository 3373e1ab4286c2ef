#include "container.h"

#include <algorithm>
#include <filesystem>

#include "model_flags.h"
#include "model_output.h"
#include "report.h"

namespace staffa::snpe {
namespace {

std::vector<std::string> shapes_of(const Model& model) {
  std::vector<std::string> texts;
  for (const Ports ports : {model.inputs(), model.outputs()}) {
    for (const staffa_port* port : ports) texts.push_back(in_quotes(port->name) + " " + shape_text(*port));
  }
  return texts;
}

std::string runtime_named(const std::string& name, const std::string& cpu) {
  static const std::map<std::string, std::string> kRuntimes = {{"aip", "AIP_FIXED8_TF"},
                                                               {"aip_fixed8_tf", "AIP_FIXED8_TF"},
                                                               {"dsp", "dsp"},
                                                               {"dsp_fixed8_tf", "dsp"},
                                                               {"gpu", "gpu"},
                                                               {"gpu_float16", "gpu-fp16"},
                                                               {"gpu_float32_16_hybrid", "gpu"}};
  if (name == "cpu" || name == "cpu_float32") return cpu;
  if (kRuntimes.contains(name)) return kRuntimes.at(name);
  std::string names = "cpu, cpu_float32";
  for (const auto& entry : kRuntimes) names += ", " + entry.first;
  fail<UsageError>("--runtime_order takes {}, not {}", names, in_quotes(name));
}

}  // namespace

bool is_from_tflite(const Model& model) { return model.metadata("tflite.signatures").has_value(); }

bool has_channels_last(const staffa_port& input) {
  if (input.preparation != nullptr) return input.preparation->layout == STAFFA_LAYOUT_NHWC;
  const auto holds_colours = [&](int axis) { return input.shape[axis] == 1 || input.shape[axis] == 3; };
  return input.rank == 4 && input.shape[3] == 3 && !holds_colours(1) && !holds_colours(2);
}

void settle_layouts(Model& model, std::vector<std::string> kept, const std::vector<std::string>& planar) {
  for (const staffa_port* input : model.inputs()) {
    if ((is_from_tflite(model) || has_channels_last(*input)) && std::ranges::count(planar, input->name) == 0)
      kept.emplace_back(input->name);
  }
  const std::vector<std::string> before = shapes_of(model);
  model.put_channels_last(kept);
  model.set_metadata(kKeptLayouts, fmt::format("{}", fmt::join(kept, "\n")));
  std::vector<std::string> turned = shapes_of(model);
  std::erase_if(turned, [&](const std::string& text) { return std::ranges::count(before, text) > 0; });
  if (!turned.empty())
    tell("note", fmt::format("as in SNPE, these have their channels last: {}", fmt::join(turned, ", ")));
}

Model open_container(const Options& options, const std::map<std::string, std::vector<int64_t>>& shapes) {
  Model model = open_model(options);
  if (!model.metadata(kKeptLayouts) && !model.metadata("dlc.format")) settle_layouts(model, {}, {});
  if (!shapes.empty()) model.set_input_shapes(shapes);
  // Tensors that have become outputs since, or whose rank was not known, are turned too.
  std::vector<std::string> kept = split_at(model.metadata(kKeptLayouts).value_or(""), '\n');
  for (const staffa_port* input : model.inputs()) kept.emplace_back(input->name);
  model.put_channels_last(kept);
  return model;
}

void require_fixed_shapes(const Model& model, std::string_view flag) {
  for (const staffa_port* input : model.inputs()) {
    if (!has_fixed_shape(*input)) {
      fail("input {} has the open shape {}; fix it with {}", in_quotes(input->name), shape_text(*input),
           flag);
    }
  }
}

void tell_of_format(const std::string& path) {
  tell("note",
       in_quotes(path) +
           " is in Staffa's .stf format, whatever its name. These tools read it, and SNPE's own do not");
}

void save_container(const Model& model, const Options& options) {
  save_model(model, options, Json::object());
  tell_of_format(options.destination);
}

void choose_destination(Options& options, const Arguments& arguments, const std::string& flag,
                        std::string_view ending) {
  options.destination_flag = "--" + flag;
  options.destination =
      arguments.text(flag, std::filesystem::path(options.model).replace_extension().string().append(ending));
}

std::vector<Flag> with_logging_flags(std::vector<Flag> flags) {
  flags.insert(flags.end(), {{"verbose", 0, 0, Flag::kNone, kNoLogs},
                             {"quiet silent", 0, 0, Flag::kNone, kNoLogs},
                             {"debug debug1 debug2 debug3", 0, 1, Flag::kNone, kNoLogs},
                             {"log-file log-dir log-mask", 1, 1, Flag::kNone, kNoLogs},
                             {"log-file-include-hostname", 0, 0, Flag::kNone, kNoLogs}});
  return flags;
}

std::vector<Flag> with_runtime_flags(std::vector<Flag> flags) {
  flags.insert(
      flags.end(),
      {{.names = "use_cpu", .help = "In float32 (default)"},
       {.names = "use_gpu", .help = "Through OpenCL"},
       {.names = "use_gpu_fp16", .help = "The same, with half arithmetic"},
       {.names = "use_dsp", .help = "In fixed point, on HVX and the matrix unit"},
       {.names = "use_aip", .help = "The same"},
       {"gpu_mode", 1, 1, Flag::kFollowed, "default or float16"},
       {"runtime_order", 1, 1, Flag::kFollowed, "Such as dsp,gpu,cpu. It overrides the flags above"},
       {.names = "enable_cpu_fallback", .help = "The CPU takes what the chosen runtime does not"},
       {.names = "enable_cpu_fxp", .help = "The CPU runs a quantised model in fixed point"},
       {"perf_profile", 1, 1, Flag::kFollowed, "The DSP's clocks, such as burst"},
       {"priority_hint", 1, 1, Flag::kFollowed, "low, normal, normal_high or high"},
       {"udo_package_path", 1, 1, Flag::kFollowed, "Registration libraries of user-defined operators"},
       {"storage_dir", 1, 1, Flag::kNone, "STAFFA_CACHE names the folder of the GPU's kernels"},
       {"platform_options", 1, 1, Flag::kNone, "the DSP's process is always unsigned"},
       {"enable_init_cache", 0, 0, Flag::kNone,
        "the GPU's kernels are always cached, and nothing else needs to be"},
       {"userlogs", 1, 1, Flag::kNone, kNoLogs},
       {"dbglogs verbose", 0, 0, Flag::kNone, kNoLogs}});
  return flags;
}

Options session_options(const Arguments& arguments) {
  const std::string cpu = arguments.has("enable_cpu_fxp") ? "cpu" : "cpu-fp32";
  const bool in_halves = arguments.choice("gpu_mode", {"default", "float16"}) == "float16";
  std::vector<std::string> order = arguments.list("runtime_order");
  if (order.empty()) {
    for (const std::string name : {"cpu", "gpu", "dsp", "aip"}) {
      if (arguments.has("use_" + name)) order.push_back(name == "gpu" && in_halves ? "gpu_float16" : name);
    }
    if (arguments.has("use_gpu_fp16")) order.emplace_back("gpu_float16");
    if (order.size() > 1) fail<UsageError>("choose one runtime, or give an order with --runtime_order");
    if (order.empty() || arguments.has("enable_cpu_fallback")) order.emplace_back("cpu");
  }
  for (std::string& name : order) name = runtime_named(name, cpu);
  return {.model = arguments.required("container"),
          .udo_libraries = arguments.list("udo_package_path"),
          .runtime = fmt::format("{}", fmt::join(order, ",")),
          .profile = arguments.text("perf_profile", "balanced"),
          .priority = arguments.text("priority_hint", "normal"),
          .no_input_check = true};
}

}  // namespace staffa::snpe
