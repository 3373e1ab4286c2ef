// Convolution and fully connected layers, with output channels in the lanes. A tile is kPixels by kVectors
// of 32 channels; its inner loop issues two `vrmpy` in every packet, which is the most that HVX can.
#include "kernels/requantize.h"

namespace staffa::dsp {
namespace {

// One block of output channels.
struct Block {
  const uint8_t* input;
  const uint32_t* step_offsets;
  const Conv::WindowEntry* entries;
  const Vector* weights;
  const ChannelVectors* channels;
  uint8_t* output;
  uint32_t steps;
  uint32_t width;  // In channels.
  uint32_t output_pitch;
  OutputCodes codes;
};

template <bool kUniform>
Vector start_sum(const ChannelVectors& channels, int32_t first_zero_point, uint32_t window_sum) {
  if constexpr (kUniform) {
    return Q6_Vw_vsub_VwVw(as_vector(channels.bias),
                           Q6_V_vsplat_R(static_cast<int32_t>(window_sum * first_zero_point)));
  } else {
    return Q6_Vw_vmpyieacc_VwVwVuh(as_vector(channels.bias),
                                   Q6_V_vsplat_R(static_cast<int32_t>(0 - window_sum)),
                                   as_vector(channels.weight_zero_point));
  }
}

template <bool kUniform>
Vector to_steps(const ChannelVectors& channels, Vector sums) {
  if constexpr (kUniform) {
    return multiply_q31(sums, as_vector(channels.multiplier));
  } else {
    return rescale(sums, as_vector(channels.multiplier), as_vector(channels.shift));
  }
}

// For output that whole vectors would overrun. `codes` holds pixels that lie `stride` bytes apart.
[[gnu::noinline]] void store_pixels(const Block& block, uint8_t* output, const Vector* codes, uint32_t pixels,
                                    uint32_t stride) {
  const HVX_VectorPred mask = first_bytes(block.width);
  const auto* from = reinterpret_cast<const uint8_t*>(codes);
  for (uint32_t p = 0; p < pixels; ++p) {
    store_masked(output + p * block.output_pitch, load(from + p * stride), mask);
  }
}

template <uint32_t kPixels, uint32_t kVectors>
[[gnu::always_inline]] inline void multiply(const Block& block, const uint8_t* const* windows, Vector* sums) {
  const Vector* weights = block.weights;
  const uint32_t* offsets = block.step_offsets;
  const uint32_t steps = block.steps;
  __builtin_assume(steps > 0);
#pragma nounroll
  for (uint32_t step = 0; step < steps; ++step, weights += kVectors) {
    const uint32_t offset = offsets[step];
#pragma unroll
    for (uint32_t p = 0; p < kPixels; ++p) {
      const int32_t codes = *reinterpret_cast<const int32_t*>(windows[p] + offset);
#pragma unroll
      for (uint32_t v = 0; v < kVectors; ++v) {
        sums[p * kVectors + v] = Q6_Vuw_vrmpyacc_VuwVubRub(sums[p * kVectors + v], weights[v], codes);
      }
    }
  }
}

// Does the tiles that cover the pixels from `begin` to `end`. With kPartial the last may be short.
template <uint32_t kPixels, uint32_t kVectors, bool kUniform, bool kPartial>
[[gnu::noinline]] void run_tiles(const Block& block, uint32_t begin, uint32_t end) {
  constexpr uint32_t kPixelsPerVector = 4 / kVectors;
  constexpr uint32_t kResults = kPixels / kPixelsPerVector;
  const CodePacker packer(block.codes);
  const ChannelVectors* channels = block.channels;
  const int32_t first_zero_point = channels->weight_zero_point[0];
  const bool whole_vectors =
      block.width == kVectors * kWordLanes && (kVectors == 4 || block.output_pitch == block.width);

  for (uint32_t pixel = begin; pixel < end; pixel += kPixels) {
    const uint32_t pixels = kPartial ? least(kPixels, end - pixel) : kPixels;
    const uint8_t* windows[kPixels];
    Vector sums[kPixels * kVectors];
#pragma unroll
    for (uint32_t p = 0; p < kPixels; ++p) {
      const Conv::WindowEntry entry = block.entries[pixel + least(p, pixels - 1)];
      windows[p] = block.input + entry.offset;
      // Otherwise the compiler adds the offset again in every step.
      asm("" : "+r"(windows[p]));
#pragma unroll
      for (uint32_t v = 0; v < kVectors; ++v) {
        sums[p * kVectors + v] = start_sum<kUniform>(channels[v], first_zero_point, entry.sum);
      }
    }

    multiply<kPixels, kVectors>(block, windows, sums);

    Vector results[kResults];
#pragma unroll
    for (uint32_t r = 0; r < kResults; ++r) {
      Vector four[4];
#pragma unroll
      for (uint32_t j = 0; j < 4; ++j) four[j] = to_steps<kUniform>(channels[j % kVectors], sums[r * 4 + j]);
      results[r] = packer.in_order(four);
    }

    uint8_t* output = block.output + pixel * block.output_pitch;
    if (whole_vectors && pixels == kPixels) {
#pragma unroll
      for (uint32_t r = 0; r < kResults; ++r) {
        store(output + r * kPixelsPerVector * block.output_pitch, results[r]);
      }
    } else {
      // One more, since the last pixel's load runs past its vector.
      Vector spilled[kResults + 1];
#pragma unroll
      for (uint32_t r = 0; r < kResults; ++r) spilled[r] = results[r];
      store_pixels(block, output, spilled, pixels, kVectors * kWordLanes);
    }
  }
}

template <uint32_t kPixels, uint32_t kVectors, bool kUniform>
void run_block(const Block& block, uint32_t pixels, const Worker& worker, uint32_t turn) {
  const Share tiles = worker.share((pixels + kPixels - 1) / kPixels, turn);
  const uint32_t begin = least(tiles.begin * kPixels, pixels);
  const uint32_t end = least(tiles.end * kPixels, pixels);
  const uint32_t whole_end = end - (end - begin) % kPixels;
  if (begin < whole_end) run_tiles<kPixels, kVectors, kUniform, false>(block, begin, whole_end);
  if (whole_end < end) run_tiles<4 / kVectors, kVectors, kUniform, true>(block, whole_end, end);
}

template <bool kUniform>
void run_blocks(const Conv& conv, const Worker& worker) {
  const uint32_t pixels = conv.windows.output_rows() * conv.windows.columns.out;
  for (uint32_t first = 0, turn = 0; first < conv.vectors(); ++turn) {
    const uint32_t vectors = Conv::block_vectors(conv.vectors() - first);
    const Block block{.input = worker.at(conv.windows.input),
                      .step_offsets = worker.at<uint32_t>(conv.step_offsets),
                      .entries = worker.at<Conv::WindowEntry>(conv.window_entries),
                      .weights = worker.at<Vector>(conv.weights) + first * conv.steps(),
                      .channels = worker.at<ChannelVectors>(conv.channel_vectors) + first,
                      .output = worker.at(conv.output) + first * kWordLanes,
                      .steps = conv.steps(),
                      .width = least(vectors * kWordLanes, conv.channels - first * kWordLanes),
                      .output_pitch = conv.output_pitch,
                      .codes = conv.codes};
    if (vectors == 4) run_block<4, 4, kUniform>(block, pixels, worker, turn);
    if (vectors == 2) run_block<8, 2, kUniform>(block, pixels, worker, turn);
    if (vectors == 1) run_block<8, 1, kUniform>(block, pixels, worker, turn);
    first += vectors;
  }
}

}  // namespace

void run(const Conv& conv, const Worker& worker) {
  if (conv.uniform != 0) return run_blocks<true>(conv, worker);
  run_blocks<false>(conv, worker);
}

}  // namespace staffa::dsp
