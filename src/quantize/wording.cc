#include "quantize/wording.h"

#include <cmath>

namespace staffa {

size_t furthest_from_target(const Noises& noises, const Noises& targets) {
  size_t worst = 0;
  for (size_t i = 1; i < noises.size(); ++i)
    worst = noises[i] / targets[i] > noises[worst] / targets[worst] ? i : worst;
  return worst;
}

std::string in_decibels(double noise) { return concat(std::floor(decibels(noise) * 10) / 10 + 0.0, " dB"); }

std::string describe(const Judged& judged) {
  return concat("output ", quote(judged.output),
                judged.label != judged.output ? " (at tensor " + quote(judged.label) + ")" : "");
}

std::string shortfall(const Judged& judged, double noise, double target) {
  return concat(describe(judged), " reaches ", in_decibels(noise), ", short of the target of ",
                decibels(target), ",");
}

std::string on_samples(const Judge& judge) {
  const size_t held_out = judge.held_out_samples();
  if (held_out > 0) return concat("on ", held_out, " held-out samples");
  return judge.samples() == 1 ? "on the calibration sample"
                              : concat("on ", judge.samples(), " of the calibration samples");
}

}  // namespace staffa
