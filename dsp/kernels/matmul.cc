// The product of two activations, in tiles of four rows by a chunk of columns. Constant weights go through
// Conv instead.
#include "kernels/wide.h"

namespace staffa::dsp {
namespace {

constexpr uint32_t kRows = 4;
constexpr uint32_t kPairedDepth = 8;  // One load of a row serves two `vrmpy`.
constexpr int32_t kOnes = 0x01010101;

int32_t byte_of(int32_t code, uint32_t plane) { return code >> (8 * plane) & 0xFF; }

void pack_rows(const MatMul& matmul, const Worker& worker) {
  const uint32_t planes = code_bytes(matmul.a.is_wide);
  const uint32_t depth = matmul.depth;
  const uint32_t vectors = vectors_for(depth);
  const Share rows = worker.share(matmul.batch * matmul.rows);
  for (uint32_t row = rows.begin; row < rows.end; ++row) {
    const uint8_t* codes = worker.at(matmul.a.codes) + row * depth * planes;
    for (uint32_t plane = 0; plane < planes; ++plane) {
      Vector* packed = worker.at<Vector>(matmul.row_planes) + (row * planes + plane) * vectors;
      Vector sums = Q6_V_vzero();
      for (uint32_t at = 0; at < depth; at += kVectorBytes) {
        Vector bytes = load(codes + at * planes);
        if (planes == 2) {
          const VectorPair dealt = Q6_W_vdeal_VVR(load(codes + 2 * at + kVectorBytes), bytes, -1);
          bytes = plane == 0 ? Q6_V_lo_W(dealt) : Q6_V_hi_W(dealt);
        }
        *packed++ = bytes = Q6_V_vand_QV(first_bytes(least(depth - at, kVectorBytes)), bytes);
        sums = Q6_Vuw_vrmpyacc_VuwVubRub(sums, bytes, kOnes);
      }
      worker.at<uint32_t>(matmul.row_sums)[row * planes + plane] = first_word(add_lanes(sums));
    }
  }
}

// Rows past the depth are zero. The sums are those of steps.
void pack_panel(const MatMul& matmul, CodesIn codes, uint32_t plane, Words* panel) {
  const uint32_t depth = matmul.depth;
  const uint32_t columns = matmul.columns;
  const Vector start = Q6_V_vsplat_R(static_cast<int32_t>(0 - depth * byte_of(matmul.b.zero_point, plane)));
  Words sums{start, start};
  for (uint32_t k = 0; k < (depth + kPairedDepth - 1) / kPairedDepth * kPairedDepth; k += 4) {
    const auto row = [&](uint32_t i) {
      const Vector halves = Q6_Vuh_vlsr_VuhR((codes + least(k + i, depth - 1) * columns).halves(),
                                             static_cast<int32_t>(8 * plane));
      return Q6_V_vand_VV(halves, Q6_V_vsplat_R(k + i < depth ? -1 : 0));
    };
    const Words quads = Words::of(
        Q6_Wh_vshuffoe_VhVh(Q6_Vb_vshuffe_VbVb(row(3), row(2)), Q6_Vb_vshuffe_VbVb(row(1), row(0))));
    panel[1 + k / 4] = quads;
    sums = sums.zip(quads,
                    [](Vector sum, Vector bytes) { return Q6_Vuw_vrmpyacc_VuwVubRub(sum, bytes, kOnes); });
  }
  panel[0] = sums;
}

template <uint32_t kLeftPlanes, uint32_t kRightPlanes>
class Tiles {
 public:
  Tiles(const MatMul& matmul, const Worker& worker)
      : matmul_(matmul),
        rows_(worker.at(matmul.row_planes)),
        row_sums_(worker.at<uint32_t>(matmul.row_sums)) {}

  // Asks for the codes and the sums of the tile that starts with `row`, or for the start of long rows.
  void fetch(uint32_t row) const {
    constexpr uint32_t kMostBytes = 256;
    const uint32_t bytes = least(matmul_.depth, kMostBytes);
    const uint8_t* codes = rows_ + row * kLeftPlanes * matmul_.row_pitch();
    fetch_to_l1(row_sums_ + (row + kRows) * kLeftPlanes);
#pragma nounroll
    for (uint32_t at = 0; at < bytes; at += kL1LineBytes) {
#pragma unroll
      for (uint32_t i = 0; i < kRows * kLeftPlanes; ++i) fetch_to_l1(codes + i * matmul_.row_pitch() + at);
    }
  }

  // The planes' products are joined from the lightest up, and lose their low bits on the way.
  [[gnu::always_inline]] void multiply(const uint32_t (&rows)[kRows], const Words* panels,
                                       Words (&totals)[kRows]) const {
#pragma unroll
    for (uint32_t level = 0; level + 1 < kLeftPlanes + kRightPlanes; ++level) {
      Words sums[kRows]{};
#pragma unroll
      for (uint32_t left = 0; left < kLeftPlanes; ++left) {
        if (level - left < kRightPlanes) add_products(rows, left, level - left, panels, sums);
      }
      const uint32_t dropped = least(matmul_.drop, 8 * level);
      const auto right_shift =
          static_cast<int32_t>(level > 0 ? dropped - least(matmul_.drop, 8 * level - 8) : 0);
#pragma unroll
      for (uint32_t r = 0; r < kRows; ++r) {
        totals[r] = level == 0 ? sums[r] : totals[r].zip(sums[r], [&](Vector total, Vector sum) {
          return Q6_Vw_vaslacc_VwVwR(Q6_Vw_vasr_VwR(total, right_shift), sum,
                                     static_cast<int32_t>(8 * level - dropped));
        });
      }
    }
  }

 private:
  [[gnu::always_inline]] void add_products(const uint32_t (&rows)[kRows], uint32_t left, uint32_t right,
                                           const Words* panels, Words (&sums)[kRows]) const {
    const Words* panel = panels + right * (matmul_.panel_vectors() / 2);
    const Words column_terms = panel->map([&](Vector column_sums) {
      return Q6_Vw_vmpyi_VwRub(column_sums, Q6_R_vsplatb_R(byte_of(matmul_.a.zero_point, left)));
    });
    const uint64_t* codes[kRows];
#pragma unroll
    for (uint32_t r = 0; r < kRows; ++r) {
      const uint32_t index = rows[r] * kLeftPlanes + left;
      codes[r] = reinterpret_cast<const uint64_t*>(rows_ + index * matmul_.row_pitch());
      const Vector row_term =
          Q6_V_vsplat_R(static_cast<int32_t>(row_sums_[index] * byte_of(matmul_.b.zero_point, right)));
      sums[r] = sums[r].zip(column_terms, [&](Vector sum, Vector term) {
        return Q6_Vw_vsub_VwVw(Q6_Vw_vsub_VwVw(sum, row_term), term);
      });
    }
    const uint32_t turns = (matmul_.depth + kPairedDepth - 1) / kPairedDepth;
    __builtin_assume(turns > 0);
#pragma nounroll
    for (uint32_t turn = 0; turn < turns; ++turn, panel += 2) {
#pragma unroll
      for (uint32_t i = 0; i < 2 * kRows; ++i) {
        const auto four = static_cast<int32_t>(codes[i % kRows][turn] >> (i / kRows * 32));
        sums[i % kRows] = sums[i % kRows].zip(panel[1 + i / kRows], [&](Vector sum, Vector quads) {
          return Q6_Vuw_vrmpyacc_VuwVubRub(sum, quads, four);
        });
      }
    }
  }

  const MatMul matmul_;
  const uint8_t* rows_;
  const uint32_t* row_sums_;
};

// A short tile repeats its last row.
template <uint32_t kLeftPlanes, uint32_t kRightPlanes>
[[gnu::noinline]] void run_tiles(const MatMul& matmul, const Worker& worker) {
  const Tiles<kLeftPlanes, kRightPlanes> tiles(matmul, worker);
  const CodeWriter writer(worker.at(matmul.output), matmul.codes);
  const Rescaler rescaled(matmul.rescale);
  const uint32_t height = matmul.rows;
  const uint32_t columns = matmul.columns;
  const uint32_t chunk_words = kRightPlanes * matmul.panel_vectors() / 2;
  for_each_row(
      worker, matmul.batch, (height + kRows - 1) / kRows, [&](uint32_t, uint32_t matrix, uint32_t tile) {
        uint32_t rows[kRows];
#pragma unroll
        for (uint32_t r = 0; r < kRows; ++r) rows[r] = matrix * height + least(tile * kRows + r, height - 1);
        tiles.fetch(rows[kRows - 1] + 1);
        const Words* panels = worker.at<Words>(matmul.panels) + matrix * chunks_for(columns) * chunk_words;
        for (uint32_t column = 0; column < columns; column += kHalfLanes, panels += chunk_words) {
          Words totals[kRows];
          tiles.multiply(rows, panels, totals);
#pragma unroll
          for (Words& total : totals) total = total.map(rescaled);
#pragma unroll
          for (uint32_t r = 0; r < kRows; ++r)
            writer.write(rows[r] * columns + column, totals[r], columns - column);
        }
      });
}

}  // namespace

void prepare(const MatMul& matmul, const Worker& worker) {
  pack_rows(matmul, worker);
  const uint32_t planes = code_bytes(matmul.b.is_wide);
  for_each_row(worker, matmul.batch, chunks_for(matmul.columns) * planes,
               [&](uint32_t panel, uint32_t matrix, uint32_t part) {
                 const CodesIn codes =
                     CodesIn::of(matmul.b, worker) +
                     (matrix * matmul.depth * matmul.columns + (part >> (planes - 1)) * kHalfLanes);
                 pack_panel(matmul, codes, part & (planes - 1),
                            worker.at<Words>(matmul.panels) + panel * (matmul.panel_vectors() / 2));
               });
}

void run(const MatMul& matmul, const Worker& worker) {
  if (matmul.a.is_wide != 0)
    return (matmul.b.is_wide != 0 ? run_tiles<2, 2> : run_tiles<2, 1>)(matmul, worker);
  (matmul.b.is_wide != 0 ? run_tiles<1, 2> : run_tiles<1, 1>)(matmul, worker);
}

}  // namespace staffa::dsp
