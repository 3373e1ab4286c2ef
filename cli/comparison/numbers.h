// A tensor's elements as plain numbers, whatever its type.
#pragma once

#include "elements.h"

namespace staffa::cli {

struct Numbers {
  static Numbers of(const staffa_tensor& tensor);

  std::vector<int64_t> shape;
  std::vector<double> elements;
  bool is_real = true;
};

// The energies of A's values, and of B's difference from them.
struct Agreement {
  void add(double a, double b);
  void add(const Agreement& other);
  // For tensors of different shapes.
  void add_mismatch();
  // In decibels. Infinite where the two are the same.
  double sqnr() const;

  double signal = 0;
  double noise = 0;
  double largest_error = 0;
};

// b - a. It is 0 where both are NaN or the same infinity, and infinite where only one is.
double difference(double a, double b);

}  // namespace staffa::cli
