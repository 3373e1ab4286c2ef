// The walk over PlanarWindows: it frames a band of four planes, and goes through its segments.
#pragma once

#include "kernels/planar.h"

namespace staffa::dsp {

// Rows of the windows of four planes, which are framed.
struct Band {
  const Vector* framed;
  uint32_t start;  // Of the first window in those, counted within a plane.
  uint32_t group;
  uint32_t planes;
  uint32_t output;  // Within a plane.
  uint32_t rows;
};

// Calls `work` for this worker's bands. The framed codes have the bits of `flip` inverted. Each group of
// planes has `group_bytes` of `weights`, which are fetched while it is framed.
struct BandWalk {
  void operator()(void (*work)(const void* command, const Worker&, const Band&), const void* command) const;

  const PlanarWindows& windows;
  const Worker& worker;
  uint32_t flip = 0;
  const uint8_t* weights = nullptr;
  uint32_t group_bytes = 0;
};

// The 128 bytes at any place of each framed plane. Aligned loads serve, and leave the other slots free.
[[gnu::always_inline]] inline void load_framed(const Vector* framed, uint32_t place,
                                               Vector (&found)[kChannelsTogether]) {
  framed += place / kVectorBytes * kChannelsTogether;
#pragma unroll
  for (uint32_t c = 0; c < kChannelsTogether; ++c)
    found[c] = Q6_V_valign_VVR(framed[kChannelsTogether + c], framed[c], static_cast<int32_t>(place));
}

// As `store_prefix` for each of the planes, which share its masks. A later plane goes first, so that a short
// group's last is left with its own codes.
[[gnu::always_inline]] inline void store_segments(const FourPlanes<uint8_t>& planes, uint32_t place,
                                                  uint32_t count, const auto& bytes_of) {
  const auto address = static_cast<int32_t>(reinterpret_cast<uintptr_t>(planes.at[0] + place));
  const uint32_t end = address % kVectorBytes + count;
  const uint32_t first_end = least(end, kVectorBytes);
  const HVX_VectorPred first = Q6_Q_and_QQn(first_bytes(first_end), Q6_Q_vsetq_R(address));
  const HVX_VectorPred second = Q6_Q_vsetq_R(static_cast<int32_t>(end - first_end));
#pragma unroll
  for (uint32_t c = kChannelsTogether; c-- > 0;) {
    const Vector turned = Q6_V_vlalign_VVR(bytes_of(c), bytes_of(c), address);
    Q6_vmem_QRIV(first, planes.at[c] + place, turned);
    Q6_vmem_QRIV(second, planes.at[c] + place + kVectorBytes, turned);
  }
}

[[gnu::always_inline]] inline void store_segments(const FourPlanes<uint8_t>& planes, uint32_t place,
                                                  uint32_t count, Vector (&codes)[kChannelsTogether]) {
  store_segments(planes, place, count, [&](uint32_t c) { return codes[c]; });
}

[[gnu::always_inline]] inline void store_segments(const FourPlanes<uint8_t>& planes, uint32_t place,
                                                  uint32_t count, Halves (&codes)[kChannelsTogether]) {
  store_segments(planes, place, least(count, kVectorBytes), [&](uint32_t c) { return codes[c].first; });
  if (count > kVectorBytes) {
    store_segments(planes, place + kVectorBytes, count - kVectorBytes,
                   [&](uint32_t c) { return codes[c].second; });
  }
}

// A segment has up to `columns` windows, which start `step` bytes apart and each write `column_bytes`.
struct Segments {
  uint32_t columns;
  uint32_t step;
  uint32_t column_bytes;
};

// Stores the codes that `compute(place, codes)` gives for each segment of the band.
template <typename Codes>
[[gnu::always_inline]] inline void for_each_segment(const PlanarWindows& windows, const Worker& worker,
                                                    const Band& band, const Segments segments,
                                                    const auto& compute) {
  const uint32_t plane_bytes = windows.output.plane_bytes;
  const FourPlanes planes(worker.at(windows.output.start) + band.group * kChannelsTogether * plane_bytes,
                          plane_bytes, band.planes);
  const uint32_t row_step = windows.row_step;
  const uint32_t output_row_step = windows.output_row_step;
  const uint32_t row_bytes = windows.columns * segments.column_bytes;
  const uint32_t segment_bytes = segments.columns * segments.column_bytes;
  const uint32_t end =
      least(band.output + (band.rows - 1) * output_row_step + row_bytes, windows.output_bytes);
  // A column of segments at a time, since most rows have only one.
#pragma nounroll
  for (uint32_t x = 0, start = band.start; x < row_bytes;
       x += segment_bytes, start += segments.columns * segments.step) {
    const uint32_t count = least(row_bytes - x, segment_bytes);
#pragma nounroll
    for (uint32_t output = band.output + x, place = start; output < end;
         output += output_row_step, place += row_step) {
      Codes codes[kChannelsTogether];
      compute(place, codes);
      store_segments(planes, output, least(count, end - output), codes);
    }
  }
}

}  // namespace staffa::dsp
