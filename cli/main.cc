// The staffa command: its grammar.
#include <CLI/CLI.hpp>

#include "console.h"
#include "options.h"
#include "staffa/staffa.h"

namespace staffa::cli {
namespace {

std::string not_empty(const std::string& value) { return value.empty() ? "it is empty" : ""; }

// CLI11's own range lets NaN through.
std::function<std::string(const std::string&)> number_between(double least, double most) {
  return [=](const std::string& text) {
    const double number = std::strtod(text.c_str(), nullptr);
    return number >= least && number <= most
               ? ""
               : fmt::format("it is {} to {}, not {}", least, most, in_quotes(text));
  };
}

// Each use takes one value, so that it never swallows a sample after it.
CLI::Option* add_repeatable(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                            const std::string& value_name, const std::string& help) {
  return command.add_option(name, values, help)->allow_extra_args(false)->type_name(value_name);
}

void add_preparation_flags(CLI::App& command, PreparationFlags& flags) {
  const std::string group = "Image preparation (put NAME= before a value to prepare one input only)";
  const auto add = [&](const char* name, std::vector<std::string>& values, const char* value_name,
                       const char* help) {
    add_repeatable(command, name, values, value_name, help)->group(group);
  };
  add("--mean", flags.mean, "M[,M,M]", "Subtracted from pixels of 0 to 255, in the model's channel order");
  add("--std", flags.deviation, "S[,S,S]", "Divides them after that");
  command.add_flag("--bgr", flags.bgr, "The model takes blue first")->group(group);
  add("--bgr-input", flags.bgr_inputs, "NAME", "The same, for one input");
  add("--fit", flags.fit, "stretch|crop|letterbox", "How a picture meets the input's size (default stretch)");
  add("--fill", flags.fill, "GREY", "The letterbox's bars, 0 to 255 (default 0)");
  add("--layout", flags.layout, "nchw|nhwc", "Needed only when the input's shape fits both");
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help, Options& options,
                      void (*action)(const Options&)) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("MODEL", options.model, "An ONNX, TFLite, DLC, MNN or .stf file")
      ->required()
      ->type_name("");
  add_repeatable(command, "--outputs", options.outputs, "A,B",
                 "Tensors to give in place of the model's outputs")
      ->delimiter(',');
  command.add_option("--signature", options.signature, "The signature of a TFLite file to use")
      ->type_name("NAME");
  add_repeatable(command, "--input-shape", options.input_shapes, "NAME=1,3,224,224",
                 "Fixes an input's shape");
  add_repeatable(command, "--state", options.states, "OUTPUT=INPUT",
                 "That output is the next run's input, and samples are the steps of a stream");
  command.add_option("--capacity", options.capacity, "The most rows of a state that grows (default 2048)")
      ->check(CLI::Range(1, 1 << 20).description(""))
      ->type_name("N");
  add_repeatable(command, "--udo", options.udo_libraries, "LIBRARY",
                 "The registration library of a package of user-defined operators");
  add_repeatable(command, "--udo-config", options.udo_configs, "FILE", "Such a package's JSON config");
  command.add_option("--threads", options.threads, "On the CPU (default: one for each big core)")
      ->check(CLI::Range(1, 1024).description(""))
      ->type_name("N");
  command.add_flag("--json", options.json, "Prints one JSON object");
  command.add_flag("--map-files", options.map_files,
                   "Maps the model, which saves memory. Its files must then not change");
  add_preparation_flags(command, options.preparation);
  command.callback([&options, action] { action(options); });
  return command;
}

void add_runtime_flag(CLI::App& command, Options& options) {
  command
      .add_option("--runtime", options.runtime,
                  "An order of preference among cpu (default), cpu-fp32, gpu, gpu-fp16, gpu-fp32, dsp, "
                  "dsp-hvx and reference")
      ->type_name("LIST")
      ->check([](const std::string& list) { return list.empty() ? "the list is empty" : ""; });
  command
      .add_option("--profile", options.profile,
                  "The DSP's or Adreno's clocks, by SNPE's names: burst, balanced (default), power_saver...")
      ->type_name("NAME");
  command.add_option("--priority", options.priority, "On the DSP or an Adreno (default normal)")
      ->type_name("low|normal|normal_high|high");
  command.add_option("--timeout", options.timeout_ms, "Of each inference, in milliseconds")
      ->check(CLI::Range(1, 1'000'000'000).description(""))
      ->type_name("MS");
  command.add_flag("--no-input-check", options.no_input_check,
                   "A quantised model takes NaN and inputs far outside its range");
}

void add_buffer_type_flag(CLI::App& command, Options& options) {
  command
      .add_option("--buffer-type", options.buffer_type,
                  "The form of float32 inputs and outputs (default FLOAT)")
      ->type_name("FLOAT|TF8|TF16|UINT8");
}

void add_raw_layout_flag(CLI::App& command, Options& options) {
  command
      .add_option("--raw-layout", options.raw_layout,
                  "nhwc: .raw files for an NCHW input hold NHWC, as SNPE's do")
      ->check(CLI::IsMember({"model", "nhwc"}).description(""))
      ->type_name("model|nhwc");
}

void add_quantization_flags(CLI::App& command, QuantizationFlags& flags) {
  command
      .add_option("--calibration", flags.calibration, "A folder of typical samples, or an SNPE input list")
      ->required()
      ->type_name("PATH");
  command
      .add_option("--activations", flags.activations,
                  "Their bits; auto (default) widens what the target needs")
      ->check(CLI::IsMember({"8", "16", "auto"}).description(""))
      ->type_name("8|16|auto");
  add_repeatable(command, "--precision", flags.precisions, "TENSOR=8|16|float",
                 "Give tensors a precision; * and ? in TENSOR match any text and any one character");
  add_repeatable(
      command, "--target-sqnr", flags.targets, "DB or OUTPUT=DB",
      "The SQNR that every output, or one output, must reach on samples that were held out (default 23)");
  command.add_option("--ranges", flags.ranges, "least-error (default), min-max, percentile, or SNPE's tf")
      ->check(CLI::IsMember(std::vector<std::string>(kRangeRules.begin(), kRangeRules.end())).description(""))
      ->type_name("RULE");
  command.add_option("--percentile", flags.percentile, "For --ranges percentile (default 99.99)")
      ->check(number_between(51, 100))
      ->type_name("P");
  command.add_option("--encodings", flags.encodings, "AIMET's encodings, applied as they are")
      ->check(not_empty)
      ->type_name("FILE");
  command.add_flag("--no-equalization", flags.no_equalization, "Leaves the channels' ranges as they are");
  command.add_flag("--no-compensation", flags.no_compensation, "Rounds each weight to its nearest code");
  command.add_flag("--no-bias-correction", flags.no_bias_correction, "Leaves the biases as they are");
}

void add_comparison(CLI::App& app, Options& options) {
  CLI::App& command = add_command(
      app, "compare", "Compares B with MODEL, and finds the layers that cost most", options, compare);
  command.add_option("B", options.second_model, "Another model, or the same one")->required()->type_name("");
  command.add_option("SAMPLE", options.samples, "As for run, or a folder of them")->required()->type_name("");
  add_runtime_flag(command, options);
  command.get_option("--runtime")->description("For B (default cpu)");
  command.add_option("--runtime-a", options.first_runtime, "For MODEL (default cpu)")
      ->check(not_empty)
      ->type_name("LIST");
  command.add_option("--html", options.page, "Writes one page, with plots")
      ->check(not_empty)
      ->type_name("FILE");
  add_repeatable(
      command, "--output-kind", options.comparison.output_kinds, "KIND or OUTPUT=KIND",
      fmt::format("What an output holds: {} (default: judged by its form)", fmt::join(kOutputKinds, ", ")));
  command
      .add_option("--score-threshold", options.comparison.score_threshold,
                  "The least score of a detector's box (default 0.25)")
      ->check(number_between(0, 1))
      ->type_name("SCORE");
  command
      .add_option("--attribution-samples", options.comparison.attribution_samples,
                  "How many of the worst samples the layers' costs are measured on (default 8; 0 for none)")
      ->check(CLI::Range(0, 1'000'000).description(""))
      ->type_name("N");
  add_raw_layout_flag(command, options);
}

void add_udo_commands(CLI::App& app, Options& options) {
  CLI::App& group = *app.add_subcommand("udo", "User-defined operators")->require_subcommand(1);
  CLI::App& command = *group.add_subcommand("new", "Writes a CMake project with a kernel for each core");
  command.add_option("CONFIG", options.udo_configs, "The package's JSON config, in SNPE's form")
      ->required()
      ->expected(1)
      ->type_name("");
  command.add_option("-o,--output", options.destination, "Its folder (default: the package's name)")
      ->check(not_empty)
      ->type_name("DIR");
  command.add_flag("--json", options.json, "Prints one JSON object");
  command.callback([&options] { new_udo_project(options); });
}

void add_doctor(CLI::App& app, Options& options) {
  CLI::App& command =
      *app.add_subcommand("doctor", "Checks each runtime, and says what keeps one from working");
  command.add_option("--runtime", options.runtime, "Only these, which must all work")
      ->check(not_empty)
      ->type_name("LIST");
  command.add_flag("--json", options.json, "Prints one JSON object, for a bug report");
  command.add_flag("--thorough", options.thorough,
                   "Also checks every kind of kernel and times some layers; prints JSON");
  command.callback([&options] { doctor(options); });
}

void add_commands(CLI::App& app, Options& options) {
  const CLI::Validator positive = CLI::Range(1, 1'000'000'000).description("");
  const auto add_model_destination = [&](CLI::App& command) {
    command.add_option("-o,--output", options.destination, "The file to write")
        ->required()
        ->type_name("OUT.stf");
  };

  add_model_destination(add_command(app, "convert", "Imports and optimises a model", options, convert));

  CLI::App& quantizing =
      add_command(app, "quantize", "Makes a fixed-point model, which the DSP can run", options, quantize);
  add_model_destination(quantizing);
  add_quantization_flags(quantizing, options.quantization);
  add_raw_layout_flag(quantizing, options);

  CLI::App& wrapping =
      add_command(app, "wrap", "Puts a model in one ONNX node, for ONNX Runtime", options, wrap);
  wrapping.add_option("-o,--output", options.destination, "The file to write")
      ->required()
      ->type_name("OUT.onnx");
  add_buffer_type_flag(wrapping, options);

  CLI::App& running = add_command(app, "run", "Runs a model on samples", options, run);
  running.add_option("SAMPLE", options.samples, "JPEG, PNG, .npy, .raw, or an .npz keyed by input name")
      ->required()
      ->type_name("");
  running.add_option("-o,--output", options.destination, "Writes DIR/<sample's stem>.npz")->type_name("DIR");
  running.add_option("--labels", options.labels, "Class names, one a line: prints the top classes")
      ->type_name("FILE");
  running.add_option("--top", options.top, "How many of them (default 5)")->check(positive)->type_name("N");
  add_runtime_flag(running, options);
  add_buffer_type_flag(running, options);
  add_raw_layout_flag(running, options);

  CLI::App& timing = add_command(app, "bench", "Times a model, and counts the DSP's packets", options, bench);
  timing
      .add_option_function<std::string>(
          "SAMPLE", [&](const std::string& sample) { options.samples = {sample}; },
          "Without one, seeded inputs are used")
      ->type_name("");
  timing.add_option("--runs", options.runs, "After one to warm up (default 20; 1 under emulation)")
      ->check(positive)
      ->type_name("N");
  timing.add_option("--trace", options.trace, "Writes the layers as a timeline that Perfetto opens")
      ->type_name("FILE.json");
  timing.add_flag("--memory", options.models_memory,
                  "Adds the emulated DSP's stalls and DDR bytes, from a model of its caches");
  add_runtime_flag(timing, options);
  add_buffer_type_flag(timing, options);
  add_raw_layout_flag(timing, options);

  add_comparison(app, options);
  add_runtime_flag(
      add_command(app, "info", "Shows inputs, outputs and memory; with --runtime, where each node goes",
                  options, info),
      options);
  add_doctor(app, options);
  add_udo_commands(app, options);
}

void execute(int argument_count, char** arguments) {
  Options options;
  CLI::App app("Runs neural networks on a Snapdragon's CPU, Adreno GPU and Hexagon DSP.", "staffa");
  app.set_version_flag("--version", std::string("staffa ") + staffa_version());
  // On Windows, /photos would be taken for a flag.
  app.allow_windows_style_options(false);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(34);
  add_commands(app, options);
  try {
    app.parse(argument_count, arguments);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    fail<UsageError>("{}\nSee `staffa {}--help`", error.what(),
                     chosen.empty() ? "" : chosen[0]->get_name() + " ");
  }
  if (app.get_subcommands().empty()) fail<UsageError>("name a command\n{}", app.help());
}

}  // namespace
}  // namespace staffa::cli

int main(int argument_count, char** arguments) {
  return staffa::cli::exit_status_of([&] { staffa::cli::execute(argument_count, arguments); });
}
