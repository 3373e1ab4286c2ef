// The function that a table with a 16-bit input or output stands for, and how closely a table follows it.
#pragma once

#include "ops/curve.h"
#include "passes/fixed_point_rules.h"

namespace staffa {

class TableTarget {
 public:
  TableTarget(const Encoding& from, const Encoding& to, const RealFunction& function)
      : from_(from), to_(to), function_(function) {}

  const Encoding& from() const { return from_; }
  int32_t highest_input() const { return static_cast<int32_t>(from_.highest()); }
  OutputCodes output() const { return {0, 0, static_cast<int32_t>(to_.highest()), to_.is_wide()}; }
  // Tables compute 16 bits for either output. This many of those steps make one of the output's.
  double fineness() const { return to_.is_wide() ? 1 : 256; }

  // In the output's codes, not rounded, and limited only to keep it finite.
  double exact(double code) const {
    const double steps =
        function_(static_cast<float>(code - from_.zero_point()) * from_.scale()) / double{to_.scale()};
    return (steps == steps ? std::clamp(steps, -0x1p40, 0x1p40) : 0) + to_.zero_point();
  }
  double limited(double code) const { return std::clamp<double>(exact(code), 0, output().high); }

  // Whether `result` is within `steps` of what the function gives somewhere within one step of `code`.
  bool is_near(int32_t code, double result, double steps) const {
    const double middle = limited(code);
    if (result >= middle - steps && result <= middle + steps) return true;
    const auto [least, most] = std::minmax({limited(code - 1), middle, limited(code + 1)});
    return result >= least - steps && result <= most + steps;
  }

  bool is_followed_by(const auto& table, double steps) const {
    for (int32_t code = 0; code <= highest_input(); ++code) {
      if (!is_near(code, table(code), steps)) return false;
    }
    return true;
  }

  // The steps that a table may be off by.
  double tolerance() const { return to_.is_wide() ? 1.5 : 0.6; }

 private:
  const Encoding& from_;
  const Encoding& to_;
  const RealFunction& function_;
};

// A Curve that is within the tolerance, if there is one. A smooth function is only checked
// at some codes, which saves most of the time.
std::optional<Curve> fit_curve(const TableTarget& target, bool is_smooth);

}  // namespace staffa
