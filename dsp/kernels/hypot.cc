// See `src/ops/hypot.h` for the arithmetic.
#include "kernels/units.h"

namespace staffa::dsp {
namespace {

[[gnu::always_inline]] inline Vector turned(Vector x, Vector y) {
#pragma unroll
  for (int32_t turn = 0; turn < Hypot::kTurns; ++turn) {
    const Vector part = Q6_Vw_vasr_VwR(x, turn);
    x = Q6_Vw_vasracc_VwVwR(x, y, turn);
    y = Q6_Vuw_vabsdiff_VwVw(y, part);
  }
  return x;
}

}  // namespace

void run(const Hypot& given, const Worker& worker) {
  const Hypot hypot = given;
  const Share blocks = worker.share(blocks_for(hypot.count));
  for (uint32_t at = blocks.begin * kWordLanes; at < blocks.end * kWordLanes; at += kWordLanes) {
    const auto side = [&](uint32_t i) {
      return Q6_Vw_vabs_Vw(read_units(worker, hypot.inputs[i], at, hypot.factors[i]));
    };
    Vector length = turned(side(0), side(1));
    if (hypot.floor > 0) length = turned(length, Q6_V_vsplat_R(hypot.floor));
    write_steps(worker, hypot.output, at, rounded_shift(length, Hypot::kFractionBits), hypot.count - at);
  }
}

}  // namespace staffa::dsp
