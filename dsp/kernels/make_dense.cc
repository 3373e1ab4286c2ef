// Copies a tiled tensor's pixels into a dense one.
#include "kernels/run_copier.h"
#include "kernels/tiles.h"

namespace staffa::dsp {
namespace {

// Some pixels of a row, in the planes that fill one vector of each.
struct Stretch {
  const Vector* input;
  uint32_t plane_pitch;
  uint8_t* output;
  uint32_t output_pitch;
  uint32_t pixels;
  uint32_t bytes;
};

// The first `spilling` pixels get a whole vector each.
template <uint32_t kPixels>
[[gnu::always_inline]] inline void write_stretch(const Stretch& stretch, uint32_t spilling) {
  const uint32_t last_plane = (stretch.bytes - 1) / (kVectorBytes / kPixels);
  const Vector* from[kPixels];
#pragma unroll
  for (uint32_t p = 0; p < kPixels; ++p) from[p] = stretch.input + least(p, last_plane) * stretch.plane_pitch;
  uint8_t* __restrict to = stretch.output;
  Vector pixels[kPixels];
  const auto read = [&] {
#pragma unroll
    for (uint32_t p = 0; p < kPixels; ++p) pixels[p] = *from[p]++;
    swap_pixels_and_planes(pixels);
  };
  const auto write_whole = [&](const auto& put) {
#pragma nounroll
    for (uint32_t left = spilling / kPixels; left > 0; --left) {
      read();
#pragma unroll
      for (uint32_t p = 0; p < kPixels; ++p, to += stretch.output_pitch) put(to, pixels[p]);
    }
  };
  if (are_aligned(stretch.output, stretch.output_pitch)) {
    write_whole([](uint8_t* at, Vector bytes) { *vectors_at(at) = bytes; });
  } else {
    write_whole([](uint8_t* at, Vector bytes) { store(at, bytes); });
  }
  for (uint32_t done = spilling / kPixels * kPixels; done < stretch.pixels; done += kPixels) {
    read();
#pragma unroll
    for (uint32_t p = 0; p < kPixels; ++p, to += stretch.output_pitch) {
      if (done + p < stretch.pixels) store_first(to, pixels[p], stretch.bytes);
    }
  }
}

template <uint32_t kPixels>
[[gnu::noinline]] void write_pixels(const MakeDense& given, const Worker& worker) {
  const MakeDense command = given;
  const TileImage& image = command.input;
  const TileVectors tiles(image, worker);
  const uint32_t groups = vectors_for(command.pixel_bytes);
  // With few rows, every worker takes a part of each.
  const bool splits_rows = image.images * image.height < 2 * worker.count;
  const Share own = splits_rows ? worker.share(tiles.used()) : Share{0, tiles.used()};
  if (own.begin == own.end) return;
  const uint32_t first = own.begin * kPixels;
  const uint32_t pixels = least(own.end * kPixels, image.width) - first;
  // What the last group spills is written later, unless it lies beyond the stretch.
  const uint32_t last_bytes = command.pixel_bytes - (groups - 1) * kVectorBytes;
  const uint32_t spoiled = (kVectorBytes - last_bytes + command.pixel_bytes - 1) / command.pixel_bytes;
  const bool may_spill = spoiled == 0 || command.output_pitch == command.pixel_bytes;
  const uint32_t last_spilling = may_spill ? pixels - least(pixels, spoiled) : 0;

  for_each_row(splits_rows ? Worker{.count = 1} : worker, image.images, image.height,
               [&](uint32_t row, uint32_t index, uint32_t y) {
                 uint8_t* output =
                     worker.at(command.output) + (row * image.width + first) * command.output_pitch;
                 for (uint32_t group = groups; group-- > 0;) {
                   const bool is_last = group + 1 == groups;
                   write_stretch<kPixels>({tiles.row(group * kPixels, index, y) + own.begin,
                                           tiles.plane_pitch, output + group * kVectorBytes,
                                           command.output_pitch, pixels, is_last ? last_bytes : kVectorBytes},
                                          is_last ? last_spilling : pixels);
                 }
               });
}

// One plane's pixels lie as the dense ones do.
[[gnu::noinline]] void copy_rows(const MakeDense& command, const Worker& worker) {
  const TileImage& image = command.input;
  const TileVectors tiles(image, worker);
  const uint32_t row_bytes = image.width * command.pixel_bytes;
  for_each_band(
      worker, image.images, image.height, tiles.used(),
      [&](uint32_t index, uint32_t y, uint32_t first, uint32_t count) {
        copy_bytes(worker.at(command.output) + (index * image.height + y) * row_bytes + first * kVectorBytes,
                   reinterpret_cast<const uint8_t*>(tiles.row(0, index, y) + first),
                   least(count * kVectorBytes, row_bytes - first * kVectorBytes));
      });
}

}  // namespace

void run(const MakeDense& command, const Worker& worker) {
  if (command.pixel_bytes == command.input.pixel_bytes() && command.output_pitch == command.pixel_bytes)
    return copy_rows(command, worker);
  (command.input.is_wide != 0 ? write_pixels<2> : write_pixels<4>)(command, worker);
}

}  // namespace staffa::dsp
