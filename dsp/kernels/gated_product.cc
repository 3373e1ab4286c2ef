// x * sigmoid(x) * y, to 15 significant bits.
#include "kernels/short_floats.h"

namespace staffa::dsp {
namespace {

// 1 / (1 + x) for x from 0 to 1, both in Q15. A parabola gives it to 1 / 99, and Newton's step squares that.
[[gnu::always_inline]] inline Vector reciprocal_of_one_plus(Vector x) {
  const Vector slope = Q6_Vh_vadd_VhVh(multiply_q15(halfwords(10592), x), halfwords(-26479));
  const Vector guess = Q6_Vh_vadd_VhVh(multiply_q15(slope, x), halfwords(32437));
  // The halfword wraps, so 0x8000 serves as one.
  const Vector error = Q6_Vh_vsub_VhVh(Q6_Vh_vsub_VhVh(halfwords(0x8000), guess), multiply_q15(guess, x));
  return Q6_Vh_vadd_VhVh_sat(guess, multiply_q15(guess, error));
}

[[gnu::always_inline]] inline VectorPair gated(const ShortFloats& x, const ShortFloats& y) {
  constexpr int32_t kHalfOfLog2E = 23637;
  const Vector x_exponents = x.exponents();
  const Vector y_exponents = y.exponents();
  // e^-|x| is `power` halved `halvings` times. Beyond these exponents it is 1 or 0.
  const Vector held = Q6_Vh_vmin_VhVh(Q6_Vh_vmax_VhVh(x_exponents, halfwords(110)), halfwords(139));
  const Vector in_twos = multiply_q15(x.mantissas(), halfwords(kHalfOfLog2E));
  const Vector halvings =
      Q6_Vh_vlsr_VhVh(in_twos, Q6_Vh_vmin_VhVh(Q6_Vh_vsub_VhVh(halfwords(140), held), halfwords(15)));
  const Vector power = half_to_the_short(
      Q6_V_vand_VV(Q6_Vh_vasl_VhVh(in_twos, Q6_Vh_vsub_VhVh(held, halfwords(125))), halfwords(INT16_MAX)));
  const Vector rising =
      reciprocal_of_one_plus(Q6_Vh_vlsr_VhVh(power, Q6_Vh_vmin_VhVh(halvings, halfwords(15))));

  const HVX_VectorPred falls = Q6_Q_vcmp_gt_VhVh(Q6_V_vzero(), x.high);
  const Vector sigmoid = Q6_V_vmux_QVV(falls, multiply_q15(power, rising), rising);
  const Vector product = multiply_q15(multiply_q15(x.mantissas(), y.mantissas()), sigmoid);
  const Vector exponents = Q6_Vh_condnac_QVhVh(
      falls, Q6_Vh_vsub_VhVh(Q6_Vh_vadd_VhVh(x_exponents, y_exponents), halfwords(kExponentBias)), halvings);
  const HVX_VectorPred has_zero = Q6_Q_vcmp_eq_VhVh(Q6_Vh_vmin_VhVh(x_exponents, y_exponents), Q6_V_vzero());
  const HVX_VectorPred is_spoilt =
      Q6_Q_vcmp_eq_VhVh(Q6_Vh_vmax_VhVh(x_exponents, y_exponents), halfwords(255));
  return widen_shorts(Q6_V_vand_QnV(has_zero, product), exponents, Q6_V_vxor_VV(x.high, y.high),
                      Q6_V_vand_QV(is_spoilt, halfwords(kNanBits >> 16)));
}

[[gnu::noinline]] void gate_vectors(const Vector* __restrict x, const Vector* __restrict y,
                                    Vector* __restrict output, uint32_t turns) {
#pragma nounroll
  for (; turns > 0; --turns, x += 4, y += 4, output += 4) {
    const VectorPair early = gated(ShortFloats::of(x[0], x[1]), ShortFloats::of(y[0], y[1]));
    const VectorPair late = gated(ShortFloats::of(x[2], x[3]), ShortFloats::of(y[2], y[3]));
    output[0] = Q6_V_lo_W(early);
    output[1] = Q6_V_hi_W(early);
    output[2] = Q6_V_lo_W(late);
    output[3] = Q6_V_hi_W(late);
  }
}

}  // namespace

void run(const GatedProduct& gate, const Worker& worker) {
  constexpr uint32_t kTurnBytes = 4 * kVectorBytes;
  const uint32_t bytes = gate.count * sizeof(float);
  const Share share = worker.share(bytes / kTurnBytes);
  const uint32_t start = share.begin * kTurnBytes;
  gate_vectors(worker.at<Vector>(gate.x + start), worker.at<Vector>(gate.y + start),
               worker.at<Vector>(gate.output + start), share.end - share.begin);
  if (worker.index + 1 < worker.count) return;
#pragma nounroll
  for (uint32_t done = share.end * kTurnBytes; done < bytes; done += 2 * kVectorBytes) {
    const auto both = [&](Ref tensor) {
      const auto* vectors = worker.at<Vector>(tensor + done);
      return ShortFloats::of(vectors[0], vectors[1]);
    };
    const VectorPair result = gated(both(gate.x), both(gate.y));
    store_two(worker.at(gate.output + done), Q6_V_lo_W(result), Q6_V_hi_W(result), bytes - done);
  }
}

}  // namespace staffa::dsp
