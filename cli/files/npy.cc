#include "files/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>

#include "console.h"

namespace staffa::cli {
namespace {

const std::map<std::string_view, staffa_type>& types_by_code() {
  static const std::map<std::string_view, staffa_type> kTypes = {
      {"b1", STAFFA_BOOL},  {"f2", STAFFA_FLOAT16}, {"f4", STAFFA_FLOAT32}, {"f8", STAFFA_FLOAT64},
      {"i1", STAFFA_INT8},  {"i2", STAFFA_INT16},   {"i4", STAFFA_INT32},   {"i8", STAFFA_INT64},
      {"u1", STAFFA_UINT8}, {"u2", STAFFA_UINT16},  {"u4", STAFFA_UINT32},  {"u8", STAFFA_UINT64}};
  return kTypes;
}

[[noreturn]] void fail_as_malformed() { fail("its .npy header is cut short or malformed"); }

// What follows a key in the header, which is a Python dictionary.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  if (start == std::string_view::npos) fail_as_malformed();
  return header.substr(start);
}

std::vector<int64_t> parse_shape(std::string_view text) {
  if (!text.starts_with('(')) fail_as_malformed();
  std::vector<int64_t> shape;
  // Python 2 wrote an L after each number.
  for (size_t at = text.find_first_not_of(" ,", 1); at < text.size();
       at = text.find_first_not_of(" ,L", at)) {
    if (text[at] == ')') return shape;
    const auto [end, error] =
        std::from_chars(text.data() + at, text.data() + text.size(), shape.emplace_back());
    if (error != std::errc() || shape.back() < 0) break;
    at = end - text.data();
  }
  fail_as_malformed();
}

// Removes the header from the front of `file`.
std::string_view take_header(std::string_view& file) {
  constexpr size_t kVersionEnd = kNpyMagic.size() + 2;
  if (!file.starts_with(kNpyMagic) || file.size() < kVersionEnd + 4) fail_as_malformed();
  const int version = static_cast<unsigned char>(file[kNpyMagic.size()]);
  if (version < 1 || version > 3) fail("it has .npy format {}, and Staffa reads 1 to 3", version);
  const size_t length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &file[kVersionEnd], length_bytes);
  file.remove_prefix(kVersionEnd + length_bytes);
  if (length > file.size()) fail_as_malformed();
  const std::string_view header = file.substr(0, length);
  file.remove_prefix(length);
  return header;
}

}  // namespace

size_t byte_size(staffa_type type, std::span<const int64_t> shape) {
  auto size = static_cast<int64_t>(staffa_type_size(type));
  for (const int64_t dimension : shape) {
    if (__builtin_mul_overflow(size, std::max<int64_t>(dimension, 1), &size)) {
      fail("the shape [{}] is too large", fmt::join(shape, ", "));
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : size;
}

staffa_tensor Array::view() const {
  staffa_tensor described = tensor(type, shape, bytes.data(), bytes.size());
  if (!byte_strides.empty()) described.byte_strides = byte_strides.data();
  return described;
}

void Array::narrow_to_float32() {
  const std::span wide(reinterpret_cast<const double*>(bytes.data()), bytes.size() / sizeof(double));
  std::vector<std::byte> narrow(wide.size() * sizeof(float));
  std::ranges::transform(wide, reinterpret_cast<float*>(narrow.data()),
                         [](double x) { return static_cast<float>(x); });
  bytes = std::move(narrow);
  type = STAFFA_FLOAT32;
  for (int64_t& stride : byte_strides) stride /= 2;
}

Array parse_npy(std::string_view file) {
  const std::string_view header = take_header(file);
  const std::string_view description = value_of(header, "descr");
  // Such as '<f4'.
  const bool plain = description.size() >= 5 && description[4] == description[0];
  const auto type = types_by_code().find(plain ? description.substr(2, 2) : "");
  if (type == types_by_code().end()) {
    fail("its element type, {}, is not a plain number",
         printable(description.substr(0, description.find(", '"))));
  }
  Array array{.type = type->second, .shape = parse_shape(value_of(header, "shape"))};
  const size_t size = byte_size(array.type, array.shape);
  if (file.size() != size) {
    fail("a {} array of shape [{}] needs {} bytes, but it holds {}", staffa_type_name(array.type),
         fmt::join(array.shape, ", "), size, file.size());
  }
  const auto data = std::as_bytes(std::span(file));
  array.bytes.assign(data.begin(), data.end());

  const auto element = static_cast<int64_t>(staffa_type_size(array.type));
  if (description[1] == '>') {
    for (auto at = array.bytes.begin(); at != array.bytes.end(); at += element) {
      std::reverse(at, at + element);
    }
  }
  if (value_of(header, "fortran_order").starts_with("True")) {
    int64_t stride = element;
    for (const int64_t dimension : array.shape) {
      array.byte_strides.push_back(std::exchange(stride, stride * dimension));
    }
  }
  return array;
}

std::string npy_header(const staffa_tensor& tensor) {
  constexpr size_t kAlignment = 64;
  constexpr size_t kPrefix = kNpyMagic.size() + 4;
  const auto type =
      std::ranges::find_if(types_by_code(), [&](const auto& entry) { return entry.second == tensor.type; });
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  staffa_type_size(tensor.type) == 1 ? '|' : '<', type->first,
                  fmt::join(std::span(tensor.shape, tensor.rank), ", "), tensor.rank == 1 ? "," : "");
  text.append(kAlignment - 1 - (kPrefix + text.size()) % kAlignment, ' ') += '\n';
  return std::string(kNpyMagic) + '\1' + '\0' + static_cast<char>(text.size() % 256) +
         static_cast<char>(text.size() / 256) + text;
}

}  // namespace staffa::cli
