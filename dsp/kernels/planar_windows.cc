// Frames bands of planes, and pools them.
#include "kernels/planar_windows.h"

namespace staffa::dsp {
namespace {

// The vectors before and after the plane are not read.
[[gnu::noinline]] void frame(Vector* __restrict framed, const Vector* __restrict mask,
                             const uint8_t* __restrict codes, const BandWalk& walk, const Band& band) {
  const PlanarWindows& windows = walk.windows;
  const Vector flips = Q6_Vh_vsplat_R(static_cast<int32_t>(walk.flip));
  const Vector fill = Q6_V_vxor_VV(code_in_every_lane(windows.fill, windows.input.is_wide), flips);
  const uint32_t first = band.start / kVectorBytes;
  const uint32_t count = windows.band_vectors(band.rows);
  const uint32_t lead = windows.lead_vectors;
  const uint32_t before = least(lead - least(lead, first), count);
  const uint32_t end = least(lead + windows.input.plane_bytes / kVectorBytes, windows.mask_vectors);
  const uint32_t inside = least(end - least(end, first + before), count - before);
  const auto fill_next = [&](uint32_t vectors) {
#pragma nounroll
    for (; vectors > 0; --vectors, framed += kChannelsTogether)
      framed[0] = framed[1] = framed[2] = framed[3] = fill;
  };
  fill_next(before);
  mask += first + before;
  FourPlanes planes(codes + (first + before - lead) * kVectorBytes, windows.input.plane_bytes, band.planes);
#pragma nounroll
  for (uint32_t left = inside; left > 0; --left, ++mask, framed += kChannelsTogether) {
    const Vector others = Q6_V_vmux_QVV(Q6_Q_vand_VR(*mask, -1), flips, fill);
    Vector own[kChannelsTogether];
#pragma unroll
    for (uint32_t c = 0; c < kChannelsTogether; planes.at[c++] += kVectorBytes)
      own[c] = Q6_V_vand_VV(*reinterpret_cast<const Vector*>(planes.at[c]), *mask);
#pragma unroll
    for (uint32_t c = 0; c < kChannelsTogether; ++c) framed[c] = Q6_V_vxor_VV(own[c], others);
  }
  fill_next(count - before - inside);
}

enum class Columns : uint8_t { kAll, kEveryOther, kTwice };

template <bool kWide, Columns kColumns>
void pool_band(const void* command, const Worker& worker, const Band& band) {
  constexpr int32_t kBytes = code_bytes(kWide);
  constexpr uint32_t kStride = kColumns == Columns::kEveryOther ? 2 : 1;
  const PlanarPool& pool = *static_cast<const PlanarPool*>(command);
  const uint32_t kernel_rows = pool.kernel_rows;
  const uint32_t kernel_columns = pool.kernel_columns;
  const uint32_t kernel_row_step = pool.kernel_row_step;
  const Vector* const framed = band.framed;
  const uint32_t starts = kVectorBytes / kBytes - (kernel_columns - 1);
  const Segments segments = kColumns == Columns::kTwice
                                ? Segments{kHalfLanes / kBytes, kBytes, 2 * kBytes}
                                : Segments{(starts + kStride - 1) / kStride, kStride * kBytes, kBytes};
  for_each_segment<Vector>(pool.windows, worker, band, segments, [&](uint32_t place, auto& largest) {
    load_framed(framed, place, largest);
#pragma nounroll
    for (uint32_t left = kernel_rows - 1; left > 0; --left) {
      Vector next[kChannelsTogether];
      load_framed(framed, place += kernel_row_step, next);
#pragma unroll
      for (uint32_t c = 0; c < kChannelsTogether; ++c) largest[c] = larger<kWide>(largest[c], next[c]);
    }
#pragma nounroll
    for (uint32_t left = kernel_columns - 1; left > 0; --left) {
#pragma unroll
      for (Vector& own : largest) own = larger<kWide>(own, Q6_V_vror_VR(own, kBytes));
    }
#pragma unroll
    for (Vector& own : largest) {
      if constexpr (kColumns == Columns::kTwice) own = Q6_V_lo_W(Q6_W_vshuff_VVR(own, own, -kBytes));
      if constexpr (kStride == 2) own = kWide ? Q6_Vh_vpacke_VwVw(own, own) : Q6_Vb_vpacke_VhVh(own, own);
    }
  });
}

template <bool kWide>
auto kernel_for(const PlanarPool& pool) {
  if (pool.doubles_columns != 0) return pool_band<kWide, Columns::kTwice>;
  return pool.windows.stride == 2 ? pool_band<kWide, Columns::kEveryOther> : pool_band<kWide, Columns::kAll>;
}

}  // namespace

void BandWalk::operator()(void (*work)(const void*, const Worker&, const Band&), const void* command) const {
  const PlanarCodes& input = windows.input;
  const uint8_t* const codes = worker.at(input.start);
  const Vector* const mask = worker.at<Vector>(windows.mask);
  Vector* const framed = worker.at<Vector>(windows.bands) +
                         worker.index * kChannelsTogether *
                             (windows.band_vectors(windows.band_rows) + PlanarWindows::kExtraVectors);
  const uint32_t group_step = kChannelsTogether * input.plane_bytes;
  const auto band_at = [&](uint32_t group, uint32_t row, uint32_t rows_left) {
    return Band{framed,
                windows.origin + row * windows.row_step,
                group,
                least(input.channels - group * kChannelsTogether, kChannelsTogether),
                row * windows.output_row_step,
                least(least(windows.rows - row, rows_left), windows.band_rows)};
  };
  const auto fetch_band = [&](const Band& band) {
    const uint32_t lead = windows.lead_vectors * kVectorBytes;
    const uint32_t first = least(band.start - least(band.start, lead), input.plane_bytes - 1) & -kVectorBytes;
    fetch_planes(input, codes + band.group * group_step + first,
                 least(windows.band_vectors(band.rows) * kVectorBytes, input.plane_bytes - first),
                 band.planes);
  };
  const Share own = worker.share(groups_for(input.channels) * windows.rows);
  uint32_t left = own.end - own.begin;
  if (left == 0) return;
  uint32_t group = own.begin / windows.rows;
  uint32_t row = own.begin - group * windows.rows;
  Band band = band_at(group, row, left);
  fetch(mask + least(band.start / kVectorBytes, windows.mask_vectors - 1),
        least(windows.mask_vectors, windows.band_vectors(band.rows)) * kVectorBytes);
  fetch_band(band);
  while (true) {
#pragma nounroll
    for (uint32_t at = 0; at < group_bytes; at += kL1LineBytes)
      fetch_to_l1(weights + group * group_bytes + at);
    frame(framed, mask, codes + group * group_step, *this, band);
    left -= band.rows;
    row += band.rows;
    if (row == windows.rows) {
      row = 0;
      ++group;
    }
    const Band next = band_at(group, row, left);
    if (left > 0) fetch_band(next);
    band.start %= kVectorBytes;
    work(command, worker, band);
    if (left == 0) return;
    band = next;
  }
}

void run(const PlanarPool& pool, const Worker& worker) {
  BandWalk{pool.windows, worker}(
      pool.windows.input.is_wide != 0 ? kernel_for<true>(pool) : kernel_for<false>(pool), &pool);
}

}  // namespace staffa::dsp
