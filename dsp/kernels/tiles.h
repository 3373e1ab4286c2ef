// What the kernels for tiled tensors share.
#pragma once

#include "kernels/hvx.h"

namespace staffa::dsp {

inline Vector* vectors_at(uint8_t* aligned) { return reinterpret_cast<Vector*>(aligned); }

// A TileImage, in vectors.
struct TileVectors {
  TileVectors(const TileImage& image, const Worker& worker)
      : pixel_bits(image.is_wide != 0 ? 1 : 2),
        first(worker.at<Vector>(image.start) + (image.lead >> pixel_bits)),
        plane_pitch(image.plane_pitch >> pixel_bits),
        image_pitch(image.image_pitch >> pixel_bits),
        row_pitch(image.row_pitch >> pixel_bits),
        whole(image.width >> pixel_bits),
        rest(image.width - (whole << pixel_bits)) {}

  Vector* row(uint32_t plane, uint32_t image, uint32_t y) const {
    return first + plane * plane_pitch + image * image_pitch + y * row_pitch;
  }
  uint32_t used() const { return whole + (rest > 0 ? 1 : 0); }

  uint32_t pixel_bits;  // A vector has 2^n pixels.
  Vector* first;
  uint32_t plane_pitch;
  uint32_t image_pitch;
  uint32_t row_pitch;
  uint32_t whole;  // The vectors that a row fills, and the pixels after those.
  uint32_t rest;
};

inline Vector code_in_every_lane(uint32_t code, uint32_t is_wide) {
  return Q6_Vh_vsplat_R(static_cast<int32_t>(is_wide != 0 ? code : (code & 0xFF) * 0x101));
}

inline void fill_vectors(Vector* begin, const Vector* end, Vector fill) {
#pragma nounroll
  for (; begin < end; ++begin) *begin = fill;
}

// Calls `visit(run, first, count)` for this worker's share of `runs` runs of `length` items.
[[gnu::always_inline]] inline void for_each_run(const Worker& worker, uint32_t runs, uint32_t length,
                                                const auto& visit) {
  const Share own = worker.share(runs * length);
  uint32_t run = own.begin < length ? 0 : own.begin / length;
  for (uint32_t first = own.begin - run * length, left = own.end - own.begin; left > 0; ++run, first = 0) {
    const uint32_t count = least(left, length - first);
    visit(run, first, count);
    left -= count;
  }
}

// Calls `visit(plane, image, first row, rows)` for this worker's share of the rows.
[[gnu::always_inline]] inline void for_each_band(const Worker& worker, uint32_t planes, uint32_t images,
                                                 uint32_t height, const auto& visit) {
  for_each_run(worker, planes * images, height, [&](uint32_t sheet, uint32_t y, uint32_t rows) {
    const uint32_t plane = images == 1 ? sheet : sheet / images;
    visit(plane, sheet - plane * images, y, rows);
  });
}

// Vectors of one pixel each become vectors of one plane each, or the other way round.
[[gnu::always_inline]] inline void swap_pixels_and_planes(Vector (&v)[2]) {
  const VectorPair swapped = Q6_W_vshuff_VVR(v[1], v[0], -64);
  v[0] = Q6_V_lo_W(swapped);
  v[1] = Q6_V_hi_W(swapped);
}

[[gnu::always_inline]] inline void swap_pixels_and_planes(Vector (&v)[4]) {
  interleave_four<32>(v[0], v[1], v[2], v[3], v);
}

// Writes the scale tables that make the unit store the bytes of 32 sums plus `offsets`. Returns their end.
inline Vector* write_raw_tables(Vector* tables, Vector offsets, MatrixStore store) {
#pragma nounroll
  for (uint32_t byte = 0; byte < stores_per_tile(store); ++byte) {
    *tables++ = Q6_V_vsplat_R(static_cast<int32_t>(raw_factor(byte)));
    *tables++ = offsets;
  }
  return tables;
}

// A constant vector whose byte i is `byte_at(i)`.
struct alignas(kVectorBytes) ByteLanes {
  constexpr explicit ByteLanes(uint32_t (*byte_at)(uint32_t)) {
    for (uint32_t i = 0; i < kVectorBytes; ++i) bytes[i] = static_cast<uint8_t>(byte_at(i));
  }
  Vector get() const { return *reinterpret_cast<const Vector*>(bytes); }

  uint8_t bytes[kVectorBytes]{};
};

}  // namespace staffa::dsp
