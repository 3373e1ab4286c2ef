#include "formats/aimet.h"

#include <cmath>
#include <set>
#include <utility>

#include "base/arithmetic.h"
#include "base/json.h"

namespace staffa {
namespace {

using Json = nlohmann::json;

template <typename... Pieces>
void expect(bool condition, const Pieces&... pieces) {
  if (!condition) fail(Status::kInvalidArgument, pieces...);
}

bool has(const Json& object, const char* key) { return object.contains(key) && !object[key].is_null(); }

const Json& field(const Json& object, const char* key) {
  expect(has(object, key), "'", key, "' is missing");
  return object[key];
}

// A number, or nested lists of them.
struct Numbers {
  Numbers(const Json& object, const char* key) {
    const Json* level = &field(object, key);
    for (; level->is_array(); level = &level->front()) {
      expect(!level->empty() && shape.size() < kMaxRank, "'", key, "' is empty, or nested too deeply");
      shape.push_back(static_cast<int64_t>(level->size()));
    }
    read(object[key], 0, key);
  }

  Floats floats() const { return {values.begin(), values.end()}; }

  std::vector<double> values;
  Shape shape;

 private:
  void read(const Json& item, size_t depth, const char* key) {
    if (depth == shape.size()) {
      expect(item.is_number() && std::abs(item.get<double>()) <= std::numeric_limits<float>::max(), "'", key,
             "' must hold float32 numbers");
      return values.push_back(item.get<double>());
    }
    expect(item.is_array() && std::ssize(item) == shape[depth], "the lists in '", key, "' differ in length");
    for (const Json& inner : item) read(inner, depth + 1, key);
  }
};

double number(const Json& object, const char* key) {
  const Numbers numbers(object, key);
  expect(numbers.values.size() == 1, "'", key, "' must be one number");
  return numbers.values[0];
}

int64_t integer(const Json& object, const char* key, int64_t least, int64_t most) {
  const double real = number(object, key);
  const int64_t whole = round_to_int(real);
  expect(static_cast<double>(whole) == real && whole >= least && whole <= most, "'", key,
         "' is a whole number from ", least, " to ", most, ", not ", real);
  return whole;
}

std::string text(const Json& object, const char* key) {
  expect(field(object, key).is_string(), "'", key, "' must be text");
  return object[key];
}

std::string lower_case(std::string word) {
  for (char& c : word) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return word;
}

bool states_float(const Json& entry) {
  const std::string type = has(entry, "dtype") ? lower_case(text(entry, "dtype")) : "int";
  expect(type == "int" || type == "float", "'dtype' is int or float, not ", quote(type));
  return type == "float";
}

int64_t highest_code(int64_t bits) { return (int64_t{1} << bits) - 1; }

// Up to 0.6.1: an entry for each channel. Some writers give the offset the wrong sign, so `min` counts first.
void read_channels(const Json& given, StatedEncoding& stated) {
  const Json entries = given.is_object() ? Json::array({given}) : given;
  expect(entries.is_array() && !entries.empty(), "it needs a list of encodings");
  for (const Json& entry : entries) {
    stated.is_float = states_float(entry);
    if (stated.is_float) return;
    int64_t highest = highest_code(integer(entry, "bitwidth", 2, 32));
    const bool has_range = (has(entry, "min") && has(entry, "max")) || !has(entry, "scale");
    const double low = has_range ? std::min(number(entry, "min"), 0.0) : 0;
    const double high = has_range ? std::max(number(entry, "max"), 0.0) : 0;
    const double scale =
        has(entry, "scale") ? number(entry, "scale") : (high - low) / static_cast<double>(highest);
    stated.scales.push_back(static_cast<float>(scale));
    stated.offsets.push_back(std::round(has_range ? low / scale : number(entry, "offset")));
    // A strictly symmetric encoding leaves one code unused.
    if (has_range && high == -low && round_to_int(2 * high / scale) == highest - 1) --highest;
    stated.highest = std::max(stated.highest, highest);
  }
}

void read_version_1(const Json& entry, StatedEncoding& stated) {
  stated.is_float = states_float(entry);
  if (stated.is_float) return;
  const std::string kind = has(entry, "enc_type") ? text(entry, "enc_type") : "PER_TENSOR";
  expect(kind == "PER_TENSOR" || kind == "PER_CHANNEL" || kind == "PER_BLOCK" || kind == "LPBQ",
         "'enc_type' is PER_TENSOR, PER_CHANNEL, PER_BLOCK or LPBQ, not ", quote(kind));
  stated.highest = highest_code(integer(entry, kind == "LPBQ" ? "compressed_bw" : "bw", 2, 32));
  stated.scales = Numbers(entry, "scale").floats();
  if (kind == "PER_BLOCK" || kind == "LPBQ") stated.block_size = integer(entry, "block_size", 1, INT32_MAX);
  if (kind == "LPBQ") {
    stated.channel_scales = std::exchange(stated.scales, Numbers(entry, "per_block_int_scale").floats());
    stated.offsets = {-static_cast<double>(stated.highest + 1) / 2};
    return;
  }
  stated.offsets = Numbers(entry, "offset").values;
  if (!has(entry, "zero_point_shift")) return;
  const std::vector<double> shifts = Numbers(entry, "zero_point_shift").values;
  expect(shifts.size() == stated.offsets.size(), "'zero_point_shift' and 'offset' differ in length");
  std::ranges::transform(stated.offsets, shifts, stated.offsets.begin(), std::plus());
}

void read_scales_of_version_2(const Json& entry, StatedEncoding& stated) {
  const bool is_lpbq = has(entry, "per_block_int_scale");
  const bool is_nested = !is_lpbq && field(entry, "y_scale").is_object();
  const Json& holder = is_nested ? entry["y_scale"] : entry;
  const Numbers scales(holder, is_nested ? "x" : (is_lpbq ? "per_block_int_scale" : "y_scale"));
  stated.scales = scales.floats();
  stated.grid = scales.shape;
  if (is_lpbq || is_nested)
    stated.channel_scales = Numbers(holder, is_nested ? "x_scale" : "per_channel_float_scale").floats();
  if (!is_nested) return;
  const auto is_zero = [](double zero_point) { return zero_point == 0; };
  if (has(holder, "block_size") || (has(holder, "x_zero_point") &&
                                    !std::ranges::all_of(Numbers(holder, "x_zero_point").values, is_zero))) {
    fail(Status::kUnsupported, "its scales are themselves quantised in blocks, or with a zero point");
  }
}

void read_version_2(const Json& entry, StatedEncoding& stated) {
  const std::string type = text(entry, "output_dtype");
  stated.is_float = type == "float16" || type == "bfloat16" || type == "float32" || type == "float";
  if (stated.is_float) return;
  int64_t bits = 2;
  while (bits <= 32 && type != concat("int", bits) && type != concat("uint", bits)) ++bits;
  if (bits > 32) fail(Status::kUnsupported, "the type ", quote(type), " is not supported");
  stated.highest = highest_code(bits);
  read_scales_of_version_2(entry, stated);
  stated.offsets = has(entry, "y_zero_point") ? Numbers(entry, "y_zero_point").values : std::vector{0.0};
  for (double& offset : stated.offsets)
    offset = (type[0] == 'u' ? 0 : -static_cast<double>(stated.highest + 1) / 2) - offset;
  stated.axis = has(entry, "axis") ? integer(entry, "axis", -int64_t{kMaxRank}, kMaxRank) : 1;
  if (has(entry, "block_size")) stated.block_size = integer(entry, "block_size", 0, INT32_MAX);
}

void check(const StatedEncoding& stated) {
  if (stated.is_float) return;
  expect(stated.offsets.size() == 1 || stated.offsets.size() == stated.scales.size(), "it has ",
         stated.scales.size(), " scales, but ", stated.offsets.size(), " offsets");
  for (const Floats* scales : {&stated.scales, &stated.channel_scales}) {
    for (const float scale : *scales) expect(std::isnormal(scale) && scale > 0, "it has the scale ", scale);
  }
  for (const double offset : stated.offsets) {
    expect(offset <= 0 && -offset <= static_cast<double>(stated.highest), "its zero point, ", 0 - offset,
           ", lies outside its codes, 0 to ", stated.highest);
  }
}

}  // namespace

std::vector<StatedEncoding> read_aimet_encodings(std::string_view json) {
  const Json file = parse_json<Json>(json);
  const std::string version = has(file, "version") ? text(file, "version") : "0.4.0";
  const char major = version.size() > 1 && version[1] == '.' ? version[0] : '?';
  if (!version.starts_with("0.") && !version.starts_with("1.0") && !version.starts_with("2.0") &&
      !version.starts_with("2.1")) {
    fail(Status::kUnsupported, "its version is ", quote(version), "; this release reads up to 2.1.0");
  }
  std::vector<StatedEncoding> all;
  std::set<std::string> names;
  const auto add = [&](const std::string& name, const Json& entry) {
    with_context([&] { return "tensor " + quote(name); },
                 [&] {
                   expect(names.insert(name).second, "it is given twice");
                   StatedEncoding& stated = all.emplace_back(StatedEncoding{.name = name});
                   (major == '0' ? read_channels : (major == '1' ? read_version_1 : read_version_2))(entry,
                                                                                                     stated);
                   check(stated);
                 });
  };
  bool has_section = false;
  for (const char* key : {"activation_encodings", "param_encodings", "encodings"}) {
    if (!has(file, key)) continue;
    has_section = true;
    expect(file[key].empty() || (major == '0' ? file[key].is_object() : file[key].is_array()), "in version ",
           quote(version), ", '", key, "' is ", major == '0' ? "an object" : "a list");
    for (const auto& item : file[key].items())
      add(major == '0' ? item.key() : text(item.value(), "name"), item.value());
  }
  expect(has_section, "it has none of 'activation_encodings', 'param_encodings' and 'encodings'");
  return all;
}

}  // namespace staffa
