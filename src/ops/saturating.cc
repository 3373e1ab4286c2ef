#include "ops/saturating.h"

#include "base/arithmetic.h"

namespace staffa {

int32_t SaturatingFactor::shift_for(double factor) {
  constexpr int32_t kMostShift = 29;
  int32_t shift = 0;
  while (shift < kMostShift && 2 * factor > power_of_two(shift)) ++shift;
  return shift;
}

int32_t SaturatingFactor::multiplier_for(double factor, int32_t shift) {
  constexpr int64_t kMost = 1 << 30;
  return static_cast<int32_t>(std::clamp(round_to_int(factor * power_of_two(31 - shift)), -kMost, kMost));
}

CodesToUnits CodesToUnits::of(const Encoding& encoding, double unit) {
  return {encoding.zero_point(),
          SaturatingFactor::of(encoding.scale() / unit / power_of_two(SaturatingFactor::kCodeShift))};
}

}  // namespace staffa
