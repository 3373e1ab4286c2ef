#include "comparison/numbers.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace staffa::cli {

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
