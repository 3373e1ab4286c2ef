// The phrases in which the quantiser tells what it measured.
#pragma once

#include "quantize/judge.h"

namespace staffa {

size_t furthest_from_target(const Noises& noises, const Noises& targets);

// "31.5 dB", rounded down.
std::string in_decibels(double noise);
// "output 'y' (at tensor 'scores')".
std::string describe(const Judged& judged);
// "output 'y' reaches 14.0 dB, short of the target of 23,".
std::string shortfall(const Judged& judged, double noise, double target);
// "on 16 held-out samples".
std::string on_samples(const Judge& judge);

}  // namespace staffa
