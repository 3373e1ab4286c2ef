#include "base/portable_math.h"

#include <cstdint>
#include <limits>
#include <numbers>

namespace staffa {
namespace {

using Limits = std::numeric_limits<double>;

}  // namespace

double portable_exp(double x) {
  constexpr int kHalvings = 8;
  if (x < -104) return 0;  // Both limits lie beyond float32.
  if (x > 104) return Limits::infinity();
  const double small = x / (1 << kHalvings);
  double value = 1;
  for (int term = 14; term > 0; --term) value = 1 + value * small / term;
  for (int i = 0; i < kHalvings; ++i) value *= value;
  return value;
}

double portable_log(double x) {
  if (x == 0) return -Limits::infinity();
  if (!(x > 0)) return Limits::quiet_NaN();
  if (x == Limits::infinity()) return x;
  int exponent = 0;
  for (; x > 1.5; ++exponent) x /= 2;
  for (; x < 0.75; --exponent) x *= 2;
  // log x = 2 atanh z
  const double z = (x - 1) / (x + 1);
  double sum = 0;
  for (int odd = 25; odd > 0; odd -= 2) sum = sum * z * z + 1.0 / odd;
  return 2 * z * sum + exponent * std::numbers::ln2;
}

double portable_pow(double base, double exponent) {
  if (exponent == 0 || base == 1) return 1;
  const double size = portable_exp(exponent * portable_log(base < 0 ? -base : base));
  // From 2^53 on, every double is an even integer.
  if (!(base < 0) || !(exponent > -0x1p53 && exponent < 0x1p53)) return size;
  const auto whole = static_cast<int64_t>(exponent);
  if (static_cast<double>(whole) != exponent) return Limits::quiet_NaN();
  return whole % 2 == 0 ? size : -size;
}

double portable_erf(double x) {
  if (x > 6 || x < -6) return x > 0 ? 1 : -1;
  // This series has no alternating signs, so nothing cancels.
  double sum = 1;
  for (int odd = 301; odd > 1; odd -= 2) sum = 1 + sum * 2 * x * x / odd;
  return 2 * std::numbers::inv_sqrtpi * x * portable_exp(-x * x) * sum;
}

}  // namespace staffa
