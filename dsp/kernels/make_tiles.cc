// Copies pixels into a tiled tensor, and fills its border.
#include "kernels/tiles.h"

namespace staffa::dsp {
namespace {

constexpr ByteLanes kLaneNumbers([](uint32_t i) { return i; });
// The pixel that each byte of a vector belongs to: [paired][wide].
constexpr ByteLanes kPixelOf[2][2] = {
    {ByteLanes([](uint32_t i) { return i / 32; }), ByteLanes([](uint32_t i) { return i / 64; })},
    {ByteLanes([](uint32_t i) { return i / 64 * 2 + i % 2; }),
     ByteLanes([](uint32_t i) { return i / 2 % 2; })}};

HVX_VectorPred first_pixels(uint32_t count, uint32_t is_paired, uint32_t is_wide) {
  return Q6_Q_vcmp_gt_VubVub(Q6_Vb_vsplat_R(static_cast<int32_t>(count)),
                             kPixelOf[is_paired != 0][is_wide != 0].get());
}

// From the end of an image's last row to the next image.
void fill_below(const TileImage& image, const TileVectors& tiles, uint32_t plane, uint32_t index,
                Vector fill) {
  fill_vectors(tiles.row(plane, index, image.height),
               index + 1 < image.images ? tiles.row(plane, index + 1, 0) : tiles.row(plane + 1, 0, 0), fill);
}

void fill_lead(const TileImage& image, const TileVectors& tiles, const Worker& worker, Vector fill) {
  const Share own = worker.share(image.lead >> tiles.pixel_bits);
  Vector* start = worker.at<Vector>(image.start);
  fill_vectors(start + own.begin, start + own.end, fill);
}

// Vectors that lie evenly apart, in the source and in each of kPlanes planes.
struct Line {
  const uint8_t* from;
  Vector* to;
  uint32_t count;
  uint32_t from_step;
  uint32_t to_step;
};

// `read(source, vectors)` gives one vector for each plane. A short group of planes writes its last one
// several times, and the right vector last.
template <uint32_t kPlanes>
[[gnu::always_inline]] inline void write_line(const Line& line, uint32_t last_plane, uint32_t plane_pitch,
                                              const auto& read) {
  const uint8_t* __restrict from = line.from;
  Vector* __restrict to = line.to;
#pragma nounroll
  for (uint32_t left = line.count; left > 0; --left, from += line.from_step, to += line.to_step) {
    Vector found[kPlanes];
    read(from, found);
#pragma unroll
    for (uint32_t p = kPlanes; p-- > 0;) to[least(p, last_plane) * plane_pitch] = found[p];
  }
}

template <uint32_t kCount>
[[gnu::always_inline]] inline void change_each(Vector* vectors, const auto& change) {
#pragma unroll
  for (uint32_t i = 0; i < kCount; ++i) vectors[i] = change(vectors[i]);
}

// `read(source, last, vectors)` reads no pixel after `last`. The source of the next vectors lies `advance`
// further.
template <uint32_t kPlanes>
[[gnu::always_inline]] inline void write_rows(const MakeTiles& command, const Worker& worker,
                                              uint32_t advance, const auto& read) {
  const TileImage& image = command.output;
  const TileVectors tiles(image, worker);
  const Vector fill = code_in_every_lane(command.fill, image.is_wide);
  const HVX_VectorPred is_inside = first_pixels(tiles.rest, 0, image.is_wide);
  const uint32_t groups = (image.planes + kPlanes - 1) / kPlanes;
  // With few rows, every worker takes a part of each.
  const bool splits_rows = groups * image.images * image.height < 2 * worker.count;
  const Share own = splits_rows ? worker.share(tiles.whole) : Share{0, tiles.whole};
  const bool ends_rows = !splits_rows || worker.index + 1 == worker.count;
  const uint32_t row_stride = command.row_stride;

  // The last few pixels of each row, and the border after them.
  const auto end_rows = [&](const uint8_t* from, Vector* to, uint32_t rows, const auto& write) {
    if (tiles.rest > 0) {
      write(Line{from + tiles.whole * advance, to + tiles.whole, rows, row_stride, tiles.row_pitch},
            [&](const uint8_t* at, Vector* found) {
              read(at, tiles.rest - 1, found);
              change_each<kPlanes>(found,
                                   [&](Vector codes) { return Q6_V_vmux_QVV(is_inside, codes, fill); });
            });
    }
    for (uint32_t column = tiles.used(); command.fills != 0 && column < tiles.row_pitch; ++column) {
      write(Line{from, to + column, rows, 0, tiles.row_pitch}, [&](const uint8_t*, Vector* found) {
        change_each<kPlanes>(found, [&](const Vector&) { return fill; });
      });
    }
  };
  // The inner loop goes down or across, whichever is longer.
  const auto write_block = [&](const uint8_t* from, Vector* to, uint32_t rows, uint32_t last_plane) {
    const auto write = [&](const Line& line, const auto& reader) {
      write_line<kPlanes>(line, last_plane, tiles.plane_pitch, reader);
    };
    const uint32_t columns = own.end - own.begin;
    const Line down{from + own.begin * advance, to + own.begin, rows, row_stride, tiles.row_pitch};
    const Line across{down.from, down.to, columns, advance, 1};
    const Line outer = rows > columns ? across : down;
    Line inner = rows > columns ? down : across;
#pragma nounroll
    for (uint32_t left = outer.count; left > 0;
         --left, inner.from += outer.from_step, inner.to += outer.to_step)
      write(inner, [&](const uint8_t* at, Vector* found) { read(at, 3, found); });
    if (ends_rows) end_rows(from, to, rows, write);
  };
  const auto write_band = [&](uint32_t group, uint32_t index, uint32_t first_row, uint32_t rows) {
    const uint32_t plane = group * kPlanes;
    const uint32_t last_plane = least(kPlanes, image.planes - plane) - 1;
    const uint8_t* source =
        worker.at(command.input) + plane * command.plane_stride + index * command.image_stride;
    const uint32_t together = command.row_doublings > 0 ? 1 : rows;
#pragma nounroll
    for (uint32_t y = first_row; y < first_row + rows; y += together) {
      write_block(source + (y >> command.row_doublings) * row_stride, tiles.row(plane, index, y), together,
                  last_plane);
    }
    if (command.fills == 0 || !ends_rows || first_row + rows < image.height) return;
    for (uint32_t p = 0; p <= last_plane; ++p) fill_below(image, tiles, plane + p, index, fill);
  };
  for_each_band(splits_rows ? Worker{.count = 1} : worker, groups, image.images, image.height, write_band);
  if (command.fills != 0) fill_lead(image, tiles, worker, fill);
}

[[gnu::noinline]] void copy_following(const MakeTiles& command, const Worker& worker) {
  write_rows<1>(command, worker, kVectorBytes,
                [](const uint8_t* from, uint32_t, Vector* found) { *found = load(from); });
}

[[gnu::noinline]] void copy_twice(const MakeTiles& command, const Worker& worker) {
  write_rows<1>(
      command, worker, kVectorBytes / 2,
      [size = -static_cast<int32_t>(command.pixel_stride)](const uint8_t* from, uint32_t, Vector* found) {
        const Vector pixels = load(from);
        *found = Q6_V_lo_W(Q6_W_vshuff_VVR(pixels, pixels, size));
      });
}

[[gnu::noinline]] void copy_alternate(const MakeTiles& command, const Worker& worker) {
  write_rows<1>(command, worker, 2 * kVectorBytes,
                [size = -static_cast<int32_t>(command.output.pixel_bytes())](const uint8_t* from, uint32_t,
                                                                             Vector* found) {
                  *found = Q6_V_lo_W(Q6_W_vdeal_VVR(load(from + kVectorBytes), load(from), size));
                });
}

// The same from aligned vectors, of which it takes the even pixels or the odd ones.
template <bool kOdd>
[[gnu::noinline]] void copy_phase(const MakeTiles& command, const Worker& worker) {
  write_rows<1>(command, worker, 2 * kVectorBytes,
                [size = command.pixel_stride / 2](const uint8_t* from, uint32_t, Vector* found) {
                  const auto* pixels = reinterpret_cast<const Vector*>(kOdd ? from - size : from);
                  const VectorPair dealt = Q6_W_vdeal_VVR(pixels[1], pixels[0], -static_cast<int32_t>(size));
                  *found = kOdd ? Q6_V_hi_W(dealt) : Q6_V_lo_W(dealt);
                });
}

// The pixels of one vector come from one load, or from the first half of one.
template <bool kFromHalf>
[[gnu::noinline]] void copy_close(const MakeTiles& command, const Worker& worker) {
  const uint32_t is_wide = command.output.is_wide;
  const Vector within = Q6_V_vand_VV(kLaneNumbers.get(), Q6_Vb_vsplat_R(is_wide != 0 ? 63 : 31));
  // No byte of a halfword carries into the other.
  const Vector sources = Q6_Vh_vmpyiacc_VhVhVh(within, kPixelOf[0][is_wide != 0].get(),
                                               Q6_Vh_vsplat_R(static_cast<int32_t>(command.pixel_stride)));
  // `vlut32` numbers the even bytes first, and then the odd ones.
  const Vector indices =
      Q6_V_vor_VV(Q6_Vub_vlsr_VubR(sources, 1), Q6_Vh_vasl_VhR(Q6_V_vand_VV(sources, Q6_Vb_vsplat_R(1)), 6));
  write_rows<1>(command, worker, command.pixel_stride * (is_wide != 0 ? 2 : 4),
                [indices](const uint8_t* from, uint32_t, Vector* found) {
                  const Vector bytes = load(from);
                  *found = kFromHalf ? Q6_Vb_vlut32or_VbVbVbI(Q6_Vb_vlut32_VbVbI(indices, bytes, 0), indices,
                                                              bytes, 2)
                                     : look_up<0>(Q6_V_vzero(), indices, bytes);
                });
}

// Each of kPixels has a load of its own, which serves up to as many planes.
template <uint32_t kPixels, uint32_t kPlanes, bool kAligned = false>
[[gnu::noinline]] void copy_apart(const MakeTiles& command, const Worker& worker) {
  write_rows<kPlanes>(command, worker, kPixels * command.pixel_stride,
                      [stride = command.pixel_stride](const uint8_t* from, uint32_t last, Vector* found) {
                        Vector pixels[kPixels];
#pragma unroll
                        for (uint32_t p = 0; p < kPixels; ++p) {
                          const uint8_t* at = from + least(p, last) * stride;
                          pixels[p] = kAligned ? *reinterpret_cast<const Vector*>(at) : load(at);
                        }
                        swap_pixels_and_planes(pixels);
#pragma unroll
                        for (uint32_t p = 0; p < kPlanes; ++p) found[p] = pixels[p];
                      });
}

auto kernel_for(const MakeTiles& command) {
  const uint32_t bytes = command.output.pixel_bytes();
  const bool is_wide = command.output.is_wide != 0;
  if (command.doubles_columns != 0) return copy_twice;
  if (command.pixel_stride == bytes) return copy_following;
  if (command.pixel_stride == 2 * bytes) {
    if (!are_aligned(command.input.offset & ~bytes, command.plane_stride, command.image_stride,
                     command.row_stride))
      return copy_alternate;
    return (command.input.offset & bytes) != 0 ? copy_phase<true> : copy_phase<false>;
  }
  if (command.pixel_stride < bytes) {
    const uint32_t wanted = command.output.planes > 1 ? bytes : command.last_bytes;
    return command.pixel_stride * (is_wide ? 1 : 3) + wanted <= kVectorBytes / 2 ? copy_close<true>
                                                                                 : copy_close<false>;
  }
  if (command.plane_stride != bytes || command.output.planes == 1)
    return is_wide ? copy_apart<2, 1> : copy_apart<4, 1>;
  if (are_aligned(command.input.offset, command.image_stride, command.row_stride, command.pixel_stride))
    return is_wide ? copy_apart<2, 2, true> : copy_apart<4, 4, true>;
  return is_wide ? copy_apart<2, 2> : copy_apart<4, 4>;
}

}  // namespace

void run(const MakeTiles& command, const Worker& worker) { kernel_for(command)(command, worker); }

void run(const FillBorder& given, const Worker& worker) {
  const FillBorder command = given;
  const TileImage& image = command.image;
  const TileVectors tiles(image, worker);
  const Vector fill = code_in_every_lane(command.fill, image.is_wide);
  const HVX_VectorPred is_inside = first_pixels(tiles.rest, command.is_paired, image.is_wide);
  // The last of these rows stands for all that is below the image.
  for_each_band(worker, image.planes, image.images, image.height + 1,
                [&](uint32_t plane, uint32_t index, uint32_t y, uint32_t rows) {
                  if (y + rows > image.height) {
                    fill_below(image, tiles, plane, index, fill);
                    --rows;
                  }
                  HVX_VectorPred is_kept = is_inside;
                  for (uint32_t column = tiles.whole; column < tiles.row_pitch; ++column) {
                    Vector* at = tiles.row(plane, index, y) + column;
#pragma nounroll
                    for (uint32_t left = rows; left > 0; --left, at += tiles.row_pitch)
                      Q6_vmem_QnRIV(is_kept, at, fill);
                    is_kept = Q6_Q_vsetq_R(0);
                  }
                });
  fill_lead(image, tiles, worker, fill);
}

}  // namespace staffa::dsp
