#include <algorithm>
#include <cmath>

#include "container.h"
#include "diagnostics.h"
#include "elements.h"
#include "files/result_folder.h"
#include "input_list.h"
#include "model_flags.h"
#include "port_flags.h"
#include "raw_files.h"
#include "report.h"
#include "tools.h"

namespace staffa::snpe {
namespace {

namespace fs = std::filesystem;

// The buffer type that the flags ask for on one side; empty when they say nothing.
std::string buffer_type_of(const Arguments& arguments, const std::string& side) {
  const auto name = [&](const char* kind) { return "userbuffer_" + (kind + side); };
  if (arguments.has(name("floatN")) && arguments.choice(name("floatN"), {"32", "16"}) == "16")
    refuse_flag(name("floatN"), "there are no float16 buffers");
  if (arguments.has(name("uintN")) && arguments.text(name("uintN")) != "8")
    refuse_flag(name("uintN"), "plain integers have 8 bits");
  if (arguments.has(name("uintN"))) return "UINT8";
  if (arguments.has(name("tfN"))) return "TF" + arguments.choice(name("tfN"), {"8", "16"});
  if (arguments.has(name("tf8"))) return "TF8";
  return arguments.has(name("float")) || arguments.has(name("floatN")) ? "FLOAT" : "";
}

// A session has one buffer type, and either side may be float32 in its place.
struct BufferChoice {
  explicit BufferChoice(const Arguments& arguments)
      : input(buffer_type_of(arguments, "")), output(buffer_type_of(arguments, "_output")) {
    const bool has_native_files =
        arguments.has("use_native_input_files") || arguments.has("use_native_output_files");
    if (arguments.has("userbuffer_auto") && has_native_files)
      refuse_flag("userbuffer_auto", "with native files, name their type, as --userbuffer_tf8 does");
    if (input.empty()) input = "FLOAT";
    if (output.empty()) output = input;
    if (input != output && input != "FLOAT" && output != "FLOAT")
      refuse_flag("userbuffer_*_output", "inputs and outputs cannot have two kinds of integers");
  }

  std::string input;
  std::string output;
};

// Empty for the model's own.
std::vector<std::string> outputs_to_write(const Arguments& arguments, const InputList& list,
                                          const Options& options) {
  std::vector<std::string> names = chosen_outputs(arguments, &list, options);
  if (!arguments.has("debug") && (names.empty() || !arguments.has("set_unconsumed_as_output"))) return names;
  const Model model = open_model(options);
  for (const staffa_port* output : model.outputs()) add_once(names, output->name);
  if (!arguments.has("debug")) return names;
  Session plain(open_container(options, new_input_shapes(arguments)), {.runtimes = "reference"});
  for (const staffa_node_report* node : nodes_of(plain.describe())) {
    if (node->is_conversion == 0) add_once(names, node->output);
  }
  return names;
}

class ResultWriter {
 public:
  ResultWriter(const fs::path& folder, Ports outputs, bool are_native)
      : folder_(folder), place_(folder), paths_(raw_paths(outputs)), are_native_(are_native) {}

  // An output that does not start with the batch goes whole into each item's folder.
  void add(const Session& session, size_t batch, size_t items) {
    for (size_t i = 0; i < paths_.size(); ++i) {
      const staffa_tensor output = session.output(i);
      const std::vector<float> reals = are_native_ ? std::vector<float>() : reals_of(session, i);
      const std::string_view bytes =
          are_native_
              ? std::string_view(static_cast<const char*>(output.data), output.byte_size)
              : std::string_view(reinterpret_cast<const char*>(reals.data()), reals.size() * sizeof(float));
      const bool is_batched = output.rank > 0 && output.shape[0] % static_cast<int64_t>(batch) == 0;
      const size_t size = is_batched ? bytes.size() / batch : bytes.size();
      for (size_t item = 0; item < items; ++item) {
        folder_.write(fmt::format("Result_{}", count_ + item) / paths_[i],
                      bytes.substr(is_batched ? item * size : 0, size));
      }
    }
    count_ += items;
  }

  // Earlier logs stay. SNPEDiag.log is the newest.
  void finish(const std::optional<std::string>& log) {
    size_t number = 0;
    while (fs::exists(place_ / fmt::format("SNPEDiag_{}.log", number))) ++number;
    if (log) folder_.write(fmt::format("SNPEDiag_{}.log", number), *log);
    if (log) folder_.write("SNPEDiag.log", *log);
    folder_.commit();
    fmt::print("Wrote {} to {}\nSuccessfully executed!\n", count_of(count_, "result"),
               printable(place_.string()));
  }

 private:
  ResultFolder folder_;
  fs::path place_;
  std::vector<fs::path> paths_;
  bool are_native_;
  size_t count_ = 0;
};

void run_list(Session& session, RawInputs& inputs, std::span<const Sample> samples, ResultWriter* results,
              Diagnostics& times) {
  const size_t total = samples.size();
  const Progress progress("Running", total);
  while (!samples.empty()) {
    const std::string& line = samples[0].name;
    size_t items = 0;
    times.inferences += time_of([&] {
      items = inputs.bind(samples);
      times.runs += time_of([&] { with_context(line, [&] { session.run(); }); });
    });
    ++times.run_count;
    if (results != nullptr) results->add(session, inputs.batch(), items);
    stop_if_interrupted();
    progress.show(total - samples.size());
  }
}

void run_network(const Arguments& arguments) {
  Options options = session_options(arguments);
  const BufferChoice buffers(arguments);
  options.buffer_type = buffers.input != "FLOAT" ? buffers.input : buffers.output;
  const std::string level =
      arguments.choice("profiling_level", {"detailed", "off", "basic", "moderate", "linting"});
  const std::chrono::duration<double> duration(
      arguments.has("duration") ? positive_number("duration", arguments.text("duration")) : 0);
  if (arguments.has("timeout")) {
    const double milliseconds = std::ceil(positive_number("timeout", arguments.text("timeout")) / 1000);
    options.timeout_ms = static_cast<uint32_t>(std::min<double>(milliseconds, UINT32_MAX));
  }
  const InputList list(arguments.required("input_list"));
  options.outputs = outputs_to_write(arguments, list, options);

  Diagnostics times;
  std::optional<Model> model;
  std::optional<Session> session;
  times.load = time_of([&] { model = open_container(options, new_input_shapes(arguments)); });
  require_fixed_shapes(*model, "--input_name NAME --input_dimensions SIZES");
  const std::vector<Sample> samples = list.samples(model->inputs());
  if (samples.empty()) fail("the input list {} has no samples", in_quotes(arguments.text("input_list")));
  times.create = time_of([&] { session = open_session(*model, options); });
  for (size_t i = 0; buffers.output == "FLOAT" && i < session->outputs().size(); ++i)
    session->bind_output(i, tensor(model->outputs()[i]->type, {}, nullptr, 0));
  RawInputs inputs(*session, arguments.has("use_native_input_files"), buffers.input != "FLOAT");
  inputs.bind_zeros();
  times.prepare = time_of([&] { session->prepare(); });

  ResultWriter results(arguments.text("output_dir", "output"), session->outputs(),
                       arguments.has("use_native_output_files"));
  run_list(*session, inputs, samples, &results, times);
  while (times.inferences < duration) run_list(*session, inputs, samples, nullptr, times);
  const bool times_layers = level == "detailed" || level == "linting";
  times.add_layers(times_layers ? session->profile() : session->describe(), times_layers);
  times.release = time_of([&] { session.reset(); });
  results.finish(level != "off" ? std::optional(times.text()) : std::nullopt);
}

}  // namespace

Tool net_run() {
  using enum Flag::Effect;
  return {
      with_runtime_flags({
          {"container", 1, 1, kFollowed, "A DLC, .stf, ONNX, TFLite or MNN file"},
          {"input_list", 1, 1, kFollowed, "A line of raw files for each inference"},
          {"output_dir", 1, 1, kFollowed, "For Result_N and the log (default ./output)"},
          {"profiling_level", 1, 1, kFollowed,
           "off, basic, moderate, or detailed (default), which times the layers"},
          {"debug", 0, 0, kFollowed, "Writes the output of every layer that was not fused away"},
          {"set_output_tensors", 1, 1, kFollowed, "In place of the model's outputs"},
          {"set_unconsumed_as_output", 0, 0, kFollowed, "Keeps the model's outputs beside those"},
          {"input_name", 1, 1, kFollowed, "With the next flag, resizes an input"},
          {"input_dimensions", 1, 1, kFollowed, "Such as 1,224,224,3"},
          {"userbuffer_float", 0, 0, kFollowed, "float32 buffers (default)"},
          {"userbuffer_floatN", 1, 1, kFollowed, "The same, with 32"},
          {"userbuffer_tf8", 0, 0, kFollowed, "Buffers of 8-bit codes"},
          {"userbuffer_tfN", 1, 1, kFollowed, "Of 8 or 16 bits"},
          {"userbuffer_auto", 0, 0, kFollowed, "Buffers that lose nothing"},
          {"userbuffer_float_output", 0, 0, kFollowed, "This and the next four are for the outputs alone"},
          {"userbuffer_floatN_output", 1},
          {"userbuffer_tf8_output"},
          {"userbuffer_tfN_output", 1},
          {"userbuffer_uintN_output", 1},
          {"static_min_max", 0, 0, kFollowed,
           "Inputs are quantised with the model's encoding, as they always are"},
          {"use_native_input_files", 0, 0, kFollowed, "They hold the buffer's type, not float32"},
          {"use_native_output_files", 0, 0, kFollowed, "The same for results"},
          {"duration", 1, 1, kFollowed,
           "Repeats the list for this many seconds. The first pass gives the results"},
          {"userbuffer_glbuffer", 0, 0, kNone, "the inputs come from files"},
          {"userbuffer_memorymapped", 0, 0, kNone, "the inputs come from files"},
          {"tensor_mode", 1, 1, kNone, "tensors and user buffers give the same results"},
          {"resizable_dim", 1, 1, kNone, "sizes that depend on data need no bound"},
          {"inferences_per_duration", 1, 1, kNone, "runs are not paced"},
          {"cache_compatibility_mode", 1, 1, kNone, kNoCache},
          {"validate_cache", 0, 0, kNone, kNoCache},
          {"timeout", 1, 1, kFollowed, "Of each inference, in microseconds"},
          {"data_type_map", 1, 1, kRefused, "give one type for all, as --userbuffer_tf8 does"},
          {"encoding_type", 1, 1, kRefused, "only Staffa's own API takes NV21, in staffa_session_set_frame"},
      }),
      run_network};
}

}  // namespace staffa::snpe
