#include "comparison/numbers.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "report.h"

namespace staffa::cli {

double element_at(const staffa_tensor& tensor, size_t index) {
  const auto as = [&]<typename T>(T) {
    return static_cast<double>(static_cast<const T*>(tensor.data)[index]);
  };
  switch (tensor.type) {
    case STAFFA_FLOAT32:
      return as(float{});
    case STAFFA_FLOAT64:
      return as(double{});
    case STAFFA_FLOAT16:
      return from_half(static_cast<const uint16_t*>(tensor.data)[index]);
    case STAFFA_INT8:
      return as(int8_t{});
    case STAFFA_INT16:
      return as(int16_t{});
    case STAFFA_UINT16:
      return as(uint16_t{});
    case STAFFA_INT32:
      return as(int32_t{});
    case STAFFA_UINT32:
      return as(uint32_t{});
    case STAFFA_INT64:
      return as(int64_t{});
    case STAFFA_UINT64:
      return as(uint64_t{});
    default:
      return as(uint8_t{});
  }
}

Numbers Numbers::of(const staffa_tensor& tensor) {
  Numbers numbers{.shape = {tensor.shape, tensor.shape + tensor.rank},
                  .is_real = tensor.type == STAFFA_FLOAT32 || tensor.type == STAFFA_FLOAT16 ||
                             tensor.type == STAFFA_FLOAT64};
  numbers.elements.resize(tensor.byte_size / staffa_type_size(tensor.type));
  for (size_t i = 0; i < numbers.elements.size(); ++i) numbers.elements[i] = element_at(tensor, i);
  return numbers;
}

double difference(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(b - a) ? std::numeric_limits<double>::infinity() : b - a;
}

void Agreement::add(double a, double b) {
  const double error = std::abs(difference(a, b));
  add({std::isfinite(a) ? a * a : 0, error * error, error});
}

void Agreement::add(const Agreement& other) {
  signal += other.signal;
  noise += other.noise;
  largest_error = std::max(largest_error, other.largest_error);
}

void Agreement::add_mismatch() { noise = largest_error = std::numeric_limits<double>::infinity(); }

double Agreement::sqnr() const {
  return noise == 0 ? std::numeric_limits<double>::infinity()
                    : 10 * std::log10(std::isfinite(noise) ? signal / noise : 0);
}

}  // namespace staffa::cli
