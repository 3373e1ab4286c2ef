// NumPy's .npy format.
#pragma once

#include <string>
#include <vector>

#include "staffa/staffa.hpp"

namespace staffa::cli {

struct Array {
  // Refers to this array.
  staffa_tensor view() const;
  // Of a float64 array.
  void narrow_to_float32();

  staffa_type type = STAFFA_FLOAT32;
  std::vector<int64_t> shape;
  std::vector<int64_t> byte_strides;  // Empty for C order.
  std::vector<std::byte> bytes;
};

// Fails when the size is beyond all memory.
size_t byte_size(staffa_type type, std::span<const int64_t> shape);

constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Takes either byte order and either order of axes.
Array parse_npy(std::string_view file);

// What comes before a dense tensor's bytes.
std::string npy_header(const staffa_tensor& tensor);

}  // namespace staffa::cli
