// Convolution and fully connected layers, with output channels in the lanes. A tile is kPixels by kVectors
// of 32 channels; its inner loop issues two `vrmpy` in every packet, which is the most that HVX can.
#include "kernels/conv_tile.h"
#include "kernels/stream.h"

namespace staffa::dsp {
namespace {

enum class Stores : uint8_t {
  kPacked,    // Whole vectors, which are aligned. The pixels that share one lie so in the output too.
  kSpilling,  // A whole vector for each pixel. What it spills, if anything, is written later.
  kMasked,
};

// What differs between the kernels, besides the tile's shape.
struct Variant {
  Stores stores;
  Channels channels;
  bool is_paired;  // Two steps' codes come in one aligned load.
};

// The tile's codes, four vectors of sums to each.
template <uint32_t kResults, uint32_t kVectors, Channels kChannels>
[[gnu::always_inline]] inline void requantize(const ChannelVectors* channels, const Vector* sums,
                                              const CodePacker& packer, Vector (&codes)[kResults]) {
#pragma unroll
  for (uint32_t r = 0; r < kResults; ++r) {
    const auto sum = [&](uint32_t j) { return kVectors == 3 ? sums[3 * r + j % 3] : sums[4 * r + j]; };
    if constexpr (kChannels == Channels::kShort) {
      const ShortRescaler rescaled(channels[0], channels[1 % kVectors], channels[2 % kVectors],
                                   channels[3 % kVectors]);
      codes[r] = packer.finish_codes(rescaled({sum(0), sum(1), sum(2), sum(3)}));
    } else {
      Vector four[4];
#pragma unroll
      for (uint32_t j = 0; j < 4; ++j) {
        const ChannelVectors& own = channels[j % kVectors];
        four[j] = kChannels == Channels::kUniform
                      ? multiply_q31(sum(j), as_vector(own.multiplier))
                      : rescale(sum(j), as_vector(own.multiplier), as_vector(own.shift));
      }
      codes[r] = packer.in_order(four);
    }
  }
}

template <Stores kStores>
[[gnu::always_inline]] inline void store_pixel(uint8_t* to, Vector codes, uint32_t width) {
  if constexpr (kStores == Stores::kMasked) return store_prefix(to, codes, width);
  Way<kStores == Stores::kPacked>::write(to, codes);
}

// Does the tiles that cover the pixels from `begin` to `end`. With masked stores the last may be short.
template <uint32_t kPixels, uint32_t kVectors, Variant kVariant>
[[gnu::noinline]] void run_tiles(const Block& given, uint32_t begin, uint32_t end) {
  constexpr uint32_t kPixelsPerVector = 4 / kVectors;
  constexpr bool kMasked = kVariant.stores == Stores::kMasked;
  const Block block = given;
  const CodePacker packer(block.codes);
  const ChannelVectors* __restrict channels = block.channels;
  uint8_t* __restrict output = block.output + begin * block.output_pitch;

  for (uint32_t pixel = begin; pixel < end; pixel += kPixels) {
    const uint32_t last = kMasked ? least(kPixels, end - pixel) - 1 : kPixels - 1;
    fetch_windows(block, pixel);
    const uint8_t* windows[kPixels];
    Vector sums[kPixels * kVectors];
#pragma unroll
    for (uint32_t p = 0; p < kPixels; ++p) {
      // A whole tile starts at an even pixel, so one load serves two.
      const auto entry = [&](const uint32_t* table) {
        return kMasked ? table[pixel + least(p, last)]
                       : static_cast<uint32_t>(reinterpret_cast<const uint64_t*>(table + pixel)[p / 2] >>
                                               (p % 2 * 32));
      };
      windows[p] = reinterpret_cast<const uint8_t*>(entry(block.window_starts));
      const Vector window_sum = Q6_V_vsplat_R(static_cast<int32_t>(entry(block.window_sums)));
#pragma unroll
      for (uint32_t v = 0; v < kVectors; ++v) {
        sums[p * kVectors + v] = start_sum<kVariant.channels>(channels[v], window_sum);
      }
    }

    multiply<kPixels, kVectors, kVariant.is_paired>(block.weights, block.step_table, block.steps, windows,
                                                    sums);

    // A store would hold back the work after it, so all come last.
    Vector results[kPixels / kPixelsPerVector];
    requantize<kPixels / kPixelsPerVector, kVectors, kVariant.channels>(channels, sums, packer, results);
#pragma unroll
    for (uint32_t p = 0; p < kPixels; p += kPixelsPerVector) {
      const Vector codes = results[p / kPixelsPerVector];
#pragma unroll
      for (uint32_t i = 0; i < (kVariant.stores == Stores::kPacked ? 1 : kPixelsPerVector); ++i) {
        const Vector own = i == 0 ? codes : Q6_V_vror_VR(codes, i * kVectors * kWordLanes);
        // A short tile repeats its last pixel, which then stores the same codes again.
        store_pixel<kVariant.stores>(output + least(p + i, last) * block.output_pitch, own, block.width);
      }
    }
    output += kPixels * block.output_pitch;
  }
}

// `may_spill` when this worker writes the bytes after each pixel's later on.
template <uint32_t kVectors, Channels kChannels, bool kPaired>
void run_block(const Block& block, Share pixels, bool may_spill) {
  constexpr uint32_t kPixels = kVectors > 2 ? 4 : 8;
  const bool is_packed = kVectors != 3 && block.width == kVectors * kWordLanes && are_aligned(block.output) &&
                         (kVectors == 4 ? are_aligned(block.output_pitch)
                                        : block.output_pitch == block.width && pixels.begin % 4 == 0);
  const bool is_exact = is_packed || block.width == kVectorBytes;
  const uint32_t count = pixels.end - pixels.begin;
  // The last pixels would spill into another worker's.
  const uint32_t safe =
      is_exact ? count
               : (may_spill
                      ? count - least(count, kVectorBytes >> least(31 - __builtin_clz(block.output_pitch), 7))
                      : 0);
  const uint32_t whole_end = pixels.begin + safe - safe % kPixels;
  if constexpr (kVectors != 3) {
    if (is_packed && pixels.begin < whole_end) {
      run_tiles<kPixels, kVectors, Variant{Stores::kPacked, kChannels, kPaired}>(block, pixels.begin,
                                                                                 whole_end);
    }
  }
  if (!is_packed && pixels.begin < whole_end) {
    run_tiles<kPixels, kVectors, Variant{Stores::kSpilling, kChannels, kPaired}>(block, pixels.begin,
                                                                                 whole_end);
  }
  const uint32_t tiles_end = pixels.end - (pixels.end - whole_end) % kPixels;
  if (whole_end < tiles_end) {
    run_tiles<kPixels, kVectors, Variant{Stores::kMasked, kChannels, kPaired}>(block, whole_end, tiles_end);
  }
  if (tiles_end < pixels.end) {
    run_tiles<4 / kVectors, kVectors, Variant{Stores::kMasked, kChannels, false}>(block, tiles_end,
                                                                                  pixels.end);
  }
}

template <Channels kChannels>
void run_block(const Conv& conv, const Block& block, Share pixels, bool may_spill) {
  if (block.width > 3 * kWordLanes) return run_block<4, kChannels, false>(block, pixels, may_spill);
  if (block.width > 2 * kWordLanes) return run_block<3, kChannels, false>(block, pixels, may_spill);
  if (block.width > kWordLanes) return run_block<2, kChannels, false>(block, pixels, may_spill);
  // With one vector, single loads could not keep up with the multiplies.
  if (conv.windows.channels % 8 == 0) return run_block<1, kChannels, true>(block, pixels, may_spill);
  run_block<1, kChannels, false>(block, pixels, may_spill);
}

Share share_of_band(const Worker& worker, Share band, bool is_narrow, uint32_t turn) {
  const uint32_t tile = is_narrow ? 8 : 4;
  const Share tiles = worker.share((band.end - band.begin + tile - 1) >> __builtin_ctz(tile), turn);
  return {least(band.begin + tiles.begin * tile, band.end), least(band.begin + tiles.end * tile, band.end)};
}

void run_band(const Conv& conv, const Worker& worker, Share band) {
  const uint32_t steps = conv.steps();
  const uint32_t blocks = (conv.vectors() + conv.widest_block - 1) >> __builtin_ctz(conv.widest_block);
  // With many pixels each worker keeps its own, and goes from the last block to the first so that a narrow
  // one may spill. With few, the larger shares go round.
  const bool owns_pixels = conv.output_pitch == conv.channels && conv.widest_block == 4 &&
                           band.end - band.begin >= 32 * worker.count;
  const Share own = share_of_band(worker, band, conv.channels <= 2 * kWordLanes, 0);
  if (conv.epilogue.adds != 0 && is_turn_of(Fetcher::kResidual, worker))
    worker.fetch(conv.epilogue.residual, band.begin * conv.channels, (band.end - band.begin) * conv.channels);
  for (uint32_t index = blocks; index-- > 0;) {
    const uint32_t first = index * conv.widest_block;
    const uint32_t vectors = conv.block_vectors(first);
    const Block block = block_at(conv, worker, first, steps);
    const Share pixels = owns_pixels ? own : share_of_band(worker, band, vectors <= 2, index);
    fetch_weights(conv, worker, block, first, pixels.begin < pixels.end);
    if (pixels.begin == pixels.end) continue;
    if (conv.uniform == 0) {
      run_block<Channels::kAny>(conv, block, pixels, owns_pixels);
    } else {
      (conv.is_short != 0 ? run_block<Channels::kShort> : run_block<Channels::kUniform>)(conv, block, pixels,
                                                                                         owns_pixels);
    }
    if (owns_pixels || (conv.epilogue.looks_up == 0 && conv.epilogue.adds == 0)) continue;
    run_epilogue(conv.epilogue, worker, block.output + pixels.begin * conv.output_pitch,
                 pixels.begin * conv.channels + first * kWordLanes, block.width, pixels.end - pixels.begin,
                 conv.output_pitch, conv.channels);
  }
  const uint32_t offset = own.begin * conv.channels;
  if (owns_pixels) {
    run_epilogue(conv.epilogue, worker, worker.at(conv.output) + offset, offset,
                 (own.end - own.begin) * conv.channels);
  }
}

}  // namespace

void run(const Conv& conv, const Worker& worker) {
  if (conv.is_wide()) return run_wide(conv, worker);
  const uint32_t pixels = conv.windows.output_rows() * conv.windows.columns.out;
  for (uint32_t begin = 0; begin < pixels; begin += conv.band_pixels) {
    const uint32_t end = least(begin + conv.band_pixels, pixels);
    fetch_next_band(conv, worker, begin, end, pixels);
    run_band(conv, worker, {begin, end});
  }
}

}  // namespace staffa::dsp
