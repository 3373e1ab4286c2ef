// Searching, gathering and resampling along one axis, with the later axes in the lanes.
#include "kernels/run_copier.h"
#include "kernels/stream.h"
#include "kernels/wide.h"

namespace staffa::dsp {
namespace {

// Widens 64 halfwords to int64, and stores up to `bytes` of them.
void store_places(uint8_t* output, Vector places, uint32_t bytes) {
  const Vector zero = Q6_V_vzero();
  const VectorPair words = Q6_W_vshuff_VVR(zero, places, -2);
  const VectorPair first = Q6_W_vshuff_VVR(zero, Q6_V_lo_W(words), -4);
  const VectorPair second = Q6_W_vshuff_VVR(zero, Q6_V_hi_W(words), -4);
  const Vector parts[] = {Q6_V_lo_W(first), Q6_V_hi_W(first), Q6_V_lo_W(second), Q6_V_hi_W(second)};
  for (uint32_t i = 0; i < 4 && i * kVectorBytes < bytes; ++i) {
    store_first(output + i * kVectorBytes, parts[i], bytes - i * kVectorBytes);
  }
}

// Vectors that lie evenly apart, in the input and in the output.
struct Stride {
  uint32_t count;
  uint32_t input_step;
  uint32_t output_step;
};

template <bool kAligned>
[[gnu::noinline]] void blend(uint8_t* __restrict output, const uint8_t* __restrict input,
                             const Resample& resample, const Resample::Tap* taps, const Stride stride) {
  const CodePacker packer(resample.codes);
  const Rescale factor{resample.rescale.multiplier, 0};
  const Resample::Tap first = taps[0];
  const Resample::Tap second = taps[1];
  const Vector start = Q6_V_vsplat_R(static_cast<int32_t>(
      0 - static_cast<uint32_t>(first.weight + second.weight) * resample.input_zero_point));
  const uint8_t* a = input + least(first.source, resample.lines.length - 1) * resample.lines.inner;
  const uint8_t* b = input + least(second.source, resample.lines.length - 1) * resample.lines.inner;
#pragma nounroll
  for (uint32_t left = stride.count; left > 0;
       --left, a += stride.input_step, b += stride.input_step, output += stride.output_step) {
    LaneSums sums(start);
    sums.add(Way<kAligned>::template read<false>(a), first.weight);
    sums.add(Way<kAligned>::template read<false>(b), second.weight);
    Way<kAligned>::write(output, sums.codes(packer, factor));
  }
}

// Linear interpolation of lines that fill a vector. The inner loop goes along the longer of the other two
// axes. The last vector ends with its line, and so may repeat codes of the one before.
void interpolate(const Resample& resample, const Worker& worker) {
  const Lines& lines = resample.lines;
  const uint8_t* const input = worker.at(lines.input);
  uint8_t* const output = worker.at(resample.output);
  const Resample::Tap* const table = worker.at<Resample::Tap>(resample.table);
  const auto kernel = are_aligned(input, output, lines.inner) ? blend<true> : blend<false>;
  const uint32_t last = lines.inner - kVectorBytes;
  const uint32_t input_step = lines.length * lines.inner;
  const uint32_t output_step = resample.positions * lines.inner;
  const Share own = worker.share(resample.positions);
  for (uint32_t position = own.begin; position < own.end; ++position) {
    const auto run = [&](uint32_t outer, uint32_t at, const Stride& stride) {
      kernel(output + outer * output_step + position * lines.inner + at, input + outer * input_step + at,
             resample, table + 2 * position, stride);
    };
    if (lines.outer > lines.inner / kVectorBytes) {
      for (uint32_t at = 0; at <= last; at += kVectorBytes)
        run(0, at, {lines.outer, input_step, output_step});
    } else {
      for (uint32_t outer = 0; outer < lines.outer; ++outer)
        run(outer, 0, {lines.inner / kVectorBytes, kVectorBytes, kVectorBytes});
    }
    if (lines.inner % kVectorBytes != 0) run(0, last, {lines.outer, input_step, output_step});
  }
}

}  // namespace

void run(const ArgMax& search, const Worker& worker) {
  const Lines lines = search.lines;
  const Vector flip = Q6_V_vsplat_R(search.takes_least != 0 ? -1 : 0);
  const HVX_VectorPred takes_last = Q6_Q_vand_VR(Q6_V_vsplat_R(search.takes_last != 0 ? -1 : 0), -1);
  for_each_row(worker, lines.outer, chunks_for(lines.inner), [&](uint32_t, uint32_t outer, uint32_t chunk) {
    CodesIn input = CodesIn{worker.at(lines.input), search.is_wide != 0} +
                    (outer * lines.length * lines.inner + chunk * kHalfLanes);
    Vector best = Q6_V_vzero();
    Vector places = Q6_V_vzero();
    for (uint32_t i = 0; i < lines.length; ++i, input = input + lines.inner) {
      const Vector codes = Q6_V_vxor_VV(input.halves(), flip);
      const HVX_VectorPred wins =
          Q6_Q_vcmp_gtor_QVuhVuh(Q6_Q_vcmp_eqand_QVhVh(takes_last, codes, best), codes, best);
      places = Q6_V_vmux_QVV(wins, Q6_Vh_vsplat_R(static_cast<int32_t>(i)), places);
      best = Q6_Vuh_vmax_VuhVuh(best, codes);
    }
    store_places(worker.at(search.output) + (outer * lines.inner + chunk * kHalfLanes) * sizeof(int64_t),
                 places, least(lines.inner - chunk * kHalfLanes, kHalfLanes) * sizeof(int64_t));
  });
}

void run(const Gather& gather, const Worker& worker) {
  const Lines lines = gather.lines;
  for_each_row(worker, lines.outer, gather.count, [&](uint32_t row, uint32_t outer, uint32_t i) {
    const int64_t index = worker.at<int64_t>(gather.indices)[i];
    const int64_t place = index < 0 ? index + lines.length : index;
    if (place >= 0 && place < lines.length) {
      copy_bytes(worker.at(gather.output) + row * lines.inner,
                 worker.at(lines.input) + (outer * lines.length + static_cast<uint32_t>(place)) * lines.inner,
                 lines.inner);
    } else if (!worker.fault->has_bad_index) {
      *worker.fault = {true, index};
    }
  });
}

void run(const Resample& given, const Worker& worker) {
  if (given.is_wide != 0 || given.codes.is_wide != 0) return run_wide(given, worker);
  if (given.taps == 2 && given.rescale.shift == 0 && given.lines.inner >= kVectorBytes &&
      given.positions >= worker.count)
    return interpolate(given, worker);
  const Resample resample = given;
  const Lines lines = resample.lines;
  const CodePacker packer(resample.codes);
  for_each_row(worker, lines.outer, resample.positions, [&](uint32_t row, uint32_t outer, uint32_t position) {
    const uint8_t* input = worker.at(lines.input) + outer * lines.length * lines.inner;
    const Resample::Tap* taps = worker.at<Resample::Tap>(resample.table) + position * resample.taps;
    uint32_t total = 0;
    for (uint32_t t = 0; t < resample.taps; ++t) total += taps[t].weight;
    const Vector start = Q6_V_vsplat_R(static_cast<int32_t>(0 - total * resample.input_zero_point));
    for (uint32_t at = 0; at < lines.inner; at += kVectorBytes) {
      LaneSums sums(start);
      for (uint32_t t = 0; t < resample.taps; ++t) {
        sums.add(load(input + least(taps[t].source, lines.length - 1) * lines.inner + at), taps[t].weight);
      }
      store_first(worker.at(resample.output) + row * lines.inner + at, sums.codes(packer, resample.rescale),
                  lines.inner - at);
    }
  });
}

}  // namespace staffa::dsp
