// What the convolution's kernels for 8 and 16 bits share.
#pragma once

#include "kernels/requantize.h"

namespace staffa::dsp {

// One block of output channels.
struct Block {
  const uint32_t* step_offsets;
  const uint32_t* window_starts;
  const uint32_t* window_sums;
  const Vector* weights;
  const ChannelVectors* channels;
  uint8_t* output;
  uint32_t steps;
  uint32_t width;  // In channels.
  uint32_t output_pitch;
  OutputCodes codes;
};

// What a kernel may take for granted of a layer's channels.
enum class Channels : uint8_t {
  kAny,
  kUniform,  // See `Conv::uniform`.
  kShort,    // Uniform, and with the short rescale.
};

template <Channels kChannels>
Vector start_sum(const ChannelVectors& channels, Vector window_sum) {
  if constexpr (kChannels != Channels::kAny) {
    return Q6_Vw_vsub_VwVw(as_vector(channels.bias), window_sum);
  } else {
    return Q6_Vw_vsub_VwVw(as_vector(channels.bias),
                           Q6_Vw_vmpyie_VwVuh(window_sum, as_vector(channels.weight_zero_point)));
  }
}

template <uint32_t kPixels, uint32_t kVectors, bool kPaired>
[[gnu::always_inline]] inline void multiply(const Vector* weights, const uint32_t* offsets, uint32_t steps,
                                            const uint8_t* const* windows, Vector* sums) {
  constexpr uint32_t kTogether = kPaired ? 2 : 1;
  __builtin_assume(steps >= kTogether);
#pragma nounroll
  for (uint32_t left = steps / kTogether; left > 0;
       --left, offsets += kTogether, weights += kTogether * kVectors) {
    const uint32_t offset = *offsets;
#pragma unroll
    for (uint32_t p = 0; p < kPixels; ++p) {
      const uint64_t codes = kPaired ? *reinterpret_cast<const uint64_t*>(windows[p] + offset)
                                     : *reinterpret_cast<const uint32_t*>(windows[p] + offset);
#pragma unroll
      for (uint32_t i = 0; i < kTogether * kVectors; ++i) {
        Vector& sum = sums[p * kVectors + i % kVectors];
        sum = Q6_Vuw_vrmpyacc_VuwVubRub(sum, weights[i], static_cast<int32_t>(codes >> (i / kVectors * 32)));
      }
    }
  }
}

// The block that starts with vector `first`.
inline Block block_at(const Conv& conv, const Worker& worker, uint32_t first, uint32_t steps) {
  const uint32_t lanes = conv.wide_weights != 0 ? kWordLanes / 2 : kWordLanes;  // Channels for each vector.
  return {.step_offsets = worker.at<uint32_t>(conv.step_offsets),
          .window_starts = worker.at<uint32_t>(conv.window_starts),
          .window_sums = worker.at<uint32_t>(conv.window_sums),
          .weights = worker.at<Vector>(conv.weights) + first * steps,
          .channels = worker.at<ChannelVectors>(conv.channel_vectors) + first,
          .output = worker.at(conv.output) + first * lanes * code_bytes(conv.codes.is_wide),
          .steps = steps,
          .width = least(conv.block_vectors(first) * lanes, conv.channels - first * lanes),
          .output_pitch = conv.output_pitch,
          .codes = conv.codes};
}

}  // namespace staffa::dsp
