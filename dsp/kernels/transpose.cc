// Transposes elements of one or two bytes in tiles. Interleaving the two halves of a tile rotates the bits of
// every element's place by one, so k such passes turn 2^k rows of a vector each into rows of 2^k. Dealing
// does the reverse.
#include "kernels/run_copier.h"
#include "kernels/stream.h"
#include "kernels/tiles.h"

namespace staffa::dsp {
namespace {

uint32_t power_of_two_for(uint32_t count) {
  uint32_t power = 2;
  while (power < count) power *= 2;
  return power;
}

// One pass for 2 `kParts`, and two at once for 4. Each part has `count` vectors.
template <bool kDeals, uint32_t kParts>
[[gnu::noinline]] void shuffle(const Vector* __restrict from, Vector* __restrict to, uint32_t count,
                               uint32_t size) {
  const auto mix = [control = -static_cast<int32_t>(size)](Vector a, Vector b) {
    return Halves::of(kDeals ? Q6_W_vdeal_VVR(b, a, control) : Q6_W_vshuff_VVR(b, a, control));
  };
#pragma clang loop unroll(disable)
  for (uint32_t i = 0; i < count; ++i) {
    const auto read = [&](uint32_t part) { return from[kDeals ? kParts * i + part : part * count + i]; };
    const auto write = [&](uint32_t first, uint32_t second, const Halves& mixed) {
      to[kDeals ? first * count + i : kParts * i + first] = mixed.first;
      to[kDeals ? second * count + i : kParts * i + second] = mixed.second;
    };
    if constexpr (kParts == 2) {
      write(0, 1, mix(read(0), read(1)));
    } else {
      // Dealing reads neighbours, and writes vectors that lie half a tile apart.
      constexpr uint32_t kPartner = kDeals ? 1 : 2;
      constexpr uint32_t kOther = 3 - kPartner;
      const Halves a = mix(read(0), read(kPartner));
      const Halves b = mix(read(kOther), read(3));
      write(0, kOther, mix(a.first, b.first));
      write(kPartner, 3, mix(a.second, b.second));
    }
  }
}

// Returns the buffer that holds the result.
const uint8_t* turn(Vector* tile, Vector* spare, uint32_t vectors, uint32_t size, bool deals) {
  for (uint32_t done = 1; done < vectors; done *= 4) {
    if (2 * done == vectors) {
      (deals ? shuffle<true, 2> : shuffle<false, 2>)(tile, spare, vectors / 2, size);
    } else {
      (deals ? shuffle<true, 4> : shuffle<false, 4>)(tile, spare, vectors / 4, size);
    }
    Vector* result = spare;
    spare = tile;
    tile = result;
  }
  return reinterpret_cast<const uint8_t*>(tile);
}

// Splits pixels of three channels. Three vectors of them have each channel's codes in different lanes, so
// these are first brought into one vector, and then put in order.
template <uint32_t kSize>
[[gnu::noinline]] void split_three(uint8_t* __restrict planes, uint32_t plane_bytes,
                                   const uint8_t* __restrict pixels, uint32_t count, const Worker& worker) {
  constexpr uint32_t kLanes = kVectorBytes / kSize;
  static constexpr ByteLanes kRemainders([](uint32_t i) { return i / kSize % 3; });
  static constexpr ByteLanes kSources(
      [](uint32_t i) { return (i / kSize * 3 * kSize + i % kSize) % kVectorBytes; });
  const Share own = worker.share(count / kLanes);
  const auto split = [&]<bool kAligned>(uint32_t first) {
    const auto read = [&](uint32_t v) {
      return Way<kAligned>::template read<false>(pixels + 3 * kSize * first +
                                                 v * Way<kAligned>::next_vector());
    };
    const Vector codes[] = {read(0), read(1), read(2)};
#pragma unroll
    for (uint32_t c = 0; c < 3; ++c) {
      const auto lies_in = [&](uint32_t v) {
        return Q6_Q_vcmp_eq_VbVb(kRemainders.get(),
                                 Q6_Vb_vsplat_R(static_cast<int32_t>((c + 2 * v * kLanes) % 3)));
      };
      const Vector all = Q6_V_vmux_QVV(lies_in(0), codes[0], Q6_V_vmux_QVV(lies_in(1), codes[1], codes[2]));
      const Vector sources =
          Q6_V_vand_VV(Q6_Vb_vadd_VbVb(kSources.get(), Q6_Vb_vsplat_R(static_cast<int32_t>(c * kSize))),
                       Q6_Vb_vsplat_R(kVectorBytes - 1));
      Way<kAligned>::write(planes + c * plane_bytes + first * kSize,
                           look_up<0>(Q6_V_vzero(), sources, as_table(all)));
    }
  };
  with_flags(
      [&]<bool kAligned> {
#pragma nounroll
        for (uint32_t v = own.begin; v < own.end; ++v) split.template operator()<kAligned>(v * kLanes);
      },
      are_aligned(planes, plane_bytes, pixels));
  if (count % kLanes != 0 && worker.index + 1 == worker.count)
    split.template operator()<false>(count - kLanes);
}

}  // namespace

void transpose(const Copy& copy, const Worker& worker) {
  constexpr uint32_t kOuterAxes = Copy::kAxes - 2;
  const Copy::Axis columns = copy.axes[kOuterAxes];
  const Copy::Axis rows = copy.axes[kOuterAxes + 1];
  const uint32_t size = copy.run;
  const uint32_t lanes = size == 1 ? kVectorBytes : kHalfLanes;
  uint32_t matrices = 1;
  for (uint32_t a = 0; a < kOuterAxes; ++a) matrices *= copy.axes[a].size;
  if (matrices == 1 && columns.size == 3 && rows.input_stride == 3 * size && rows.size >= lanes) {
    return (size == 1 ? split_three<1> : split_three<2>)(worker.at(copy.output), columns.output_stride,
                                                         worker.at(copy.input), rows.size, worker);
  }
  // The tile is a vector long on the longer side.
  const bool deals = columns.size < rows.size;
  const uint32_t vectors = power_of_two_for(least(deals ? columns.size : rows.size, lanes));
  const uint32_t tile_rows = deals ? lanes : vectors;
  const uint32_t tile_columns = deals ? vectors : lanes;
  const uint32_t down = (rows.size + tile_rows - 1) >> __builtin_ctz(tile_rows);
  const uint32_t across = (columns.size + tile_columns - 1) >> __builtin_ctz(tile_columns);
  const uint32_t tiles = matrices * down * across;

  Vector* tile = worker.at<Vector>(copy.tiles + worker.index * Copy::kTileMemory);
  const uint32_t height = least(tile_rows, rows.size);
  const uint32_t width = least(tile_columns, columns.size);
  const RunCopier fill(width * size, rows.input_stride, tile_columns * size);
  const RunCopier drain(height * size, tile_rows * size, columns.output_stride);
  // The last tile in each direction ends at the edge, and so may write some of its neighbour's bytes again.
  const auto copy_tile = [&](const uint8_t* input, uint8_t* output, uint32_t row, uint32_t column) {
    row = least(row, rows.size - height);
    column = least(column, columns.size - width);
    input += row * rows.input_stride + column * size;
    output += column * columns.output_stride + row * size;
    // A short row is read a little past its end, which does no harm.
    auto* const bytes = reinterpret_cast<uint8_t*>(tile);
    tile_columns == lanes ? copy_vectors(bytes, kVectorBytes, input, rows.input_stride, height)
                          : fill(bytes, input, height);
    const uint8_t* turned = turn(tile, tile + kVectorBytes + 1, vectors, size, deals);
    height == lanes ? copy_vectors(output, columns.output_stride, turned, kVectorBytes, width)
                    : drain(output, turned, width);
  };

  // The DSP divides in software, so that is done once for each matrix.
  const Share share = worker.share(tiles);
  for (uint32_t index = share.begin; index < share.end;) {
    const uint8_t* input = worker.at(copy.input);
    uint8_t* output = worker.at(copy.output);
    for (uint32_t a = kOuterAxes, rest = index / across / down; a-- > 0 && rest > 0;
         rest /= copy.axes[a].size) {
      input += rest % copy.axes[a].size * copy.axes[a].input_stride;
      output += rest % copy.axes[a].size * copy.axes[a].output_stride;
    }
    for (uint32_t y = index / across % down, x = index % across; y < down && index < share.end; ++y, x = 0) {
      for (; x < across && index < share.end; ++x, ++index)
        copy_tile(input, output, y * tile_rows, x * tile_columns);
    }
  }
}

}  // namespace staffa::dsp
