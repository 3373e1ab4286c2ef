// Softmax, in scalar code.
#include "kernels/kernels.h"

namespace staffa::dsp {

void run(const Softmax& softmax, const Worker& worker) {
  const uint32_t* exp = worker.at<uint32_t>(softmax.exp);
  const uint64_t numerator = uint64_t{softmax.numerator_high} << 32 | softmax.numerator_low;
  const uint32_t inner = softmax.inner;
  const uint32_t end = softmax.length * inner;
  const OutputCodes codes = softmax.codes;
  for_each_row(worker, softmax.outer, inner, [&](uint32_t, uint32_t outer, uint32_t position) {
    const uint8_t* input = worker.at(softmax.input) + outer * end + position;
    uint8_t* __restrict output = worker.at(softmax.output) + outer * end + position;
    uint8_t largest = 0;
    for (uint32_t i = 0; i < end; i += inner) largest = input[i] > largest ? input[i] : largest;
    // The cast keeps the index inside the table even if the host changes the input meanwhile.
    const auto exp_at = [&](uint32_t i) { return exp[static_cast<uint8_t>(largest - input[i])]; };
    uint64_t sum = 0;
    for (uint32_t i = 0; i < end; i += inner) sum += exp_at(i);
    const auto factor = static_cast<uint32_t>(sum > 0 ? numerator / sum : 0);
    for (uint32_t i = 0; i < end; i += inner) {
      const auto code =
          static_cast<int32_t>(((uint64_t{exp_at(i)} * factor + (1U << 31)) >> 32) + codes.zero_point);
      output[i] =
          static_cast<uint8_t>(code < codes.low ? codes.low : (code > codes.high ? codes.high : code));
    }
  });
}

}  // namespace staffa::dsp
