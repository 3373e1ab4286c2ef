#include "model_flags.h"

#include <algorithm>
#include <set>

#include "console.h"
#include "files/file.h"
#include "files/inputs.h"
#include "flag_numbers.h"
#include "report.h"
#include "samples.h"

namespace staffa::cli {
namespace {

struct Setting {
  std::optional<std::string> input;
  std::string value;
};

// A name may hold '=' itself, and a value never does.
Setting split_setting(const std::string& text) {
  const size_t mark = text.rfind('=');
  if (mark == std::string::npos) return {std::nullopt, text};
  return {text.substr(0, mark), text.substr(mark + 1)};
}

template <typename T>
std::vector<T> parse_numbers(std::string_view flag, std::string text) {
  std::erase(text, ' ');
  std::vector<T> numbers;
  for (const std::string& item : split_at(text + ',', ',')) {
    const std::optional<T> number = number_in<T>(item);
    if (!number) fail<UsageError>("{} takes numbers with commas between them, not {}", flag, in_quotes(text));
    numbers.push_back(*number);
  }
  return numbers;
}

void set_input_shapes(Model& model, const std::vector<std::string>& flags) {
  std::map<std::string, std::vector<int64_t>> shapes;
  for (const std::string& flag : flags) {
    const Setting setting = split_setting(flag);
    if (!setting.input && model.inputs().size() != 1) {
      fail<UsageError>("--input-shape takes NAME=1,3,224,224, not {}", in_quotes(flag));
    }
    shapes[setting.input ? *setting.input : model.inputs()[0]->name] =
        parse_numbers<int64_t>("--input-shape", setting.value);
  }
  if (!shapes.empty()) model.set_input_shapes(shapes);
}

// Either name may hold '=' itself, so the mark is the one before the name of an input.
std::pair<std::string, std::string> parse_state(const std::string& flag, Ports inputs) {
  size_t mark = flag.rfind('=');
  if (mark == std::string::npos || mark == 0 || mark + 1 == flag.size())
    fail<UsageError>("--state takes OUTPUT=INPUT, not {}; `staffa info` suggests pairs", in_quotes(flag));
  for (const staffa_port* input : inputs) {
    const std::string end = std::string("=") + input->name;
    if (flag.ends_with(end)) mark = std::min(mark, flag.size() - end.size());
  }
  return {flag.substr(0, mark), flag.substr(mark + 1)};
}

// A flag that repeats what a stored model remembers changes nothing.
void add_states(Model& model, const Options& options) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& flag : options.states) {
    const auto is_stored = [&](const staffa_state* state) {
      const char* input = state->input->name;
      return flag == fmt::format("{}={}", *state->output != '\0' ? state->output : input, input);
    };
    if (std::ranges::none_of(model.states(), is_stored)) pairs.push_back(parse_state(flag, model.inputs()));
  }
  if (!pairs.empty() || options.capacity > 0) model.add_states(pairs, options.capacity);
}

// The states' outputs must survive a choice of other outputs.
std::vector<std::string> outputs_with_states(const Options& options) {
  std::vector<std::string> outputs = options.outputs;
  for (const std::string& flag : options.outputs.empty() ? std::vector<std::string>() : options.states) {
    const auto [output, input] = parse_state(flag, {});
    if (output != input && std::ranges::count(outputs, output) == 0) outputs.push_back(output);
  }
  return outputs;
}

void parse_channels(std::string_view flag, const std::string& text, std::span<float, 3> channels) {
  std::vector<float> numbers = parse_numbers<float>(flag, text);
  if (numbers.size() != 1 && numbers.size() != 3) {
    fail<UsageError>("{} takes one number or three, not {}", flag, in_quotes(text));
  }
  numbers.resize(3, numbers[0]);
  std::ranges::copy(numbers, channels.begin());
}

int32_t parse_choice(std::string_view flag, const std::string& text,
                     std::span<const std::string_view> choices) {
  const auto found = std::ranges::find(choices, text);
  if (found == choices.end()) {
    fail<UsageError>("{} is one of {}, not {}", flag, fmt::join(choices, ", "), in_quotes(text));
  }
  return static_cast<int32_t>(found - choices.begin());
}

// PyTorch recipes state these for pixels from 0 to 1. Taken as they are, they would give nonsense silently.
void require_pixel_units(const staffa_preparation& preparation) {
  if (std::ranges::any_of(preparation.deviation, [](float x) { return !(x > 0); })) {
    fail<UsageError>("--std must be above 0");
  }
  if (std::ranges::any_of(preparation.deviation, [](float x) { return x >= 1; })) return;
  const auto scaled = [](const float (&x)[3]) {
    return fmt::format("{:g},{:g},{:g}", x[0] * 255, x[1] * 255, x[2] * 255);
  };
  fail<UsageError>(
      "--mean and --std are for pixels from 0 to 255, and these look meant for 0 to 1. Use --mean {} --std "
      "{}",
      scaled(preparation.mean), scaled(preparation.deviation));
}

// Changes only what the flags state, so that they can adjust a stored preparation.
class PreparationEditor {
 public:
  explicit PreparationEditor(Model& model) : model_(model) {}

  // Calls `change(preparation, value)` for each input that a flag is for.
  template <typename Change>
  void apply(const std::vector<std::string>& flags, const Change& change) {
    for (const std::string& flag : flags) {
      const Setting setting = split_setting(flag);
      for (const staffa_port* input : inputs_for(setting)) change(preparation_of(*input), setting.value);
    }
  }

  void store() {
    for (const auto& [input, preparation] : edited_) {
      require_pixel_units(preparation);
      model_.set_preparation(input, preparation);
    }
  }

 private:
  std::vector<const staffa_port*> inputs_for(const Setting& setting) const {
    const Ports inputs = model_.inputs();
    if (setting.input) return {inputs[index_of_input(inputs, *setting.input)]};
    if (inputs.empty()) fail("the model has no input to prepare");
    const auto has_channels = [](int64_t size) { return size == 1 || size == 3; };
    std::vector<const staffa_port*> images;
    std::ranges::copy_if(inputs, std::back_inserter(images), [&](const staffa_port* input) {
      return input->rank == 4 && (has_channels(input->shape[1]) || has_channels(input->shape[3]));
    });
    // The library then says why the first is no image.
    return images.empty() ? std::vector{inputs[0]} : images;
  }

  staffa_preparation& preparation_of(const staffa_port& input) {
    auto fresh = defaults<staffa_preparation>();
    std::ranges::fill(fresh.deviation, 1.0F);
    return edited_.try_emplace(input.name, input.preparation != nullptr ? *input.preparation : fresh)
        .first->second;
  }

  Model& model_;
  std::map<std::string, staffa_preparation> edited_;
};

void set_preparations(Model& model, const PreparationFlags& flags) {
  using Text = const std::string&;
  PreparationEditor editor(model);
  editor.apply(flags.mean, [](auto& stated, Text text) { parse_channels("--mean", text, stated.mean); });
  editor.apply(flags.deviation,
               [](auto& stated, Text text) { parse_channels("--std", text, stated.deviation); });
  editor.apply(flags.fit,
               [](auto& stated, Text text) { stated.fit = parse_choice("--fit", text, kFitNames); });
  editor.apply(flags.layout, [](auto& stated, Text text) {
    stated.layout = STAFFA_LAYOUT_NCHW + parse_choice("--layout", text, kLayoutNames);
  });
  editor.apply(flags.fill, [](auto& stated, Text text) {
    const auto numbers = parse_numbers<int32_t>("--fill", text);
    if (numbers.size() != 1) fail<UsageError>("--fill takes one number, not {}", in_quotes(text));
    stated.letterbox_fill = numbers[0];
  });
  std::vector<std::string> bgr(flags.bgr ? 1 : 0);
  for (const std::string& input : flags.bgr_inputs) bgr.push_back(input + "=");
  editor.apply(bgr, [](auto& stated, Text) { stated.bgr = 1; });
  editor.store();
}

// Commas part several paths, unless they belong to a file's name.
std::vector<std::string> as_paths(const std::vector<std::string>& flags) {
  std::vector<std::string> paths;
  for (const std::string& flag : flags) {
    std::error_code ignored;
    const char separator = std::filesystem::exists(flag, ignored) ? '\0' : ',';
    std::ranges::copy(split_at(flag + separator, separator), std::back_inserter(paths));
  }
  return paths;
}

}  // namespace

std::string read_udo_config(const std::string& path) {
  std::string text = read_text("UDO config", path);
  // Checked here, where the file's name is known.
  with_context("UDO config " + in_quotes(path), [&] { Builder(0).udo_config(text); });
  return text;
}

Model open_model(const Options& options) {
  OpenOptions opening{.outputs = outputs_with_states(options),
                      .udo_libraries = as_paths(options.udo_libraries),
                      .map_files = options.map_files,
                      .signature = options.signature};
  for (const std::string& path : as_paths(options.udo_configs))
    opening.udo_configs.push_back(read_udo_config(path));
  Model model = Model::open(options.model, opening);
  remember_input(options.model);
  for (const char* path : std::span(model.info().weight_files, model.info().weight_file_count))
    remember_input(path);
  set_input_shapes(model, options.input_shapes);
  add_states(model, options);
  set_preparations(model, options.preparation);
  return model;
}

void tell_notes(const Session& session) {
  static std::set<std::string> told;
  for (const std::string& line : split_at(session.notes(), '\n')) {
    if (told.insert(line).second) tell("note", line);
  }
}

Session open_session(const Model& model, const Options& options) {
  try {
    Session session(model, {.runtimes = options.runtime.empty() ? "cpu" : options.runtime,
                            .threads = options.threads,
                            .performance_profile = options.profile,
                            .priority = options.priority,
                            .buffer_type = options.buffer_type,
                            .timeout_ms = options.timeout_ms,
                            .check_inputs = !options.no_input_check});
    tell_notes(session);
    return session;
  } catch (const Exception& error) {
    if (error.status() == STAFFA_INVALID_ARGUMENT) throw UsageError(error.what());
    throw;
  }
}

}  // namespace staffa::cli
