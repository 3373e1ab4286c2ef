// Finds where a function bends, and lays the polynomials of a Curve there.
#include <cstdlib>

#include "base/arithmetic.h"
#include "passes/table_target.h"

namespace staffa {
namespace {

using Polynomial = std::array<double, 4>;  // From the constant term up.

constexpr int32_t kSegmentUnits = 1 << 16;
constexpr int32_t kLongestStep = 1024;

// The last code from `good` towards `bad` at which `holds` does.
int32_t bisect(int32_t good, int32_t bad, const auto& holds) {
  while (std::abs(bad - good) > 1) {
    const int32_t middle = (good + bad) / 2;
    (holds(middle) ? good : bad) = middle;
  }
  return good;
}

// Newton's divided differences.
Polynomial interpolate(std::span<const double> places, Polynomial values) {
  for (size_t order = 1; order < places.size(); ++order) {
    for (size_t i = places.size() - 1; i >= order; --i)
      values[i] = (values[i] - values[i - 1]) / (places[i] - places[i - order]);
  }
  Polynomial terms{};
  for (size_t i = places.size(); i-- > 0;) {
    for (size_t power = terms.size() - 1; power > 0; --power)
      terms[power] = terms[power - 1] - places[i] * terms[power];
    terms[0] = values[i] - places[i] * terms[0];
  }
  return terms;
}

class CurveFitter {
 public:
  CurveFitter(const TableTarget& target, bool is_smooth)
      : target_(target), is_smooth_(is_smooth), slack_(target.output().is_wide ? 0.25 : 0.03) {
    curve_.output = target.output();
    curve_.first = std::min(flat_until(0, UINT16_MAX), UINT16_MAX - 1);
  }

  // Without a slope, it costs less to run.
  bool end_flat() {
    curve_.last = std::max(flat_until(UINT16_MAX, 0), curve_.first + 1);
    return fit(target_.limited(UINT16_MAX));
  }

  bool end_rising() {
    const auto is_in_range = [&](int32_t code) { return target_.exact(code) < curve_.output.high; };
    const int32_t end =
        is_in_range(UINT16_MAX) ? UINT16_MAX : bisect(curve_.first, UINT16_MAX, is_in_range) + 1;
    if (end <= curve_.first + 1) return false;
    curve_.last = bisect(end - 1, curve_.first, [&](int32_t code) { return is_straight(code, end); });
    const double start = target_.exact(curve_.last);
    const double slope = (target_.exact(end) - start) * target_.fineness() / (end - curve_.last);
    if (slope < 0 || slope > UINT16_MAX) return false;
    curve_.slope_bits = 15;
    while (slope * power_of_two(curve_.slope_bits) > UINT16_MAX) --curve_.slope_bits;
    curve_.slope = static_cast<int32_t>(round_to_int(slope * power_of_two(curve_.slope_bits)));
    return fit(start);
  }

  const Curve& curve() const { return curve_; }

 private:
  // How far from one end of the input's range towards the other the output stays the same.
  int32_t flat_until(int32_t start, int32_t end) const {
    const double level = target_.limited(start);
    const auto is_level = [&](int32_t code) { return std::abs(target_.limited(code) - level) <= slack_; };
    // A function may leave that level and come back, as Swish does just below zero, so the steps are short
    // there.
    const int32_t zero = target_.from().zero_point();
    for (int32_t code = start; code != end;) {
      const int32_t step = std::min({std::abs(code - zero) / 2 + 1, std::abs(end - code), kLongestStep});
      const int32_t next = end > start ? code + step : code - step;
      if (!is_level(next)) return bisect(code, next, is_level);
      code = next;
    }
    return end;
  }

  // It looks most closely near `start`, where the curve has just ended.
  bool is_straight(int32_t start, int32_t end) const {
    const double level = target_.exact(start);
    const double slope = (target_.exact(end) - level) / (end - start);
    for (int32_t distance = (end - start) / 2; distance > 0; distance /= 2) {
      if (std::abs(target_.exact(start + distance) - level - slope * distance) > slack_) return false;
    }
    return true;
  }

  // Through Chebyshev's nodes, in 16-bit steps. The outer segments are only partly used, and meet the lines.
  Polynomial polynomial(int32_t segment, double last_value) const {
    const double end = 2.0 * (curve_.last - curve_.first) * curve_.stretch / kSegmentUnits - 2 * segment;
    if (end < -1) return {};
    const double high = std::min(end, 1.0);
    const double low = segment == 0 ? 0 : std::min(-1.0, high - 1);
    std::vector places = curve_.output.is_wide ? std::vector{-0.92388, -0.38268, 0.38268, 0.92388}
                                               : std::vector{-0.86603, 0.0, 0.86603};
    Polynomial values{};
    for (size_t i = 0; i < places.size(); ++i) {
      places[i] = low + (places[i] + 1) / 2 * (high - low);
      values[i] = target_.exact(curve_.first + (segment + places[i] / 2) * kSegmentUnits / curve_.stretch);
    }
    if (segment == 0) std::tie(places[0], values[0]) = std::pair(low, target_.limited(0));
    if (end < 1) std::tie(places.back(), values[places.size() - 1]) = std::pair(high, last_value);
    // Bits are dropped by rounding down.
    for (double& value : values) value = (value + 0.5) * target_.fineness();
    return interpolate(places, values);
  }

  bool fit(double last_value) {
    constexpr int32_t kLastPosition = (2 * Curve::kSegments - 1) * (kSegmentUnits / 2) - 1;
    curve_.stretch = std::min(kLastPosition / (curve_.last - curve_.first), UINT16_MAX);
    std::array<Polynomial, Curve::kSegments> polynomials{};
    double largest = 0;
    for (int32_t i = 0; i < Curve::kSegments; ++i) {
      Polynomial& terms = polynomials[i] = polynomial(i, last_value);
      const int64_t base = round_to_int(std::clamp<double>(terms[0], 0, UINT16_MAX));
      curve_.segments[i].base = static_cast<int16_t>(base - Curve::kMiddle);
      terms[0] -= static_cast<double>(base);
      largest = std::max(largest,
                         std::abs(terms[0]) + std::abs(terms[1]) + std::abs(terms[2]) + std::abs(terms[3]));
    }
    // No sum may pass 16 bits, whichever way its terms are rounded.
    constexpr double kRoom = INT16_MAX - 8;
    if (largest > kRoom) return false;
    curve_.fraction_bits = curve_.output.is_wide ? 8 : 0;
    while (largest * power_of_two(curve_.fraction_bits) > kRoom) --curve_.fraction_bits;
    for (int32_t i = 0; i < Curve::kSegments; ++i) {
      std::ranges::transform(polynomials[i], curve_.segments[i].terms.begin(), [&](double term) {
        return static_cast<int16_t>(round_to_int(term * power_of_two(curve_.fraction_bits)));
      });
    }

    return is_accurate();
  }

  bool is_accurate() const {
    // Rounding to 8 bits would hide an error at most codes.
    Curve fine = curve_;
    fine.output = {0, 0, UINT16_MAX, true};
    const double rounding = curve_.output.is_wide ? 0 : 0.5;
    const auto holds_between = [&](int32_t from, int32_t to, int32_t places) {
      for (int32_t i = 0; i <= places; ++i) {
        const int32_t code = from + (to - from) * i / places;
        const double result =
            std::clamp<double>(fine(code) / target_.fineness() - rounding, 0, curve_.output.high);
        if (!target_.is_near(code, result, target_.tolerance() - rounding)) return false;
      }
      return true;
    };
    if (!holds_between(curve_.first, curve_.last, 16 * Curve::kSegments - 1) ||
        !holds_between(0, curve_.first, 32) || !holds_between(curve_.last, UINT16_MAX, 64)) {
      return false;
    }
    // With few fraction bits, the rounding of the terms could be worse at a code that was not tried.
    const bool is_coarse = curve_.output.is_wide && curve_.fraction_bits < 2;
    return (is_smooth_ && !is_coarse) || target_.is_followed_by(curve_, target_.tolerance());
  }

  const TableTarget& target_;
  bool is_smooth_;
  double slack_;  // How far the function may be from the two lines, in the output's steps.
  Curve curve_{};
};

}  // namespace

std::optional<Curve> fit_curve(const TableTarget& target, bool is_smooth) {
  CurveFitter fitter(target, is_smooth);
  return fitter.end_flat() || fitter.end_rising() ? std::optional(fitter.curve()) : std::nullopt;
}

}  // namespace staffa
