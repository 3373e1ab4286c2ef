// The pools on tiled tensors.
#include "kernels/tiles.h"
#include "kernels/wide.h"

namespace staffa::dsp {
namespace {

// Sets each of `vectors` to the largest that `read(at, v)` gives, over `count` places that lie `stride`
// apart. It takes three places at a time, and repeats the last where there are fewer.
template <bool kWide>
[[gnu::always_inline]] inline void take_largest(Vector* __restrict largest, uint32_t vectors,
                                                const uint8_t* first, uint32_t count, uint32_t stride,
                                                const auto& read) {
  const auto of_three = [&](uint32_t place, uint32_t v) {
    return read(
        [&](const auto& at) {
          return larger<kWide>(
              larger<kWide>(at(first + place * stride), at(first + least(place + 1, count - 1) * stride)),
              at(first + least(place + 2, count - 1) * stride));
        },
        v);
  };
#pragma nounroll
  for (uint32_t v = 0; v < vectors; ++v) largest[v] = of_three(0, v);
  for (uint32_t place = 3; place < count; place += 3) {
#pragma nounroll
    for (uint32_t v = 0; v < vectors; ++v) largest[v] = larger<kWide>(largest[v], of_three(place, v));
  }
}

// Down into a line with zeros on both sides, which never win, and then across.
template <bool kWide, bool kSkips>
[[gnu::noinline]] void pool_rows(const TileMaxPool& given, const Worker& worker) {
  constexpr int32_t kPixelBytes = kWide ? 64 : 32;
  const TileMaxPool pool = given;
  const TileVectors input(pool.input, worker);
  const TileVectors output(pool.output, worker);
  Vector* line = worker.at<Vector>(pool.lines) + worker.index * pool.line_vectors;
  fill_vectors(line, line + pool.line_vectors, Q6_V_vzero());
  line += pool.left_vectors();
  const HVX_VectorPred is_inside = first_bytes(input.rest > 0 ? input.rest * kPixelBytes : kVectorBytes);

  const auto aligned = [](const auto& largest_of, uint32_t v) {
    return largest_of([v](const uint8_t* at) { return reinterpret_cast<const Vector*>(at)[v]; });
  };
  const auto strided = [](const auto& largest_of, uint32_t v) {
    const auto vector = [&](uint32_t own) {
      return largest_of([own](const uint8_t* at) { return load(at + own * kVectorBytes); });
    };
    return kSkips ? Q6_V_lo_W(Q6_W_vdeal_VVR(vector(2 * v + 1), vector(2 * v), -kPixelBytes)) : vector(v);
  };
  const auto pool_band = [&](uint32_t plane, uint32_t image, uint32_t first_row, uint32_t rows) {
    for (uint32_t y = first_row; y < first_row + rows; ++y) {
      // The window's rows that lie in the image.
      uint32_t top = y * pool.rows.stride;
      uint32_t count = pool.rows.kernel;
      for (; count > 0 && top < pool.top; --count) top += pool.rows.dilation;
      top -= pool.top;
      while (count > 0 && top + (count - 1) * pool.rows.dilation >= pool.input.height) --count;
      if (count == 0) {
        fill_vectors(line, line + input.used(), Q6_V_vzero());
      } else {
        take_largest<kWide>(line, input.used(),
                            reinterpret_cast<const uint8_t*>(input.row(plane, image, top)), count,
                            pool.rows.dilation * input.row_pitch * kVectorBytes, aligned);
      }
      line[input.used() - 1] = Q6_V_vand_QV(is_inside, line[input.used() - 1]);
      take_largest<kWide>(output.row(plane, image, y), output.used(),
                          reinterpret_cast<const uint8_t*>(line) - pool.left * kPixelBytes,
                          pool.columns.kernel, pool.columns.dilation * kPixelBytes, strided);
    }
  };
  for_each_band(worker, pool.output.planes, pool.output.images, pool.output.height, pool_band);
}

// The sums of the steps of 32 channels. Each is in two lanes.
Words sum_image(const Vector* codes, uint32_t vectors, const TileMean& mean) {
  const Vector zero_points = Q6_Vh_vsplat_R(mean.zero_point);
  Words sums{Q6_V_vzero(), Q6_V_vzero()};
  const auto add = [&](Vector halves) {
    sums = sums.zip(Words::of(Q6_Ww_vsub_VuhVuh(halves, zero_points)), [&](Vector sum, Vector steps) {
      return Q6_Vw_vasracc_VwVwR(sum, steps, static_cast<int32_t>(mean.drop));
    });
  };
  if (mean.input.is_wide != 0) {
    for (uint32_t v = 0; v < vectors; ++v) add(codes[v]);
  } else {
    VectorPair totals = Q6_W_vcombine_VV(sums.odd, sums.even);
    for (uint32_t v = 0; v < vectors; ++v) {
      const VectorPair halves = Q6_Wuh_vunpack_Vub(codes[v]);
      totals = Q6_Ww_vaddacc_WwVuhVuh(totals, Q6_V_lo_W(halves), Q6_V_hi_W(halves));
    }
    const Vector zeros = Q6_V_vsplat_R(static_cast<int32_t>(2 * vectors * mean.zero_point));
    sums = Words::of(totals).map([&](Vector total) { return Q6_Vw_vsub_VwVw(total, zeros); });
  }
  return sums.map([](Vector sum) { return Q6_Vw_vadd_VwVw(sum, Q6_V_vror_VR(sum, kVectorBytes / 2)); });
}

}  // namespace

void run(const TileMaxPool& pool, const Worker& worker) {
  const bool skips = pool.columns.stride == 2;
  if (pool.input.is_wide != 0) return (skips ? pool_rows<true, true> : pool_rows<true, false>)(pool, worker);
  (skips ? pool_rows<false, true> : pool_rows<false, false>)(pool, worker);
}

void run(const TileMean& given, const Worker& worker) {
  const TileMean mean = given;
  const TileVectors input(mean.input, worker);
  const CodeWriter writer(worker.at(mean.output), mean.codes);
  const Rescaler rescaled(mean.rescale);
  for_each_row(worker, mean.input.images, mean.input.planes, [&](uint32_t, uint32_t image, uint32_t plane) {
    const uint32_t first = plane * kPlaneChannels;
    writer.write(
        image * mean.channels + first,
        sum_image(input.row(plane, image, 0), mean.input.height * input.row_pitch, mean).map(rescaled),
        least(mean.channels - first, kPlaneChannels));
  });
}

}  // namespace staffa::dsp
