#include "kernels/kernels.h"

namespace staffa::dsp {

Share Worker::share(uint32_t items, uint32_t turn) const {
  // The DSP divides in software.
  const bool is_power_of_two = (count & (count - 1)) == 0;
  const uint32_t place = is_power_of_two ? (index + turn) & (count - 1) : (index + turn) % count;
  const uint32_t each = is_power_of_two ? items >> __builtin_ctz(count) : items / count;
  const uint32_t larger_parts = items - each * count;
  const uint32_t begin = place * each + least(place, larger_parts);
  return {begin, begin + each + (place < larger_parts ? 1 : 0)};
}

}  // namespace staffa::dsp
