#include "quantize/search.h"

namespace staffa {

Trial Search::run(Precisions precisions) const {
  Measurement measured = judge.measure(candidate.build(precisions));
  return {std::move(precisions), std::move(measured)};
}

size_t least_that_suffices(size_t too_few, size_t enough, const std::function<bool(size_t)>& suffices,
                           const std::function<bool(size_t, size_t)>& is_close) {
  while (too_few + 1 < enough && !is_close(too_few, enough)) {
    const size_t count = (too_few + enough) / 2;
    (suffices(count) ? enough : too_few) = count;
  }
  return enough;
}

}  // namespace staffa
