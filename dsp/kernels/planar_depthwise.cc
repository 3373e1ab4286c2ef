// Depthwise convolution with pixels in the lanes. A word of a segment holds the three taps of a step for some
// windows, and the same word of the segment moved on by two pixels holds those of the others.
#include "kernels/planar_windows.h"

namespace staffa::dsp {
namespace {

// `kCount` is the number of steps, or 0 for any number.
template <bool kWideInput, uint32_t kStride, uint32_t kCount>
struct Steps {
  static constexpr uint32_t kBytes = code_bytes(kWideInput);
  static constexpr uint32_t kSums = 4 / kBytes / kStride;
  static constexpr uint32_t kColumns = (kVectorBytes / kBytes - (PlanarDepthwise::kStepTaps - 1)) / kStride;
  using Sums = Vector[kChannelsTogether][kSums];

  [[gnu::always_inline]] static void add(Vector (&sums)[kSums], Vector codes, const uint64_t* weights) {
    const auto word = [&](uint32_t i) { return static_cast<int32_t>(weights[i / 2] >> (i % 2 * 32)); };
    const Vector moved = Q6_V_vror_VR(codes, 2 * kBytes);
#pragma unroll
    for (uint32_t j = 0; j < kSums; ++j) {
      const uint32_t pixel = j * kStride;
      sums[j] = kWideInput ? Q6_Vw_vdmpyacc_VwVhRb(Q6_Vw_vdmpyacc_VwVhRb(sums[j], codes, word(pixel)), moved,
                                                   word(2 + pixel))
                           : Q6_Vw_vrmpyacc_VwVubRb(sums[j], pixel < 2 ? codes : moved, word(pixel % 2));
    }
  }

  // The host may still write the offsets, so each is held to the reach that was checked.
  [[gnu::always_inline]] void sum(Sums& sums, uint32_t place, const PlanarTerms* terms,
                                  const auto& masked) const {
#pragma unroll
    for (uint32_t i = 0; i < kChannelsTogether * kSums; ++i)
      sums[i / kSums][i % kSums] = Q6_V_vsplat_R(terms[i / kSums].starts[0]);
    const auto* weights = reinterpret_cast<const uint64_t*>(terms + kChannelsTogether);
    const auto add_step = [&](uint32_t step, uint32_t offset) {
      Vector codes[kChannelsTogether];
      load_framed(framed, place + offset, codes);
#pragma unroll
      for (uint32_t c = 0; c < kChannelsTogether; ++c)
        add(sums[c], masked(codes[c]), weights + (step * kChannelsTogether + c) * kBytes);
    };
    if constexpr (kCount > 0) {
#pragma unroll
      for (uint32_t step = 0; step < kCount; ++step) add_step(step, least(offsets[step], reach));
    } else {
      __builtin_assume(count > 0);
#pragma nounroll
      for (uint32_t step = 0; step < count; ++step) add_step(step, least(offsets[step], reach));
    }
  }

  const Vector* framed;
  const uint32_t* offsets;
  uint32_t count;
  uint32_t reach;
};

template <bool kWideInput, bool kWide, bool kQuick, bool kSkips, uint32_t kSteps>
void convolve_band(const void* command, const Worker& worker, const Band& band) {
  constexpr uint32_t kStride = kSkips ? 2 : 1;
  using Own = Steps<kWideInput, kStride, kSteps>;
  const PlanarDepthwise& layer = *static_cast<const PlanarDepthwise*>(command);
  const Own steps{band.framed, worker.at<uint32_t>(layer.offsets), layer.steps, layer.windows.reach};
  const PlanarFinisher<Own::kSums, kWideInput, kWide, kQuick> finish(layer.rescale.codes);
  const uint8_t* const weights = worker.at(layer.weights) + band.group * layer.group_bytes();
  const bool has_low_bytes = !kQuick && layer.rescale.wide_weights != 0;
  const auto* const low_terms = reinterpret_cast<const PlanarTerms*>(weights);
  const auto* const terms =
      reinterpret_cast<const PlanarTerms*>(weights + (has_low_bytes ? layer.part_bytes() : 0));
  // Weights of 8 bits count as high bytes.
  const auto drop = static_cast<int32_t>(layer.rescale.drop + (has_low_bytes ? 0 : 8));
  const int32_t low_mask = layer.rescale.skips_low_bytes != 0 ? 0xFF00 : 0xFFFF;
  using Codes = decltype(finish({}, *terms));
  for_each_segment<Codes>(
      layer.windows, worker, band, {Own::kColumns, kStride * Own::kBytes, code_bytes(kWide)},
      [&](uint32_t place, auto& codes) {
        typename Own::Sums lows{};
        if (has_low_bytes) {
          steps.sum(lows, place, low_terms, [&](Vector own) {
            return kWideInput ? Q6_V_vand_VV(own, Q6_Vh_vsplat_R(low_mask)) : own;
          });
        }
        typename Own::Sums sums;
        steps.sum(sums, place, terms, [](Vector own) { return own; });
#pragma unroll
        for (uint32_t c = 0; c < kChannelsTogether; ++c) {
#pragma unroll
          for (uint32_t j = 0; j < Own::kSums; ++j) {
            Vector& sum = sums[c][j];
            if constexpr (!kQuick) {
              sum = Q6_Vw_vadd_VwVw(Q6_V_vsplat_R(terms[c].starts[1]), join_planes(lows[c][j], sum, drop));
            } else if constexpr (kWideInput) {
              sum = Q6_Vw_vasr_VwR(sum, 8);
            }
          }
          codes[c] = finish(sums[c], terms[c]);
        }
      });
}

}  // namespace

void run(const PlanarDepthwise& layer, const Worker& worker) {
  const bool reads_wide = layer.windows.input.is_wide != 0;
  void (*kernel)(const void*, const Worker&, const Band&) = nullptr;
  with_flags(
      [&]<bool kWideInput, bool kWide, bool kQuick, bool kSkips> {
        kernel = layer.steps == 3 ? convolve_band < kWideInput, kWide, kQuick, kSkips,
        kQuick ? 3 : 0 >          : convolve_band<kWideInput, kWide, kQuick, kSkips, 0>;
      },
      reads_wide, layer.rescale.codes.is_wide != 0, layer.rescale.is_quick != 0, layer.windows.stride == 2);
  fetch_to_l1(worker.at(layer.offsets));
  BandWalk{layer.windows, worker, reads_wide ? 0x8000U : 0, worker.at(layer.weights), layer.group_bytes()}(
      kernel, &layer);
}

}  // namespace staffa::dsp
