// A change of unit for kernels that compute in 32 bits between their input's codes and their output's.
#pragma once

#include "ops/fixed_point.h"

namespace staffa {

// Multiplies by multiplier * 2^(shift - 31). Results stay within kLimit, so three of them can be added.
struct SaturatingFactor {
  static constexpr int32_t kLimit = 1 << 29;
  static constexpr int32_t kCodeShift = 14;

  // The least shift at which a factor's multiplier is at most 2^30.
  static int32_t shift_for(double factor);
  static int32_t multiplier_for(double factor, int32_t shift);
  static SaturatingFactor of(double factor) {
    return {multiplier_for(factor, shift_for(factor)), shift_for(factor)};
  }

  static int32_t raised(int32_t x, int32_t shift) {
    return std::clamp(x, -(kLimit >> shift), kLimit >> shift) * (1 << shift);
  }
  int32_t operator()(int32_t x) const { return raised(multiply_q31(x, multiplier), shift); }

  int32_t multiplier;
  int32_t shift;
};

// From a code to a number of units.
struct CodesToUnits {
  static CodesToUnits of(const Encoding& encoding, double unit);

  int32_t operator()(int32_t code) const {
    return factor((code - zero_point) * (1 << SaturatingFactor::kCodeShift));
  }

  int32_t zero_point;
  SaturatingFactor factor;
};

struct UnitsToCodes {
  static UnitsToCodes of(double unit, const Encoding& encoding) {
    return {SaturatingFactor::of(unit / encoding.scale()), OutputCodes::of(encoding, {})};
  }

  int32_t operator()(int32_t units) const { return codes.code(factor(units)); }

  SaturatingFactor factor;
  OutputCodes codes;
};

}  // namespace staffa
