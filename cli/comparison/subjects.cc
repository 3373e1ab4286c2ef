#include "comparison/subjects.h"

#include "calibration_set.h"
#include "console.h"
#include "model_flags.h"

namespace staffa::cli {
namespace {

// A quantised file knows how to prepare a picture, and its source need not be told again.
void share_preparations(const Model& from, Model& to) {
  for (const staffa_port* port : from.inputs()) {
    const Ports inputs = to.inputs();
    const auto own = std::ranges::find(inputs, std::string_view(port->name), &staffa_port::name);
    if (own == inputs.end() || port->preparation == nullptr || (*own)->preparation != nullptr) continue;
    if (has_fixed_shape(*port) && !has_fixed_shape(**own))
      to.set_input_shapes({{port->name, fixed_shape(*port)}});
    to.set_preparation(port->name, *port->preparation);
  }
}

// The same for its states.
void share_states(const Model& from, Model& to) {
  if (!to.states().empty()) return;
  for (const staffa_state* state : from.states()) {
    const staffa_port& input = *state->input;
    to.set_input_shapes({{input.name, {input.shape, input.shape + input.rank}}});
    to.add_states({{*state->output != '\0' ? state->output : input.name, input.name}}, state->capacity);
  }
}

std::vector<Sample> find_samples(const Options& options, const Model& model) {
  std::vector<Sample> samples;
  for (const std::string& path : options.samples) {
    std::error_code ignored;
    std::ranges::move(std::filesystem::is_directory(path, ignored) ? find_calibration_samples(path, model)
                                                                   : std::vector{Sample::of_file(path)},
                      std::back_inserter(samples));
  }
  return samples;
}

}  // namespace

Subjects Subjects::open(const Options& options) {
  std::array<Options, 2> sides = {options, options};
  sides[0].runtime = options.first_runtime;
  sides[1].model = options.second_model;
  for (Options& side : sides) side.runtime = side.runtime.empty() ? "cpu" : side.runtime;
  std::array models = {open_model(sides[0]), open_model(sides[1])};
  share_preparations(models[1], models[0]);
  share_preparations(models[0], models[1]);
  share_states(models[1], models[0]);
  share_states(models[0], models[1]);
  std::vector<Sample> samples = find_samples(options, models[0]);
  samples[0].starts_stream = true;
  return {sides, std::move(models), std::move(samples), SampleBinder(options.raw_layout == "nhwc")};
}

Session Subjects::session(size_t side, const std::vector<std::string>& tensors) const {
  return Session(models[side], {.runtimes = options[side].runtime,
                                .threads = options[side].threads,
                                .outputs = tensors,
                                .timeout_ms = options[side].timeout_ms,
                                .check_inputs = !options[side].no_input_check});
}

void Subjects::run(SessionRef session, size_t sample) {
  stop_if_interrupted();
  binder.bind(samples[sample], session);
  with_context("sample " + in_quotes(samples[sample].name), [&] { session.run(); });
}

std::vector<std::string> names_of(const std::vector<ComparedOutput>& outputs) {
  std::vector<std::string> names;
  names.reserve(outputs.size());
  for (const ComparedOutput& output : outputs) names.push_back(output.name);
  return names;
}

}  // namespace staffa::cli
