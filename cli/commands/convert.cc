// `convert` and `quantize`: the two commands that write a model.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "calibration_set.h"
#include "console.h"
#include "files/file.h"
#include "model_flags.h"
#include "report.h"

namespace staffa::cli {
namespace {

namespace fs = std::filesystem;

// Checked before the long work.
void check_destination(const Options& options) {
  std::error_code ignored;
  if (fs::equivalent(options.model, options.destination, ignored)) {
    fail<UsageError>("-o {} would replace the model that is being read", in_quotes(options.destination));
  }
  const fs::path folder = fs::path(options.destination).parent_path();
  if (!folder.empty() && !fs::is_directory(folder, ignored)) {
    fail("cannot write {}: there is no folder {}", in_quotes(options.destination),
         in_quotes(folder.native()));
  }
}

void save(const Model& model, const Options& options, size_t samples) {
  stop_if_interrupted();
  model.save(options.destination);
  const uintmax_t bytes = fs::file_size(options.destination);
  if (options.json) {
    Json result = {{"output", options.destination}, {"bytes", bytes}, {"nodes", model.info().node_count}};
    if (samples > 0) result.update({{"samples", samples}, {"activation_bits", 8}});
    return print_json(result);
  }
  fmt::print("Wrote {}: {}, {}{}\n", printable(options.destination),
             count_of(model.info().node_count, "node"), bytes_text(bytes),
             samples > 0 ? ", 8-bit weights and activations from " + count_of(samples, "sample") : "");
}

// SNPE's raw files are NHWC whatever the source model is, and nothing in a file shows which it holds.
void warn_of_raw_layout(const Sample& sample, Ports inputs) {
  const auto in_doubt = [&](const SampleFile& file) {
    const size_t index = file.input.value_or(0);
    return lower_case_extension(file.path) == ".raw" && index < inputs.size() && inputs[index]->rank == 4 &&
           inputs[index]->shape[1] == 3;
  };
  if (std::ranges::any_of(sample.files, in_doubt)) {
    tell(
        "note",
        ".raw files are read in the model's layout, NCHW. If they were made for SNPE, add --raw-layout nhwc");
  }
}

}  // namespace

void convert(const Options& options) {
  check_destination(options);
  save(open_model(options), options, 0);
}

void quantize(const Options& options) {
  check_destination(options);
  const Model model = open_model(options);
  const std::vector<Sample> samples = find_calibration_samples(options.calibration, model.inputs());
  if (options.raw_layout.empty()) warn_of_raw_layout(samples[0], model.inputs());

  SampleBinder binder(options.raw_layout == "nhwc");
  const Progress progress("Calibrating", samples.size());
  QuantizeOptions settings{
      .sample_count = samples.size(),
      .bind_sample = [&](size_t index, SessionRef session) { binder.bind(samples[index], session); },
      .on_progress =
          [&](size_t done, size_t) {
            stop_if_interrupted();
            progress.show(done);
          },
      .activation_bits = options.activations == "auto" ? 0 : std::stoi(options.activations),
      .threads = options.threads};
  for (const Sample& sample : samples) settings.sample_names.push_back(sample.name);
  const Model quantized = model.quantize(settings);
  Progress::wipe();
  save(quantized, options, samples.size());
}

}  // namespace staffa::cli
