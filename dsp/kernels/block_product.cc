// Rows of codes in blocks, times a packed matrix. A tile has two vectors of output columns, in the lanes.
#include "kernels/packed_codes.h"

namespace staffa::dsp {
namespace {

constexpr uint32_t kTileBytes = 2 * kVectorBytes;  // Of one row of the output.
// A kernel needs several chains of sums to fill its packets: those of several rows, or else of several tiles.
constexpr uint32_t kRowsTogether = 4;
constexpr uint32_t kTilesTogether = 2;

struct Tile {
  const Vector* weights;
  const uint8_t* rows;
  uint8_t* output;
  uint32_t blocks;
  uint32_t plane_bytes;
  uint32_t row_bytes;
  uint32_t output_pitch;
  uint32_t output_bytes;  // From `output` to the end of its row.
  uint32_t vectors;       // From one tile's weights to the next's.
};

// Halfword 2l of a vector of scales, offsets or exponents is of lane l in the first vector of columns, and
// halfword 2l + 1 is of the second. Multiplying or widening sorts them.
struct Columns {
  Columns() = default;
  Columns(Vector its_first, Vector its_second) : first(its_first), second(its_second) {}
  explicit Columns(VectorPair pair) : first(Q6_V_lo_W(pair)), second(Q6_V_hi_W(pair)) {}

  // Each of the 32 weights of a step is a byte. So are the 4 codes.
  void add_products(const Columns& weights, int32_t codes) {
    first = Q6_Vw_vrmpyacc_VwVubRb(first, weights.first, codes);
    second = Q6_Vw_vrmpyacc_VwVubRb(second, weights.second, codes);
  }
  // Adds (factors * the high halves of `halves`) >> 15.
  void add_scaled(const Columns& factors, const Columns& halves) {
    first = plus(first, Q6_Vw_vmpyo_VwVh_s1_rnd_sat(factors.first, halves.first));
    second = plus(second, Q6_Vw_vmpyo_VwVh_s1_rnd_sat(factors.second, halves.second));
  }
  void add_offsets(Vector offsets, int32_t factor) {
    add_scaled({words(factor), words(factor)}, {Q6_Vh_vshuffe_VhVh(offsets, offsets), offsets});
  }

  Vector first = Q6_V_vzero();
  Vector second = Q6_V_vzero();
};

// Weights of 4 bits are not taken apart. The first vector of columns is multiplied with the second's codes
// still above its own, and that second product is subtracted afterwards.
template <uint32_t kBits>
Columns weights_at(const Vector* block, uint32_t step) {
  if constexpr (kBits == 4) return {block[step], Q6_V_vand_VV(block[step], Q6_Vb_vsplat_R(0xF0))};
  return {code_bytes_at<kBits>(block, step, 0), code_bytes_at<kBits>(block, step, 1)};
}

int32_t word_at(const uint8_t* codes, uint32_t step) {
  return static_cast<int32_t>(reinterpret_cast<const uint64_t*>(codes)[step / 2] >> (step % 2 * 32));
}

// The part of a block that has one scale.
template <uint32_t kBits>
struct BlockPart {
  static constexpr uint32_t kCount = kBits == 6 ? 2 : 1;
  static constexpr uint32_t kSteps = kBlockSteps / kCount;

  static int32_t start(const BlockTerms& terms, uint32_t part, int32_t rounding) {
    if constexpr (kCount == 1) return terms.start;
    return part == 0 ? terms.start - terms.second_start : terms.second_start + rounding;
  }
};

template <uint32_t kBits, bool kHasOffsets>
constexpr uint32_t kBlockVectors = WeightFormat{kBits, kHasOffsets}.block_vectors();

const BlockTerms& terms_at(const uint8_t* place) { return *reinterpret_cast<const BlockTerms*>(place); }

template <uint32_t kRows, uint32_t kTiles>
[[gnu::always_inline]] inline void store_sums(const Tile& tile, Columns (&sums)[kRows * kTiles]) {
#pragma unroll
  for (uint32_t i = 0; i < kRows * kTiles; ++i) {
    const Columns exponents(Q6_Ww_vsxt_Vh(tile.weights[i % kTiles * tile.vectors]));
    const BlockTerms& terms = terms_at(tile.rows + i / kTiles * tile.row_bytes);
    const auto to_floats = [&](Vector sum, Vector own) {
      return Q6_V_vor_VV(to_float(sum, plus(own, words(terms.exponent))), words(terms.poison));
    };
    sums[i] = {to_floats(sums[i].first, exponents.first), to_floats(sums[i].second, exponents.second)};
  }
  uint8_t* output = tile.output;
  const uint32_t pitch = tile.output_pitch;
  const uint32_t bytes = tile.output_bytes;
  if (bytes >= kTiles * kTileBytes && are_aligned(output, pitch)) {
#pragma unroll
    for (uint32_t i = 0; i < kRows * kTiles; ++i)
      reinterpret_cast<Columns*>(output + i / kTiles * pitch)[i % kTiles] = sums[i];
    return;
  }
#pragma unroll
  for (uint32_t i = 0; i < 2 * kRows * kTiles; ++i) {
    const uint32_t start = i % (2 * kTiles) * kVectorBytes;
    if (start < bytes) {
      store_first(output + i / (2 * kTiles) * pitch + start,
                  i % 2 == 0 ? sums[i / 2].first : sums[i / 2].second, bytes - start);
    }
  }
}

template <uint32_t kBits, bool kHasOffsets>
[[gnu::always_inline]] inline void add_block(Columns& sums, const Vector* block, const BlockTerms& terms,
                                             const uint8_t* codes) {
  using Part = BlockPart<kBits>;
#pragma unroll
  for (uint32_t part = 0; part < Part::kCount; ++part) {
    const Vector start = words(Part::start(terms, part, 8));
    Columns dots(start, start);
#pragma unroll
    for (uint32_t step = part * Part::kSteps; step < (part + 1) * Part::kSteps; ++step)
      dots.add_products(weights_at<kBits>(block, step), word_at(codes, step));
    const Vector first =
        kBits == 4 ? Q6_Vw_vaslacc_VwVwR(Q6_Vw_vasl_VwR(start, 12), minus(dots.first, dots.second), 16)
                   : Q6_Vw_vasl_VwR(dots.first, 12);
    sums.add_scaled(Columns(Q6_Ww_vmpy_VhRh(block[2 * kBits + part], terms.scale)),
                    {first, Q6_Vw_vasl_VwR(dots.second, 12)});
  }
  if constexpr (kHasOffsets)
    sums.add_offsets(block[2 * kBits + 1], (terms.scale >> 16) * -(terms.start >> 4));
}

template <uint32_t kBits, bool kHasOffsets, uint32_t kRows, uint32_t kTiles>
[[gnu::noinline]] void multiply_narrow(const Tile& tile) {
  Columns sums[kRows * kTiles];
  // A load reaches eight vectors either way, so these point into the middle of a block.
  const Vector* blocks[kTiles];
#pragma unroll
  for (uint32_t t = 0; t < kTiles; ++t) blocks[t] = tile.weights + t * tile.vectors + 1 + kBits;
  const uint8_t* row = tile.rows;
  const uint32_t plane_bytes = tile.plane_bytes;
  const uint32_t row_bytes = tile.row_bytes;
  __builtin_assume(tile.blocks > 0);
#pragma nounroll
  for (uint32_t left = tile.blocks; left > 0; --left, row += kBlockLength) {
#pragma unroll
    for (uint32_t i = 0; i < kRows * kTiles; ++i) {
      const uint8_t* own = row + i / kTiles * row_bytes;
      add_block<kBits, kHasOffsets>(sums[i], blocks[i % kTiles] - kBits, terms_at(own), own + plane_bytes);
    }
#pragma unroll
    for (const Vector*& block : blocks) block += kBlockVectors<kBits, kHasOffsets>;
  }
  store_sums<kRows, kTiles>(tile, sums);
}

// The products of one plane of weights with one of codes, as if the weights had 8 bits.
template <uint32_t kBits>
[[gnu::always_inline]] inline Columns plane_products(const Vector* weights, const uint8_t* codes,
                                                     uint32_t part) {
  constexpr uint32_t kSteps = BlockPart<kBits>::kSteps;
  Columns dots;
#pragma unroll
  for (uint32_t step = part * kSteps; step < (part + 1) * kSteps; ++step)
    dots.add_products(weights_at<kBits>(weights, step), word_at(codes, step));
  if constexpr (kBits == 4) dots.first = Q6_Vw_vasl_VwR(minus(dots.first, dots.second), 4);
  return dots;
}

template <uint32_t kBits, bool kHasOffsets>
[[gnu::noinline]] void multiply_wide(const Tile& tile) {
  Columns sums[1];
  const Vector* block = tile.weights + 1;
  const uint8_t* row = tile.rows;
#pragma nounroll
  for (uint32_t left = tile.blocks; left > 0;
       --left, block += kBlockVectors<kBits, kHasOffsets>, row += kBlockLength) {
    const BlockTerms& terms = terms_at(row);
    for (uint32_t part = 0; part < BlockPart<kBits>::kCount; ++part) {
      const Vector start = words(BlockPart<kBits>::start(terms, part, 0) * 16);
      Columns dots(start, start);
      const auto add_plane = [&](const Vector* weights, uint32_t plane, int32_t shift) {
        const Columns own = plane_products<kBits>(weights, row + plane * tile.plane_bytes, part);
        const auto add = [&](Vector sum, Vector x) {
          return shift > 0 ? Q6_Vw_vaslacc_VwVwR(sum, x, shift) : Q6_Vw_vasracc_VwVwR(sum, x, -shift);
        };
        dots = {add(dots.first, own.first), add(dots.second, own.second)};
      };
      add_plane(block, 1, 12);
      add_plane(block, 2, 4);
      if constexpr (kBits == 16) {
        add_plane(block + 2 * kBlockSteps, 1, 4);
        add_plane(block + 2 * kBlockSteps, 2, -4);
      }
      const Columns scales(Q6_Ww_vmpy_VhRh(block[2 * kBits + part], terms.scale));
      sums[0] = {plus(sums[0].first, multiply_q31(scales.first, dots.first)),
                 plus(sums[0].second, multiply_q31(scales.second, dots.second))};
    }
    if constexpr (kHasOffsets) {
      sums[0].add_offsets(block[2 * kBits + 1],
                          static_cast<int32_t>(int64_t{terms.scale >> 16} * -(terms.start >> 7) >> 5));
    }
  }
  store_sums<1, 1>(tile, sums);
}

struct Kernels {
  void (*one_row)(const Tile&);
  void (*several_rows)(const Tile&) = nullptr;
  void (*several_tiles)(const Tile&) = nullptr;
};

template <uint32_t kBits, bool kHasOffsets>
Kernels kernels_for(bool is_wide) {
  if constexpr (kBits != 16) {
    if (!is_wide) {
      return {multiply_narrow<kBits, kHasOffsets, 1, 1>,
              multiply_narrow<kBits, kHasOffsets, kRowsTogether, 1>,
              multiply_narrow<kBits, kHasOffsets, 1, kTilesTogether>};
    }
  }
  return {multiply_wide<kBits, kHasOffsets>};
}

Kernels kernels_for(const BlockProduct& product) {
  if (product.format.bits == 16) return kernels_for<16, false>(true);
  return with_format(product.format, [&]<uint32_t kBits, bool kHasOffsets> {
    return kernels_for<kBits, kHasOffsets>(product.rows.is_wide != 0);
  });
}

void move_to(Tile& tile, const BlockProduct& product, const Worker& worker, uint32_t index, uint32_t row) {
  tile.weights = worker.at<Vector>(product.weights) + index * tile.vectors;
  tile.rows = worker.at(product.rows.place) + row * tile.row_bytes;
  tile.output = worker.at(product.output) + row * tile.output_pitch + index * kTileBytes;
  tile.output_bytes = tile.output_pitch - index * kTileBytes;
}

void multiply_one_row(const BlockProduct& product, const Worker& worker, const Kernels& kernels, Tile& tile) {
  const Share share = worker.share(product.tiles());
  move_to(tile, product, worker, share.begin, 0);
  for (uint32_t left = share.end - share.begin; left > 0;) {
    const uint32_t count = kernels.several_tiles != nullptr && left >= kTilesTogether ? kTilesTogether : 1;
    const Vector* next = tile.weights + count * tile.vectors;
    left -= count;
    // A request stops the one before it, so it has these tiles as well as the next.
    fetch(tile.weights, (count + least(left, count)) * tile.vectors * kVectorBytes);
    (count > 1 ? kernels.several_tiles : kernels.one_row)(tile);
    tile.weights = next;
    tile.output += count * kTileBytes;
    tile.output_bytes -= count * kTileBytes;
  }
}

// A tile's weights stay in the cache while every row passes them, and the next tile's are on their way.
void multiply_rows(const BlockProduct& product, const Worker& worker, const Kernels& kernels, Tile& tile) {
  const uint32_t groups = (product.rows.count + kRowsTogether - 1) / kRowsTogether;
  const Share share = worker.share(product.tiles() * groups);
  for (uint32_t index = share.begin / groups, unit = share.begin; unit < share.end; ++index) {
    const uint32_t next_unit = least((index + 1) * groups, share.end);
    const uint32_t first = (unit - index * groups) * kRowsTogether;
    move_to(tile, product, worker, index, first);
    fetch(tile.weights, (next_unit < share.end ? 2 : 1) * tile.vectors * kVectorBytes);
    for (uint32_t left = least((next_unit - unit) * kRowsTogether, product.rows.count - first); left > 0;) {
      const uint32_t count = kernels.several_rows != nullptr && left >= kRowsTogether ? kRowsTogether : 1;
      (count > 1 ? kernels.several_rows : kernels.one_row)(tile);
      left -= count;
      tile.rows += count * tile.row_bytes;
      tile.output += count * tile.output_pitch;
    }
    unit = next_unit;
  }
}

}  // namespace

void run(const BlockProduct& product, const Worker& worker) {
  Tile tile{.blocks = product.rows.blocks(),
            .plane_bytes = product.rows.plane_bytes(),
            .row_bytes = product.rows.row_bytes(),
            .output_pitch = static_cast<uint32_t>(product.columns * sizeof(float)),
            .vectors = product.tile_vectors()};
  (product.rows.count == 1 ? multiply_one_row : multiply_rows)(product, worker, kernels_for(product), tile);
}

}  // namespace staffa::dsp
