// Scalar floats, which are IEEE's on every Hexagon. They serve only around a user's float32 operator.
#include <hexagon_protos.h>

#include "kernels/kernels.h"

namespace staffa::dsp {
namespace {

template <typename Code>
void decode(const Floats& command, const Code* codes, float* reals, Share share) {
  const float scale = command.scale;
  const int32_t zero_point = command.zero_point;
  for (uint32_t i = share.begin; i < share.end; ++i)
    reals[i] = static_cast<float>(codes[i] - zero_point) * scale;
}

// There is no division, but two corrections by the exact remainder give the same quotient as the host's.
template <typename Code>
void encode(const Floats& command, const float* reals, Code* codes, Share share) {
  constexpr int32_t kHighest = Code(-1);
  constexpr float kShifter = 0x1.8p23F;  // Adding it leaves no bit for a fraction.
  const float scale = command.scale;
  const float reciprocal = command.reciprocal;
  const float limit = scale * 0x1p17F;
  const int32_t zero_point = command.zero_point;
  for (uint32_t i = share.begin; i < share.end; ++i) {
    const float real = __builtin_isnan(reals[i]) ? 0 : Q6_R_sfmin_RR(Q6_R_sfmax_RR(reals[i], -limit), limit);
    float steps = real * reciprocal;
    for (int round = 0; round < 2; ++round)
      steps = Q6_R_sfmpyacc_RR(steps, Q6_R_sfmpynac_RR(real, steps, scale), reciprocal);
    const int32_t code = static_cast<int32_t>((steps + kShifter) - kShifter) + zero_point;
    codes[i] = static_cast<Code>(code < 0 ? 0 : (code > kHighest ? kHighest : code));
  }
}

template <typename Code>
void convert(const Floats& command, const Worker& worker) {
  const Share share = worker.share(command.count);
  if (command.encodes != 0)
    return encode(command, worker.at<float>(command.reals), worker.at<Code>(command.codes), share);
  decode(command, worker.at<Code>(command.codes), worker.at<float>(command.reals), share);
}

}  // namespace

void run(const Floats& command, const Worker& worker) {
  command.is_wide != 0 ? convert<uint16_t>(command, worker) : convert<uint8_t>(command, worker);
}

}  // namespace staffa::dsp
