// Puts the matrix unit's weights and scale tables in VTCM.
#include "kernels/tiles.h"
#include "kernels/wide.h"

namespace staffa::dsp {
namespace {

constexpr uint32_t kBlockVectors = kWeightBlockBytes / kVectorBytes;
// The vector of a diagonal block in which each output has its weight.
constexpr ByteLanes kDiagonalRows([](uint32_t i) { return i / 16; });

// A request stops the one before it, so each has the piece in hand as well as the next.
[[gnu::noinline]] void copy_blocks(Vector* __restrict to, const Vector* __restrict from, uint32_t blocks) {
  constexpr uint32_t kPiece = 8;
  while (blocks > 0) {
    const uint32_t now = least(blocks, kPiece);
    fetch(from, least(blocks, 2 * kPiece) * kWeightBlockBytes);
    blocks -= now;
#pragma nounroll
    for (uint32_t left = now; left > 0; --left) {
#pragma unroll
      for (uint32_t v = 0; v < kBlockVectors; ++v) *to++ = *from++;
    }
  }
}

[[gnu::noinline]] void spread_diagonals(Vector* __restrict to, const Vector* __restrict from,
                                        uint32_t blocks) {
  fetch(from, blocks * kVectorBytes);
  Vector masks[kBlockVectors];
#pragma unroll
  for (uint32_t v = 0; v < kBlockVectors; ++v) {
    masks[v] =
        Q6_V_vand_QR(Q6_Q_vcmp_eq_VbVb(kDiagonalRows.get(), Q6_Vb_vsplat_R(static_cast<int32_t>(v))), -1);
  }
#pragma nounroll
  for (; blocks > 0; --blocks) {
    const Vector diagonal = *from++;
#pragma unroll
    for (const Vector& mask : masks) *to++ = Q6_V_vand_VV(diagonal, mask);
  }
}

// One digit of the steps of 64 codes, in halfwords.
template <bool kWide>
class Digits {
 public:
  Digits(int32_t zero_point, uint32_t digit)
      : low_zero_(Q6_Vh_vsplat_R((zero_point & 0xFF) - (kWide ? 128 : 0))),
        high_zero_(Q6_Vh_vsplat_R(zero_point >> 8)),
        is_high_(digit > 0) {}

  Vector operator()(const uint8_t* codes) const {
    const Vector stored = load(codes);
    if constexpr (!kWide) return Q6_Vh_vsub_VhVh(Q6_V_lo_W(Q6_Wuh_vunpack_Vub(stored)), low_zero_);
    // The low digit is from -128 to 127, and the high one takes the carry.
    const Vector low_byte = Q6_Vh_vsplat_R(0xFF);
    const Vector raised = Q6_Vh_vsub_VhVh(Q6_V_vand_VV(stored, low_byte), low_zero_);
    if (!is_high_) return Q6_Vh_vsub_VhVh(Q6_V_vand_VV(raised, low_byte), Q6_Vh_vsplat_R(128));
    return Q6_Vh_vasracc_VhVhR(Q6_Vh_vsub_VhVh(Q6_Vuh_vlsr_VuhR(stored, 8), high_zero_), raised, 8);
  }

 private:
  Vector low_zero_;
  Vector high_zero_;
  bool is_high_;
};

// Writes one digit of one pass, and gives the sums of its two planes' columns.
template <bool kWide>
[[gnu::always_inline]] inline Words write_pass(const MakeWeights& command, const uint8_t* codes,
                                               uint32_t digit, Vector* __restrict weights) {
  constexpr int32_t kOnes = 0x01010101;
  const Digits<kWide> digits(command.zero_point, digit);
  const uint32_t row_bytes = command.columns << int{kWide};
  const uint32_t part_vectors = 2 * command.depth_blocks() * kBlockVectors;
  const uint32_t parts = command.parts[digit];
  Words sums{Q6_V_vzero(), Q6_V_vzero()};
  for (uint32_t k = 0; k < command.depth_blocks() * kPlaneChannels; k += 4) {
    Vector rests[4];
#pragma unroll
    for (uint32_t i = 0; i < 4; ++i) {
      rests[i] = Q6_V_vand_VV(digits(codes + least(k + i, command.depth - 1) * row_bytes),
                              Q6_V_vsplat_R(k + i < command.depth ? -1 : 0));
    }
    Vector* place = weights + k / kPlaneChannels * 2 * kBlockVectors + k % kPlaneChannels / 4;
#pragma nounroll
    for (uint32_t left = parts; left > 0; --left, place += part_vectors) {
      Vector bytes[4];
#pragma unroll
      for (uint32_t i = 0; i < 4; ++i) {
        bytes[i] =
            Q6_Vh_vmin_VhVh(Q6_Vh_vmax_VhVh(rests[i], Q6_Vh_vsplat_R(INT8_MIN)), Q6_Vh_vsplat_R(INT8_MAX));
        rests[i] = Q6_Vh_vsub_VhVh(rests[i], bytes[i]);
      }
      const Words quads = Words::of(Q6_W_vshuff_VVR(Q6_Vb_vshuffe_VbVb(bytes[3], bytes[2]),
                                                    Q6_Vb_vshuffe_VbVb(bytes[1], bytes[0]), -2));
      place[0] = quads.even;
      place[kBlockVectors] = quads.odd;
      sums = sums.zip(quads, [](Vector sum, Vector own) {
        return Q6_Vw_vrmpyacc_VwVubVb(sum, Q6_V_vsplat_R(kOnes), own);
      });
    }
  }
  return sums;
}

template <bool kWide>
[[gnu::noinline]] void make_weights(const MakeWeights& given, const Worker& worker) {
  constexpr uint32_t kDigits = kWide ? 2 : 1;
  constexpr uint32_t kTableVectors = kScaleTableBytes / kVectorBytes;
  const MakeWeights command = given;
  const Vector offset = Q6_V_vsplat_R(command.store == MatrixStore::kThreeBytes ? kThreeByteOffset : 0);
  for_each_row(
      worker, command.batch, chunks_for(command.columns) * kDigits,
      [&](uint32_t, uint32_t matrix, uint32_t item) {
        const uint32_t pass = item / kDigits;
        const uint32_t digit = item % kDigits;
        const uint32_t block = matrix * command.matrix_blocks() + digit * command.digit_blocks(0) +
                               2 * pass * command.depth_blocks() * command.parts[digit];
        const Words sums =
            write_pass<kWide>(command,
                              worker.at(command.input) +
                                  (matrix * command.depth * command.columns + pass * kHalfLanes) * kDigits,
                              digit, worker.at<Vector>(command.output) + block * kBlockVectors);
        for (uint32_t plane = 0; plane < code_bytes(command.first_is_wide); ++plane) {
          const int32_t zero_point = Q6_R_vsplatb_R(command.first_zero_point >> (8 * plane));
          const Words offsets = sums.map(
              [&](Vector sum) { return Q6_Vw_vsub_VwVw(offset, Q6_Vw_vmpyi_VwRub(sum, zero_point)); });
          const uint32_t table = matrix * command.matrix_tables() +
                                 (plane * kDigits + digit) * command.product_tables() +
                                 2 * pass * stores_per_tile(command.store);
          Vector* tables = worker.at<Vector>(command.tables) + table * kTableVectors;
          write_raw_tables(write_raw_tables(tables, offsets.even, command.store), offsets.odd, command.store);
        }
      });
}

}  // namespace

void run(const LoadWeights& command, const Worker& worker) {
  const Share blocks = worker.share(command.blocks);
  const Vector* weights = worker.at<Vector>(command.weights);
  Vector* output = worker.at<Vector>(command.output) + blocks.begin * kBlockVectors;
  if (command.is_diagonal != 0) {
    spread_diagonals(output, weights + blocks.begin, blocks.end - blocks.begin);
  } else {
    copy_blocks(output, weights + blocks.begin * kBlockVectors, blocks.end - blocks.begin);
  }
  const Share sets = worker.share(command.table_sets, worker.count / 2);
  const MatrixStore store = command.store;
  const Vector* __restrict terms = worker.at<Vector>(command.terms);
  Vector* __restrict tables = worker.at<Vector>(command.tables) + 2 * sets.begin * stores_per_tile(store);
  const uint32_t set_vectors = is_raw(store) ? 1 : 2;
  fetch(terms + set_vectors * sets.begin, set_vectors * (sets.end - sets.begin) * kVectorBytes);
  if (is_raw(store)) {
    for (uint32_t set = sets.begin; set < sets.end; ++set)
      tables = write_raw_tables(tables, terms[set], store);
  } else {
#pragma nounroll
    for (uint32_t v = 2 * sets.begin; v < 2 * sets.end; ++v) *tables++ = terms[v];
  }
}

void run(const MakeWeights& command, const Worker& worker) {
  (command.is_wide != 0 ? make_weights<true> : make_weights<false>)(command, worker);
}

}  // namespace staffa::dsp
