// What the convolution's kernels for 8 and 16 bits share.
#pragma once

#include "kernels/conv_loops.h"
#include "kernels/requantize.h"

namespace staffa::dsp {

// One block of output channels.
struct Block {
  const Step* step_table;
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

// The block that starts with vector `first`.
inline Block block_at(const Conv& conv, const Worker& worker, uint32_t first, uint32_t steps) {
  const uint32_t lanes = conv.wide_weights != 0 ? kWordLanes / 2 : kWordLanes;  // Channels for each vector.
  return {.step_table = worker.at<Step>(conv.step_table),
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

// The tables of the windows from `pixel` on are read a little later.
inline void fetch_windows(const Block& block, uint32_t pixel) {
  constexpr uint32_t kLinePixels = 16;
  fetch_to_l1(block.window_starts + pixel + kLinePixels);
  fetch_to_l1(block.window_sums + pixel + kLinePixels);
}

// All workers read the same weights, and L2 is shared. So different workers ask for different things, and no
// request stops another.
enum class Fetcher : uint8_t { kWeights, kInput, kResidual };
inline bool is_turn_of(Fetcher fetcher, const Worker& worker) {
  return worker.index + 1 + static_cast<uint32_t>(fetcher) == worker.count;
}

// The blocks run from the last to the first. With very few pixels, each is one worker's alone.
inline void fetch_weights(const Conv& conv, const Worker& worker, const Block& block, uint32_t first,
                          bool has_pixels) {
  const uint32_t vector_bytes = block.steps * kVectorBytes;
  if (conv.band_pixels <= 4) {
    if (has_pixels) fetch(block.weights, conv.block_vectors(first) * vector_bytes);
  } else if (first > 0 && is_turn_of(Fetcher::kWeights, worker)) {
    fetch(block.weights - conv.widest_block * block.steps, conv.widest_block * vector_bytes);
  }
}

// For the band of pixels from `begin` to `end`, the codes of the next one.
inline void fetch_next_band(const Conv& conv, const Worker& worker, uint32_t begin, uint32_t end,
                            uint32_t pixels) {
  if (end == pixels || !is_turn_of(Fetcher::kInput, worker)) return;
  const uint32_t* starts = worker.at<uint32_t>(conv.window_starts);
  const uint32_t window_bytes =
      (conv.windows.rows.kernel - 1) * conv.windows.rows.dilation * conv.windows.row_bytes();
  const uint32_t band_bytes = starts[least(2 * end - begin, pixels) - 1] - starts[end];
  const auto* const start = reinterpret_cast<const uint8_t*>(starts[end]);
  // The planes of wide codes lie too far apart for one box, so this has the low one.
  fetch(start + window_bytes, band_bytes);
}

}  // namespace staffa::dsp
