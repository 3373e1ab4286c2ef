#include "samples.h"

#include <algorithm>
#include <random>

#include "console.h"
#include "files/file.h"
#include "files/npz.h"
#include "files/picture.h"
#include "report.h"

namespace staffa::cli {
namespace {

std::string list_names(Ports ports) {
  std::vector<std::string> names;
  for (const staffa_port* port : ports) names.push_back(in_quotes(port->name));
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

// A lone open size is taken from the file's length.
Array parse_raw(std::string_view file, const staffa_port& input, bool is_nhwc) {
  Array array{.type = input.type, .shape = {input.shape, input.shape + std::max(input.rank, 0)}};
  if (std::ranges::count(array.shape, -1) == 1) {
    int64_t& open = *std::ranges::find(array.shape, -1) = 1;
    open = static_cast<int64_t>(
        std::max<size_t>(1, file.size() / std::max<size_t>(1, byte_size(array.type, array.shape))));
  } else {
    array.shape = fixed_shape(input);
  }
  const size_t size = byte_size(array.type, array.shape);
  if (file.size() != size) {
    fail("input {} is {} of shape {}, so {} bytes were expected, but {} were found", in_quotes(input.name),
         staffa_type_name(input.type), shape_text(input), size, file.size());
  }
  const auto data = std::as_bytes(std::span(file));
  array.bytes.assign(data.begin(), data.end());
  if (is_nhwc && array.shape.size() == 4) {
    const auto element = static_cast<int64_t>(staffa_type_size(array.type));
    const int64_t pixel = array.shape[1] * element;
    array.byte_strides = {array.shape[2] * array.shape[3] * pixel, element, array.shape[3] * pixel, pixel};
  }
  return array;
}

void require_preparation(const staffa_port& input) {
  if (input.preparation != nullptr) return;
  fail(
      "the model does not say how to prepare a picture for input {}. Add its mean and deviation, for pixels "
      "from 0 to 255:\n"
      "  --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375   (ImageNet)\n"
      "  --mean 0 --std 255                                       (0 to 1)\n"
      "with --bgr and --fit stretch|crop|letterbox if it needs them. `staffa convert` stores them in the "
      "model",
      in_quotes(input.name));
}

void write_states(std::map<std::string, Array>& arrays, SessionRef session) {
  for (size_t i = 0; i < session.states().size(); ++i) {
    const staffa_port& port = *session.states()[i]->input;
    auto entry = arrays.extract(port.name);
    if (entry.empty()) continue;
    Array& array = entry.mapped();
    if (array.type == STAFFA_FLOAT64 && port.type == STAFFA_FLOAT32) array.narrow_to_float32();
    session.write_state(i, array.view());
  }
}

bool has_default(SessionRef session, const std::string& name) {
  const staffa_model_info& info = *staffa_session_get_info(session.get());
  return std::ranges::any_of(
      std::span(info.metadata, info.metadata_count), [&](const staffa_metadata* entry) {
        return entry->key == std::string_view("onnx.inputs_with_defaults") &&
               ('\n' + std::string(entry->value)).find('\n' + name + '\n') != std::string::npos;
      });
}

}  // namespace

Sample Sample::of_file(const std::filesystem::path& path) { return {path.string(), {{path, std::nullopt}}}; }

size_t index_of_input(Ports inputs, std::string_view name) {
  const auto found = std::ranges::find(inputs, name, &staffa_port::name);
  if (found == inputs.end()) {
    fail("the model has no input {}; it has {}", in_quotes(name), list_names(inputs));
  }
  return found - inputs.begin();
}

std::vector<int64_t> fixed_shape(const staffa_port& input) {
  if (!has_fixed_shape(input)) {
    fail("input {} has the open shape {}; fix it with --input-shape {}=SIZES", in_quotes(input.name),
         shape_text(input), printable(input.name));
  }
  return {input.shape, input.shape + input.rank};
}

void SampleBinder::bind(const Sample& sample, SessionRef session) {
  arrays_.clear();
  if (sample.starts_stream) session.reset_state();
  for (const SampleFile& file : sample.files) {
    const std::string path = in_quotes(file.path.string());
    with_context(sample.name == file.path.string() ? "sample " + path : printable(sample.name) + ": " + path,
                 [&] { bind_file(file, session); });
  }
}

void SampleBinder::bind_file(const SampleFile& file, SessionRef session) {
  const std::string bytes = read_file(file.path);
  // A raw file may start with any bytes, so it alone is told by its name.
  const bool is_raw = lower_case_extension(file.path) == ".raw";
  if (!is_raw && bytes.starts_with("PK")) {
    if (file.input && session.inputs().size() > 1) fail("an .npz file holds every input, so it stands alone");
    return bind_archive(file.path, session);
  }
  if (!file.input && session.inputs().size() != 1) {
    fail("the model's inputs are {}, so a sample is an .npz file keyed by their names",
         list_names(session.inputs()));
  }
  const size_t input = file.input.value_or(0);
  const staffa_port& port = *session.inputs()[input];
  if (is_raw) return bind_array(parse_raw(bytes, port, raw_is_nhwc_), input, session);
  if (bytes.starts_with(kNpyMagic)) return bind_array(parse_npy(bytes), input, session);
  if (!bytes.starts_with(kJpegMagic) && !bytes.starts_with(kPngMagic)) {
    fail("it is {}; a sample is a JPEG, PNG, .npy or .npz file, or is named .raw",
         bytes.empty() ? "empty" : "of no known kind");
  }
  require_preparation(port);
  session.set_frame(input, (bytes.starts_with(kPngMagic) ? decode_png(bytes) : decode_jpeg(bytes)).frame());
}

void SampleBinder::bind_archive(const std::filesystem::path& path, SessionRef session) {
  std::map<std::string, Array> arrays = read_npz(path);
  std::vector<std::string> keys;
  keys.reserve(arrays.size());
  for (const auto& entry : arrays) keys.push_back(in_quotes(entry.first));
  const Ports inputs = session.inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    auto entry = arrays.extract(inputs[i]->name);
    if (entry.empty()) {
      fail("it has no array for input {}; its keys are [{}]", in_quotes(inputs[i]->name),
           fmt::join(keys, ", "));
    }
    bind_array(std::move(entry.mapped()), i, session);
  }
  write_states(arrays, session);
  for (const auto& entry : arrays) {
    if (has_default(session, entry.first)) {
      fail(
          "the model has a default for input {}, which Staffa takes as a constant, so it cannot be given. "
          "Leave the "
          "array out, or remove that initializer from the model",
          in_quotes(entry.first));
    }
    tell("warning", fmt::format("{}: the array {} is no input of the model, and is not used",
                                in_quotes(path.string()), in_quotes(entry.first)));
  }
}

// The library would take uint8 as a quantised input's codes, but without --buffer-type it is far more likely
// pixels.
void SampleBinder::bind_array(Array array, size_t input, SessionRef session) {
  const staffa_port& port = *session.inputs()[input];
  const bool takes_reals = port.type == STAFFA_FLOAT32 || port.encoding != nullptr;
  if (array.type == STAFFA_FLOAT64 && takes_reals) array.narrow_to_float32();
  if (array.type != port.type && (array.type != STAFFA_FLOAT32 || !takes_reals)) {
    fail("input {}: its type must be {}, but {} was given", in_quotes(port.name), staffa_type_name(port.type),
         staffa_type_name(array.type));
  }
  session.bind_input(input, arrays_.emplace_back(std::move(array)).view());
}

void SampleBinder::bind_seeded(SessionRef session) {
  arrays_.clear();
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): runs must repeat.
  for (size_t i = 0; i < session.inputs().size(); ++i) {
    const staffa_port& port = *session.inputs()[i];
    Array array{.type = port.type, .shape = fixed_shape(port)};
    array.bytes.resize(byte_size(array.type, array.shape));
    if (port.type == STAFFA_FLOAT32) {
      std::generate_n(reinterpret_cast<float*>(array.bytes.data()), array.bytes.size() / sizeof(float),
                      [&] { return static_cast<float>(random() >> 8) * 0x1p-23F - 1; });
    }
    bind_array(std::move(array), i, session);
  }
}

}  // namespace staffa::cli
