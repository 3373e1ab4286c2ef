#include "raw_files.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/program/program.h"
#include "files/file.h"
#include "report.h"

namespace staffa::snpe {
namespace {

namespace fs = std::filesystem;

template <typename Visit>
void with_element(staffa_type type, const Visit& visit) {
  const auto visit_any = [&]<typename... T>(T... zeros) {
    return ((kTypeOf<T> == type && (visit(zeros), true)) || ...);
  };
  if (type == STAFFA_BOOL) return visit(uint8_t{});
  if (!visit_any(float{}, double{}, uint8_t{}, int8_t{}, uint16_t{}, int16_t{}, uint32_t{}, int32_t{},
                 uint64_t{}, int64_t{}))
    fail("a {} tensor needs --use_native_input_files", staffa_type_name(type));
}

// A tensor of another type than float32 is stored as float32 too.
std::vector<std::byte> from_float32(std::string_view file, staffa_type type) {
  std::vector<std::byte> bytes;
  with_element(type, [&]<typename T>(T) {
    for (size_t at = 0; at < file.size(); at += sizeof(float)) {
      float real = 0;
      std::memcpy(&real, &file[at], sizeof(real));
      const double end = static_cast<double>(std::numeric_limits<T>::max()) + 1;
      if (std::is_integral_v<T> &&
          !(real == std::floor(real) && real >= static_cast<double>(std::numeric_limits<T>::lowest()) &&
            real < end))
        fail("it holds {}, which is no {}", real, staffa_type_name(type));
      const auto element = static_cast<T>(real);
      std::ranges::copy(std::as_bytes(std::span(&element, 1)), std::back_inserter(bytes));
    }
  });
  return bytes;
}

std::string escaped(std::string_view name) {
  std::string text;
  for (const char c : name) {
    const bool is_plain = c != '/' && c != '%' && c != '.' && program::is_usable_name({c, 'a'});
    text += is_plain ? std::string(1, c) : fmt::format("%{:02X}", c);
  }
  return text;
}

}  // namespace

RawInputs::RawInputs(SessionRef session, bool are_native, bool takes_codes)
    : session_(session), are_native_(are_native) {
  const Ports inputs = session.inputs();
  for (const staffa_port* input : inputs) {
    const bool is_real = input->encoding != nullptr && !(are_native && takes_codes);
    arrays_.push_back({.type = is_real ? STAFFA_FLOAT32 : input->type, .shape = fixed_shape(*input)});
  }
  const auto has_batch = [&](const staffa_port* port) {
    return port->rank > 1 && port->shape[0] == inputs[0]->shape[0];
  };
  if (!inputs.empty() && std::ranges::all_of(inputs, has_batch))
    batch_ = std::max<int64_t>(inputs[0]->shape[0], 1);
}

size_t RawInputs::append(const SampleFile& file, size_t items_before) {
  Array& array = arrays_[file.input.value_or(0)];
  const staffa_type stored = are_native_ ? array.type : STAFFA_FLOAT32;
  const size_t whole = byte_size(stored, array.shape);
  const std::string bytes = read_file(file.path);
  const bool is_whole = bytes.size() == whole;
  if (!is_whole && bytes.size() != whole / batch_) {
    const staffa_port& port = *session_.inputs()[file.input.value_or(0)];
    fail("input {} is {} of shape {}, so {} bytes were expected{}, but {} were found", in_quotes(port.name),
         staffa_type_name(stored), shape_text(port), whole,
         batch_ > 1 ? fmt::format(" (or {} for one item)", whole / batch_) : "", bytes.size());
  }
  if (is_whole && items_before > 0) fail("it holds a whole batch, but the lines before it have begun one");
  if (stored == array.type) {
    std::ranges::copy(std::as_bytes(std::span(bytes)), std::back_inserter(array.bytes));
  } else {
    std::ranges::copy(from_float32(bytes, array.type), std::back_inserter(array.bytes));
  }
  return is_whole ? batch_ : 1;
}

size_t RawInputs::bind(std::span<const Sample>& samples) {
  for (Array& array : arrays_) array.bytes.clear();
  size_t items = 0;
  for (; items < batch_ && !samples.empty(); samples = samples.subspan(1)) {
    const Sample& sample = samples[0];
    if (sample.files.size() != arrays_.size()) {
      fail("{}: it has {} where the model has {}", sample.name, count_of(sample.files.size(), "file"),
           count_of(arrays_.size(), "input"));
    }
    size_t added = 0;
    for (const SampleFile& file : sample.files) {
      const size_t held = with_context(sample.name + ": " + in_quotes(file.path.string()),
                                       [&] { return append(file, items); });
      if (added != 0 && held != added)
        fail("{}: one file holds an item, and another a whole batch", sample.name);
      added = held;
    }
    items += added;
  }
  bind_arrays();
  return items;
}

void RawInputs::bind_zeros() {
  for (Array& array : arrays_) array.bytes.clear();
  bind_arrays();
}

void RawInputs::bind_arrays() {
  for (size_t i = 0; i < arrays_.size(); ++i) {
    arrays_[i].bytes.resize(byte_size(arrays_[i].type, arrays_[i].shape));
    session_.bind_input(i, arrays_[i].view());
  }
}

std::vector<fs::path> raw_paths(Ports outputs) {
  std::vector<fs::path> paths;
  for (const staffa_port* output : outputs) {
    const fs::path given = output->name + std::string(".raw");
    fs::path path = given.relative_path().lexically_normal();
    // One path may neither be another, nor a folder on the way to it.
    const auto clashes = [&](const fs::path& other) {
      const auto [own, theirs] = std::ranges::mismatch(path, other);
      return own == path.end() || theirs == other.end();
    };
    const auto is_usable = [](const fs::path& part) {
      return part == "." || program::is_usable_name(part.string());
    };
    const bool is_plain = !given.has_root_name() && std::ranges::all_of(given.relative_path(), is_usable) &&
                          std::ranges::none_of(paths, clashes);
    if (!is_plain) path = escaped(output->name) + ".raw";
    while (!is_usable(path.filename()) || std::ranges::any_of(paths, clashes)) path = "%" + path.string();
    if (!is_plain) {
      tell("note",
           fmt::format("output {} is written as {}", in_quotes(output->name), in_quotes(path.string())));
    }
    paths.push_back(path);
  }
  return paths;
}

}  // namespace staffa::snpe
