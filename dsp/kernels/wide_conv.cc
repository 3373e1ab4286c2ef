// Convolution with a wide input, output or weights. A tile has eight windows: those of eight pixels, or the
// two planes of four.
#include "kernels/conv_tile.h"
#include "kernels/wide.h"

namespace staffa::dsp {
namespace {

constexpr uint32_t kWindows = 8;

// From the low plane's tables to the high one's.
struct HighPlane {
  uint32_t pixels;
  uint32_t vectors;
  int32_t drop;
  int32_t lowest_mask;
};

template <uint32_t kPlanes, Channels kChannels>
[[gnu::always_inline]] inline Vector to_steps(Vector sum, const ChannelVectors& own) {
  if constexpr (kChannels == Channels::kAny)
    return rescale(sum, as_vector(own.multiplier), as_vector(own.shift));
  return multiply_q31(
      kPlanes == 1 || kChannels == Channels::kShort ? Q6_Vw_vasl_VwVw(sum, as_vector(own.shift)) : sum,
      as_vector(own.multiplier));
}

template <uint32_t kPixels>
[[gnu::always_inline]] inline void store_pixels(const Block& block, const Vector (&results)[kPixels],
                                                uint32_t first, uint32_t end) {
  const uint32_t bytes = block.width * code_bytes(block.codes.is_wide);
  const auto place = [&](uint32_t p) {
    return block.output + least(first + p, end - 1) * block.output_pitch;
  };
  // Where the block is all of a pixel, what a whole vector spills is written later.
  const bool may_spill = bytes == block.output_pitch && first + kPixels <= end &&
                         (end - first - kPixels) * bytes >= kVectorBytes;
  if (may_spill || bytes == kVectorBytes) {
#pragma unroll
    for (uint32_t p = 0; p < kPixels; ++p) store(place(p), results[p]);
  } else {
#pragma unroll
    for (uint32_t p = 0; p < kPixels; ++p) store_prefix(place(p), results[p], bytes);
  }
}

// A short tile repeats its last pixel.
template <uint32_t kPlanes, uint32_t kVectors, Channels kChannels, bool kPaired, bool kWideWeights = false>
[[gnu::noinline]] void run_tiles(const Block& given, HighPlane high, Share pixels) {
  constexpr uint32_t kPixels = kWindows / kPlanes;
  constexpr uint32_t kPixelsPerResult = kVectors == 1 || kWideWeights ? 2 : 1;
  const Block block = given;
  const CodeWriter writer(block.output, block.codes);
  const ChannelVectors* __restrict channels = block.channels;
  for (uint32_t first = pixels.begin; first < pixels.end; first += kPixels) {
    const auto pixel = [&](uint32_t p) { return least(first + p, pixels.end - 1); };
    fetch_windows(block, first);
    if constexpr (kPlanes == 2) fetch_windows(block, first + high.pixels);
    const uint8_t* windows[kWindows];
    Vector sums[kWindows * kVectors];
#pragma unroll
    for (uint32_t w = 0; w < kWindows; ++w) {
      const uint32_t entry = pixel(w % kPixels) + w / kPixels * high.pixels;
      windows[w] = reinterpret_cast<const uint8_t*>(block.window_starts[entry]);
      const Vector window_sum = Q6_V_vsplat_R(static_cast<int32_t>(block.window_sums[entry]));
#pragma unroll
      for (uint32_t v = 0; v < kVectors; ++v) {
        sums[w * kVectors + v] = start_sum<kChannels>(channels[v + w / kPixels * high.vectors], window_sum);
      }
    }

    multiply<kWindows, kVectors, kPaired>(block.weights, block.step_table, block.steps, windows, sums);

    const auto steps = [&](uint32_t i) {
      const Vector* high_sums = sums + (kPlanes - 1) * kPixels * kVectors + i;
      const Vector sum =
          kChannels == Channels::kShort
              ? Q6_Vw_vasracc_VwVwR(*high_sums, sums[i], 8)
              : join_products<kPlanes == 2, kWideWeights>(sums + i, high_sums, high.drop, high.lowest_mask);
      return to_steps<kWideWeights ? 1 : kPlanes, kChannels>(sum, channels[i % kVectors]);
    };
    Vector results[kPixels];
#pragma unroll
    for (uint32_t p = 0; p < kPixels; p += kPixelsPerResult) {
      results[p] = writer.in_order(steps(p * kVectors), steps(p * kVectors + (kWideWeights ? 2 : 1)));
      if constexpr (kPixelsPerResult == 2) {
        results[p + 1] =
            Q6_V_vror_VR(results[p], static_cast<int32_t>(kWordLanes * code_bytes(block.codes.is_wide)));
      }
    }
    store_pixels(block, results, first, pixels.end);
  }
}

template <uint32_t kPlanes, Channels kChannels>
auto kernel_for(const Conv& conv, const Block& block) {
  if constexpr (kChannels != Channels::kShort) {
    if (conv.wide_weights != 0) return run_tiles<kPlanes, 2, kChannels, false, true>;
  }
  if (block.width > kWordLanes) return run_tiles<kPlanes, 2, kChannels, false>;
  return conv.windows.channels % 8 == 0 ? run_tiles<kPlanes, 1, kChannels, true>
                                        : run_tiles<kPlanes, 1, kChannels, false>;
}

template <uint32_t kPlanes>
auto kernel_for(const Conv& conv, const Block& block) {
  if (conv.uniform == 0) return kernel_for<kPlanes, Channels::kAny>(conv, block);
  // With one plane, the uniform kernels shift their sums already.
  if constexpr (kPlanes == 2) {
    if (conv.is_short != 0 && conv.wide_weights == 0)
      return kernel_for<kPlanes, Channels::kShort>(conv, block);
  }
  return kernel_for<kPlanes, Channels::kUniform>(conv, block);
}

template <uint32_t kPlanes>
void run_bands(const Conv& conv, const Worker& worker) {
  constexpr uint32_t kPixels = kWindows / kPlanes;
  const HighPlane high{conv.windows.output_rows() * conv.windows.columns.out / kPlanes, conv.vectors(),
                       static_cast<int32_t>(conv.drop), conv.is_short != 0 ? 0 : -1};
  for (uint32_t begin = 0; begin < high.pixels; begin += conv.band_pixels) {
    const uint32_t end = least(begin + conv.band_pixels, high.pixels);
    fetch_next_band(conv, worker, begin, end, high.pixels);
    for (uint32_t index = (conv.vectors() + 1) / 2; index-- > 0;) {
      const Block block = block_at(conv, worker, 2 * index, conv.steps());
      const Share tiles = worker.share((end - begin + kPixels - 1) / kPixels, index);
      fetch_weights(conv, worker, block, 2 * index, tiles.begin < tiles.end);
      kernel_for<kPlanes>(conv, block)(
          block, high, {begin + tiles.begin * kPixels, least(begin + tiles.end * kPixels, end)});
    }
  }
}

}  // namespace

void run_wide(const Conv& conv, const Worker& worker) {
  (conv.planes == 2 ? run_bands<2> : run_bands<1>)(conv, worker);
}

}  // namespace staffa::dsp
