// The commands for planar tensors that have one number for each channel.
#include "kernels/planar.h"

namespace staffa::dsp {
namespace {

// A vector of partial sums for each of `count` planes. A short group adds some that are not used.
template <bool kWide>
[[gnu::noinline]] void sum_planes(Vector* __restrict sums, const uint8_t* __restrict first,
                                  const Vector* __restrict mask, const PlanarMean& mean, uint32_t count) {
  const uint32_t plane_bytes = mean.input.plane_bytes;
  const uint32_t vectors = mean.mask_vectors;
#pragma nounroll
  for (uint32_t done = 0; done < count; done += kChannelsTogether, sums += kChannelsTogether) {
    const FourPlanes planes(first + done * plane_bytes, plane_bytes, count - done);
    Vector low[kChannelsTogether]{};
    Vector high[kChannelsTogether]{};
#pragma nounroll
    for (uint32_t v = 0; v < vectors; ++v) {
#pragma unroll
      for (uint32_t c = 0; c < kChannelsTogether; ++c) {
        const Vector codes = Q6_V_vand_VV(reinterpret_cast<const Vector*>(planes.at[c])[v], mask[v]);
        low[c] = Q6_Vuw_vrmpyacc_VuwVubRub(low[c], codes, kWide ? 0x00010001 : 0x01010101);
        if constexpr (kWide) high[c] = Q6_Vuw_vrmpyacc_VuwVubRub(high[c], codes, 0x01000100);
      }
    }
#pragma unroll
    for (uint32_t c = 0; c < kChannelsTogether; ++c)
      sums[c] = kWide ? Q6_Vw_vaslacc_VwVwR(low[c], high[c], 8) : low[c];
  }
}

[[gnu::noinline]] void look_up_planes(Vector* __restrict output, const Vector* __restrict input,
                                      const Vector* __restrict tables, uint32_t count, uint32_t vectors) {
#pragma nounroll
  for (; count > 0; --count, tables += 2) {
    const ByteTable table(tables);
    // Each lookup is one chain of steps, so two go together.
#pragma nounroll
    for (uint32_t left = vectors / 2; left > 0; --left, input += 2, output += 2) {
      const Halves codes = Halves{input[0], input[1]}.map(table);
      output[0] = codes.first;
      output[1] = codes.second;
    }
    if (vectors % 2 != 0) *output++ = table(*input++);
  }
}

[[gnu::noinline]] void scale_planes(Vector* __restrict output, const Vector* __restrict input,
                                    const PlanarScale::Factor* __restrict factors, uint32_t count,
                                    uint32_t vectors, const OutputCodes codes) {
#pragma nounroll
  for (; count > 0; --count, ++factors) {
    fetch_to_l1(factors + 8);
    const Vector offset = Q6_V_vsplat_R(factors->offset);
    const Vector multiplier = Q6_Vh_vsplat_R(factors->multiplier);
    const auto shift = static_cast<int32_t>(least(factors->shift, 15));
    const int32_t further_shift = factors->shift - shift;
    const auto scaled = [&](Vector own) {
      const VectorPair sums = Q6_Ww_vmpyacc_WwVhVuh(Q6_W_vcombine_VV(offset, offset), multiplier, own);
      return Q6_Vh_vasr_VhR(Q6_Vh_vasr_VwVwR_sat(Q6_V_hi_W(sums), Q6_V_lo_W(sums), shift), further_shift);
    };
#pragma nounroll
    for (uint32_t left = vectors; left > 0; --left, input += 2)
      *output++ = Way<false>::limit(Q6_Vub_vpack_VhVh_sat(scaled(input[1]), scaled(input[0])), codes);
  }
}

}  // namespace

void run(const PlanarMean& mean, const Worker& worker) {
  const Share own = worker.share(mean.input.channels);
  const uint8_t* const input = worker.at(mean.input.start);
  Vector* const sums = worker.at<Vector>(mean.sums) + worker.index * 2 * kWordLanes;
  const CodeWriter writer(worker.at(mean.output), mean.codes);
  const Rescaler rescaled(mean.rescale);
  for (uint32_t first = own.begin; first < own.end; first += kWordLanes) {
    const uint32_t count = least(own.end - first, kWordLanes);
    (mean.input.is_wide != 0 ? sum_planes<true>
                             : sum_planes<false>)(sums, input + first * mean.input.plane_bytes,
                                                  worker.at<Vector>(mean.mask), mean, count);
    const Vector totals = *fold_lanes<4>(sums, sums + kWordLanes, count,
                                         [](Vector a, Vector b) { return Q6_Vw_vadd_VwVw(a, b); });
    const Vector steps = rescaled(Q6_Vw_vsub_VwVw(totals, Q6_V_vsplat_R(mean.zero_sum)));
    const uint32_t bytes = code_bytes(mean.codes.is_wide);
    store_prefix(worker.at(mean.output) + first * bytes, writer.in_order(steps, steps), count * bytes);
  }
}

void run(const PlanarSpread& spread, const Worker& worker) {
  const uint32_t vectors = spread.output.plane_bytes / kVectorBytes;
  const uint8_t* const codes = worker.at(spread.input);
  const Share own = worker.share(spread.output.channels);
  Vector* __restrict output = worker.at<Vector>(spread.output.start) + own.begin * vectors;
  const auto fill = [&]<typename Code>(const Code* __restrict input) {
#pragma nounroll
    for (uint32_t c = own.begin; c < own.end; ++c, output += vectors)
      fill_vectors(output, output + vectors, code_in_every_lane(input[c], sizeof(Code) == 2));
  };
  spread.output.is_wide != 0 ? fill(reinterpret_cast<const uint16_t*>(codes)) : fill(codes);
}

void run(const PlanarLookup& lookup, const Worker& worker) {
  const uint32_t vectors = lookup.input.plane_bytes / kVectorBytes;
  const Share own = worker.share(lookup.input.channels);
  look_up_planes(worker.at<Vector>(lookup.output) + own.begin * vectors,
                 worker.at<Vector>(lookup.input.start) + own.begin * vectors,
                 worker.at<Vector>(lookup.tables) + 2 * own.begin, own.end - own.begin, vectors);
}

void run(const PlanarScale& scale, const Worker& worker) {
  const uint32_t plane_bytes = scale.input.plane_bytes;
  const uint32_t vectors = plane_bytes / (2 * kVectorBytes);
  const Share own = worker.share(scale.input.channels);
  scale_planes(worker.at<Vector>(scale.output) + own.begin * vectors,
               worker.at<Vector>(scale.input.start) + 2 * own.begin * vectors,
               worker.at<PlanarScale::Factor>(scale.factors) + own.begin, own.end - own.begin, vectors,
               scale.codes);
}

}  // namespace staffa::dsp
