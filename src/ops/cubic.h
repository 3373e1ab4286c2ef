// The cubic convolution filter that Resize and GridSample share.
#pragma once

namespace staffa {

// The weight of a sample at `distance` >= 0. `a` is the filter's slope at distance one.
constexpr double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

}  // namespace staffa
