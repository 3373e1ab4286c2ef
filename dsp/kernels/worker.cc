#include "kernels/kernels.h"

namespace staffa::dsp {

Share Worker::share(uint32_t items, uint32_t turn) const {
  const uint32_t place = turn == 0 ? index : (index + turn) % count;
  const uint32_t each = items / count;
  const uint32_t larger_parts = items - each * count;
  const uint32_t begin = place * each + least(place, larger_parts);
  return {begin, begin + each + (place < larger_parts ? 1 : 0)};
}

}  // namespace staffa::dsp
