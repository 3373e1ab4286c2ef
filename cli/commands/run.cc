#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "console.h"
#include "elements.h"
#include "files/file.h"
#include "files/npz.h"
#include "files/result_folder.h"
#include "model_flags.h"
#include "report.h"
#include "samples.h"

namespace staffa::cli {
namespace {

namespace fs = std::filesystem;

fs::path result_name(const fs::path& sample) { return sample.stem() += ".npz"; }

void check_result_names(const Options& options) {
  std::map<fs::path, std::string> owners;
  for (const std::string& sample : options.samples) {
    const fs::path result = options.destination / result_name(sample);
    const auto [owner, is_new] = owners.emplace(result, sample);
    if (!is_new) {
      fail<UsageError>("{} and {} would both be written to {}", in_quotes(owner->second), in_quotes(sample),
                       in_quotes(result.string()));
    }
    std::error_code ignored;
    if (fs::equivalent(sample, result, ignored)) {
      fail<UsageError>("the result would replace the sample {}; choose another folder with -o",
                       in_quotes(sample));
    }
  }
}

struct Labels {
  static Labels read(const std::string& path) {
    const std::string name = "labels " + in_quotes(path);
    return {name, with_context(name, [&] { return read_lines(path); })};
  }

  std::string name;
  std::vector<std::string> lines;
};

bool holds_reals(const staffa_port& port) {
  return port.type == STAFFA_FLOAT32 || port.type == STAFFA_FLOAT16 || encoding_of(port) != nullptr;
}

// The scores of the first output that has one for each label, for each item of its batch.
std::vector<float> class_scores(const Session& session, const Labels& labels) {
  std::vector<std::string> found;
  for (size_t i = 0; i < session.outputs().size(); ++i) {
    const staffa_tensor output = session.output(i);
    const std::span shape(output.shape, output.rank);
    const auto classes = static_cast<int64_t>(labels.lines.size());
    const bool fits = !shape.empty() && std::reduce(shape.begin() + (shape.size() > 1 ? 1 : 0), shape.end(),
                                                    int64_t{1}, std::multiplies()) == classes;
    if (fits && classes > 0 && holds_reals(*session.outputs()[i])) return reals_of(session, i);
    found.push_back(fmt::format("{} is {} [{}]", in_quotes(session.outputs()[i]->name),
                                staffa_type_name(output.type), fmt::join(shape, ", ")));
  }
  fail("{} has {}, and no float32 output has as many classes: {}", labels.name,
       count_of(labels.lines.size(), "line"), fmt::join(found, "; "));
}

Json top_classes(const Session& session, const Labels& labels, size_t count) {
  const std::vector<float> all_scores = class_scores(session, labels);
  const size_t classes = labels.lines.size();
  Json top = Json::array();
  for (size_t item = 0; item < all_scores.size() / classes; ++item) {
    const auto scores = std::span(all_scores).subspan(item * classes, classes);
    std::vector<size_t> order(classes);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](size_t i) { return std::isnan(scores[i]) ? -INFINITY : scores[i]; });
    for (const size_t i : std::span(order).first(std::min(count, classes))) {
      top.push_back({{"item", item}, {"class", i}, {"label", labels.lines[i]}, {"score", scores[i]}});
    }
  }
  return top;
}

Json describe_outputs(const Session& session) {
  constexpr size_t kShown = 6;
  Json outputs = Json::array();
  for (size_t i = 0; i < session.outputs().size(); ++i) {
    const staffa_tensor output = session.output(i);
    Json& entry =
        outputs.emplace_back(Json{{"name", session.outputs()[i]->name},
                                  {"type", staffa_type_name(output.type)},
                                  {"shape", std::vector(output.shape, output.shape + output.rank)}});
    if (holds_reals(*session.outputs()[i]) && output.byte_size > 0)
      entry["first_values"] = reals_of(session, i, kShown);
  }
  return outputs;
}

void print_result(const Json& result) {
  Table rows;
  if (result.contains("top")) {
    const bool batched = !result["top"].empty() && result["top"].back()["item"] > 0;
    for (const Json& entry : result["top"]) {
      rows.push_back(
          {fmt::format("{}{:8.3f}", batched ? fmt::format("item {}", entry["item"].get<size_t>()) : "",
                       entry["score"].get<double>()),
           entry["label"]});
    }
  } else {
    for (const Json& output : result["outputs"]) {
      rows.push_back(
          {output["name"], output["type"],
           fmt::format("[{}]", fmt::join(output["shape"].get<std::vector<int64_t>>(), ", ")),
           fmt::format("{:.5g}", fmt::join(output.value("first_values", std::vector<float>()), " "))});
    }
  }
  Progress::wipe();
  fmt::print("{}\n", printable(result["sample"].get<std::string>()));
  print_table(rows);
}

void write_outputs(const Session& session, const fs::path& path) {
  std::vector<std::pair<std::string, staffa_tensor>> tensors;
  for (size_t i = 0; i < session.outputs().size(); ++i) {
    tensors.emplace_back(session.outputs()[i]->name, session.output(i));
  }
  write_npz(path, tensors);
}

}  // namespace

void run(const Options& options) {
  const bool writes = !options.destination.empty();
  if (writes) check_result_names(options);
  const Labels labels = options.labels.empty() ? Labels() : Labels::read(options.labels);
  const Model model = open_model(options);
  Session session = open_session(model, options);
  if (session.states().empty() && std::ranges::all_of(session.inputs(), [](const staffa_port* input) {
        return has_fixed_shape(*input);
      })) {
    session.prepare();
  }

  std::optional<ResultFolder> folder;
  if (writes) folder.emplace(options.destination);
  SampleBinder binder(options.raw_layout == "nhwc");
  const Progress progress("Running", options.samples.size());
  Json results = Json::array();
  for (const std::string& sample : options.samples) {
    binder.bind(Sample::of_file(sample), session);
    with_context("sample " + in_quotes(sample), [&] { session.run(); });
    Json& result = results.emplace_back(Json{{"sample", sample}, {"outputs", describe_outputs(session)}});
    const staffa_report& report = session.describe();
    tell_notes(session);
    note_refusals(report);
    if (options.json) {
      result["clipped_inputs"] = report.clipped_inputs;
      result["dsp_calls"] = report.dsp_calls;
      result["dsp_copied_bytes"] = report.dsp_copied_bytes;
      result["gpu_reruns"] = report.gpu_reruns;
      result["matrix_refusals"] = report.dsp_matrix_refusals;
    }
    if (!options.labels.empty()) result["top"] = top_classes(session, labels, options.top);
    if (folder) {
      const fs::path path = options.destination / result_name(sample);
      with_context("cannot write " + in_quotes(path.string()),
                   [&] { write_outputs(session, folder->stage(path.filename())); });
      result["file"] = path.string();
    }
    stop_if_interrupted();
    if (!options.json) print_result(result);
    progress.show(results.size());
  }
  if (folder) folder->commit();
  if (!options.json) return;
  const staffa_report& report = session.describe();
  print_json({{"runtime", runtimes_used(report, options.runtime)},
              {"plans", report.plans},
              {"emulated", report.is_emulated != 0},
              {"samples", results}});
}

}  // namespace staffa::cli
