// Searching, gathering and resampling along one axis, with the later axes in the lanes.
#include "kernels/run_copier.h"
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
