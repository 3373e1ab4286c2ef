// Attention over a cache of halves. Scores are powers of two in fixed point, and the softmax is summed as the
// chunks of 64 positions go by, so each key and value is read once for a block of queries.
#include "kernels/halves.h"
#include "kernels/short_floats.h"
#include "kernels/soft_functions.h"

namespace staffa::dsp {
namespace {

constexpr int32_t kScoreBits = 11;
// A product of a query and a key saturates here, and a finite term of the mask is smaller.
constexpr int32_t kScoreLimit = 1 << 28;
// What is not finite scores more than anything else can, unless it is masked.
constexpr int32_t kSpoiltScore = 3 << 28;
constexpr int32_t kMaskedScore = -(3 << 29);
// Values lose this many bits of their codes, so that 32 products with weights of up to 2^14 fit a word.
constexpr int32_t kValueDrop = 3;

// What a query has between two chunks. Every word of a vector is the same.
struct QueryState {
  Vector key_shift;  // With a key's exponent, it turns their product into a score.
  // The weights so far add up to total * 2^exponent. The total is 0, or from 2^28 to 2^30.
  Vector total;
  Vector exponent;
  // How the chunk in hand scales the sums before it, and its own.
  Vector old_shift;
  Vector new_shift;
};

// For 32 columns of the values. A sum counts in 2^(exponent - 14) of its query's total.
struct ColumnState {
  Vector exponent;
  Vector old_shift;
  Vector new_shift;
};

// The amounts may be far below zero, and are never far above it.
Vector shift_up(Vector x, Vector amount) { return Q6_Vw_vasl_VwVw(x, larger(amount, words(-31))); }

// 2^(14 - x), for x that is not negative and has kScoreBits of fraction.
[[gnu::always_inline]] inline Vector weights_for(Vector x) {
  const Vector fraction = Q6_V_vand_VV(Q6_Vh_vasl_VhR(x, 15 - kScoreBits), halfwords(INT16_MAX));
  const Vector power = half_to_the_short(fraction);
  return Q6_Vh_vavg_VhVh_rnd(Q6_Vh_vlsr_VhVh(power, Q6_Vuh_vlsr_VuhR(x, kScoreBits)), Q6_V_vzero());
}

[[gnu::always_inline]] inline Vector scores_of(Vector products, Vector key_exponents, Vector key_shift) {
  const Vector amount = plus(key_shift, key_exponents);
  const Vector up = larger(smaller(amount, words(28)), Q6_V_vzero());
  const Vector limit = Q6_Vw_vasr_VwVw(words(kScoreLimit), up);
  // A shift down comes before the limit, and one up after it.
  const Vector lowered = shift_up(products, smaller(amount, Q6_V_vzero()));
  const Vector scores = Q6_Vw_vasl_VwVw(larger(smaller(lowered, limit), minus(Q6_V_vzero(), limit)), up);
  return Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(key_exponents, words(kSpecialHalfExponent)), words(kSpoiltScore),
                       scores);
}

// The chunk's weights add up to sum * 2^power. Each of the two terms stays below 2^29.
[[gnu::always_inline]] inline void add_to_total(QueryState& state, Vector sum, Vector power) {
  const Vector exponent = larger(plus(state.exponent, Q6_Vuw_vlsr_VuwR(state.total, 29)),
                                 minus(plus(power, words(2)), Q6_Vw_vnormamt_Vw(sum)));
  const Vector old_shift = minus(state.exponent, exponent);
  const Vector new_shift = minus(power, exponent);
  // A chunk's sums are halved, and a value's code is below 2^12.
  state = {state.key_shift, plus(shift_up(state.total, old_shift), shift_up(sum, new_shift)), exponent,
           old_shift, minus(new_shift, words(15 - kValueDrop - 1))};
}

// The state's shifts hold the query's products, which may be anything where the mask hides them.
[[gnu::always_inline]] inline Vector weigh_query(QueryState& state, const Vector (&key_exponents)[2],
                                                 const Vector* terms) {
  const Vector first = plus(scores_of(state.old_shift, key_exponents[0], state.key_shift), terms[0]);
  const Vector second = plus(scores_of(state.new_shift, key_exponents[1], state.key_shift), terms[1]);
  const Vector top =
      Q6_V_vand_VV(plus(fold_lanes<kWordLanes>(larger(first, second), larger), words((1 << kScoreBits) - 1)),
                   words(-(1 << kScoreBits)));
  const Vector weights =
      weights_for(Q6_Vh_vpack_VwVw_sat(Q6_Vw_vsub_VwVw_sat(top, second), Q6_Vw_vsub_VwVw_sat(top, first)));
  const HVX_VectorPred attends = is_above(top, words(-2 * kScoreLimit));
  add_to_total(state, fold_lanes<kWordLanes>(Q6_Vw_vdmpy_VhRb(weights, 0x01010101), plus),
               Q6_V_vmux_QVV(attends, Q6_Vw_vasr_VwR(top, kScoreBits), words(-2 * kSpoiltExponent)));
  return weights;
}

// A worker's queries that share one head of keys and values.
class QueryBlock {
 public:
  QueryBlock(const HalfAttention& attention, const Worker& worker)
      : attention_(attention),
        worker_(worker),
        chunks_(chunks_for(attention.mask.positions)),
        key_slabs_(chunks_for(attention.keys.length)),
        value_slabs_(chunks_for(attention.values.length)),
        codes_(worker.at<Vector>(attention.scalars + worker.index * attention.scalar_bytes())),
        weights_(codes_ + attention.block_rows * key_slabs_),
        key_tiles_(worker.at<Vector>(attention.tiles + worker.index * attention.tile_bytes())),
        spare_(key_tiles_ + 2 * key_tile_vectors(attention.keys.length)),
        value_tiles_(spare_ + kWordLanes),
        columns_(reinterpret_cast<ColumnState*>(value_tiles_ + value_slabs_ * kHalfLanes)),
        states_(reinterpret_cast<QueryState*>(columns_ + 2 * value_slabs_)),
        sums_(reinterpret_cast<Vector*>(states_ + attention.block_rows)) {}

  // The queries of one head of keys are counted token by token. False after a fault.
  bool attend(uint32_t in_batch, uint32_t key_head, uint32_t first, uint32_t count) {
    const HalfAttention& attention = attention_;
    const uint32_t key_heads = attention.keys.heads;
    keys_ = matrix_for(worker_, attention.keys, in_batch, attention.batch, key_head, key_heads);
    values_ = matrix_for(worker_, attention.values, in_batch, attention.batch, key_head, key_heads);
    places_ = attention.has_places != 0
                  ? worker_.at<const int32_t>(attention.places) + in_batch * attention.mask.positions
                  : nullptr;
    count_ = count;
    begin(in_batch, key_head, first);
    for (uint32_t chunk = 0; chunk < chunks_; ++chunk) {
      const uint64_t attended = find_attended(chunk);
      if (attended == 0) continue;
      if (!find_rows(chunk, attended)) return false;
      const uint32_t next = place_of(chunk * kHalfLanes) + kHalfLanes;
      fetch_rows(values_, attention.values, next - kHalfLanes, 64 - __builtin_clzll(attended));
      load_keys(attended);
      load_values(attended);
      if (attended >> 63 != 0 && chunk + 1 < chunks_) fetch_rows(keys_, attention.keys, next, kHalfLanes);
      key_slabs_ == 1 ? multiply_keys<1>() : multiply_keys<0>();
      const uint32_t together = count - count % 3;
      weigh<3>(chunk, 0, together);
      weigh<1>(chunk, together, count);
      add_values();
    }
    finish();
    return true;
  }

 private:
  uint32_t place_of(uint32_t position) const { return places_ != nullptr ? places_[position] : position; }

  [[gnu::noinline]] void begin(uint32_t in_batch, uint32_t key_head, uint32_t first) {
    const HalfAttention& attention = attention_;
    const uint32_t group = attention.heads / attention.keys.heads;
    const uint32_t length = attention.keys.length;
    uint32_t token = first / group;
    for (uint32_t row = 0, in_group = first % group; row < count_; ++row) {
      const uint32_t head = key_head * group + in_group;
      query_of_[row] = (in_batch * attention.tokens + token) * attention.heads + head;
      mask_of_[row] = attention.mask_rows.row_for(in_batch, head, token) * chunks_;
      if (++in_group < group) continue;
      in_group = 0;
      ++token;
    }
    const uint8_t* queries = worker_.at(attention.queries);
    const int32_t shift = attention.exponent + kScoreBits - 157 - HalfParts::kBias;
    const uint8_t* rows[HalfAttention::kMostBlockRows];
    for (uint32_t row = 0; row < count_; ++row) rows[row] = queries + query_of_[row] * length * 4;
    round_rows(rows, count_, length, attention.factor, codes_, &states_->key_shift,
               sizeof(QueryState) / kVectorBytes);
    QueryState* __restrict state = states_;
    for (uint32_t left = count_; left > 0; --left, ++state) {
      const Vector exponent = state->key_shift;
      state->key_shift = plus(exponent, words(shift));
      state->total = Q6_V_vzero();
      state->exponent = Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(exponent, words(kSpoiltExponent)), exponent,
                                      words(-kSpoiltExponent));
    }
    Vector* sums = sums_;
    for (uint32_t left = count_ * 2 * value_slabs_; left > 0; --left) *sums++ = Q6_V_vzero();
    for (uint32_t i = 0; i < 2 * value_slabs_; ++i) columns_[i].exponent = Q6_V_vzero();
  }

  // The positions of the chunk that any query attends.
  uint64_t find_attended(uint32_t chunk) {
    const uint64_t* bits = worker_.at<const uint64_t>(attention_.mask.bits) + chunk;
    const uint64_t present = UINT64_MAX >> (64 - least(attention_.mask.positions - chunk * kHalfLanes, 64));
    uint64_t any = 0;
    for (uint32_t row = 0; row < count_; ++row) any |= attended_[row] = bits[mask_of_[row]] & present;
    return any;
  }

  // No other row is read, so it does not matter what the rest of the cache holds.
  [[gnu::noinline]] bool find_rows(uint32_t chunk, uint64_t attended) {
    const uint8_t* zeros = row_of_zeros();
    if (attended != UINT64_MAX) {
#pragma unroll 8
      for (uint32_t i = 0; i < kHalfLanes; ++i) key_rows_[i] = value_rows_[i] = zeros;
    }
    const uint8_t* const keys = keys_;
    const uint8_t* const values = values_;
    const int32_t* const places = places_;
    const uint32_t count = attention_.keys.count;
    const uint32_t key_stride = attention_.keys.row_stride;
    const uint32_t value_stride = attention_.values.row_stride;
    for (; attended != 0; attended &= attended - 1) {
      const uint32_t i = __builtin_ctzll(attended);
      const uint32_t place = places != nullptr ? places[chunk * kHalfLanes + i] : chunk * kHalfLanes + i;
      if (place >= count) {
        *worker_.fault = {true, static_cast<int32_t>(place)};
        return false;
      }
      key_rows_[i] = keys + place * key_stride;
      value_rows_[i] = values + place * value_stride;
    }
    return true;
  }

  static bool has_half(uint64_t attended, uint32_t half) {
    return static_cast<uint32_t>(attended >> 32 * half) != 0;
  }

  void load_keys(uint64_t attended) {
    const uint32_t length = attention_.keys.length;
    for (uint32_t half = 0; half < 2; ++half) {
      if (has_half(attended, half)) {
        make_key_tile(key_rows_ + half * kWordLanes, length, key_tiles_ + half * key_tile_vectors(length),
                      spare_);
      }
    }
  }

  // A slab of the values becomes, for each two positions, two vectors with their codes side by side.
  [[gnu::noinline]] void load_values(uint64_t attended) {
    const uint32_t begin = has_half(attended, 0) ? 0 : kWordLanes;
    const uint32_t end = has_half(attended, 1) ? kHalfLanes : kWordLanes;
    for (uint32_t index = 0; index < value_slabs_; ++index) {
      const Slab slab(value_rows_, index * kHalfLanes, attention_.values.length);
      Vector* __restrict tile = value_tiles_ + index * kHalfLanes;
      Vector tops = Q6_V_vzero();
#pragma unroll 4
      for (uint32_t row = begin; row < end; ++row)
        tops = Q6_Vh_vmax_VhVh(tops, HalfParts::magnitude_of(tile[row] = slab[row]));
      const Vector exponents = HalfParts::exponent_of(tops);
      // The last bit goes in rounding.
      const Vector raised = Q6_Vh_vadd_VhVh(exponents, halfwords(kValueDrop - 1));
#pragma nounroll
      for (uint32_t row = begin; row < end; row += 4) {
        Vector codes[4];
#pragma unroll
        for (uint32_t i = 0; i < 4; ++i) {
          const HalfParts parts = HalfParts::of(tile[row + i]);
          const Vector amount = Q6_Vh_vmin_VhVh(Q6_Vh_vsub_VhVh(raised, parts.exponent), halfwords(15));
          codes[i] = with_half_signs(
              Q6_Vh_vavg_VhVh_rnd(Q6_Vh_vlsr_VhVh(parts.mantissa, amount), Q6_V_vzero()), tile[row + i]);
        }
#pragma unroll
        for (uint32_t i = 0; i < 4; i += 2) {
          const VectorPair both = Q6_W_vshuff_VVR(codes[i + 1], codes[i], -2);
          tile[row + i] = Q6_V_lo_W(both);
          tile[row + i + 1] = Q6_V_hi_W(both);
        }
      }
      const VectorPair own = Q6_Ww_vunpack_Vh(exponents);
      follow(columns_[2 * index], Q6_V_lo_W(own));
      follow(columns_[2 * index + 1], Q6_V_hi_W(own));
    }
  }

  static void follow(ColumnState& column, Vector own) {
    const Vector exponent = larger(column.exponent, own);
    column = {exponent, minus(column.exponent, exponent), minus(own, exponent)};
  }

  // Leaves each query's products with the chunk's keys in the place of its two shifts. 0 slabs stand for any
  // number.
  template <uint32_t kSlabs>
  [[gnu::noinline]] void multiply_keys() {
    const uint32_t slabs = kSlabs > 0 ? kSlabs : key_slabs_;
    const Vector* const tiles[2] = {key_tiles_, key_tiles_ + key_tile_vectors(attention_.keys.length)};
    const Vector* codes = codes_;
    QueryState* state = states_;
    for (uint32_t row = 0, count = count_; row < count; ++row, codes += slabs, ++state) {
      const uint64_t attended = attended_[row];
      if (has_half(attended, 0)) state->old_shift = tile_products(tiles[0], codes, slabs);
      if (has_half(attended, 1)) state->new_shift = tile_products(tiles[1], codes, slabs);
    }
  }

  // Gives each query the weights of the chunk's positions, relative to the largest of them. It takes several
  // queries to fill the packets.
  template <uint32_t kTogether>
  [[gnu::noinline]] void weigh(uint32_t chunk, uint32_t first, uint32_t end) {
    const Vector* const terms = worker_.at<const Vector>(attention_.mask.terms) + 2 * chunk;
    const Vector exponents[2] = {key_tiles_[0], key_tiles_[key_tile_vectors(attention_.keys.length)]};
    Vector* weights = weights_ + first;
    QueryState* states = states_ + first;
#pragma nounroll
    for (uint32_t row = first; row < end; row += kTogether, weights += kTogether, states += kTogether) {
      Vector made[kTogether];
      QueryState after[kTogether];
#pragma unroll
      for (uint32_t i = 0; i < kTogether; ++i) {
        after[i] = states[i];
        made[i] = weigh_query(after[i], exponents, terms + 2 * mask_of_[row + i]);
      }
#pragma unroll
      for (uint32_t i = 0; i < kTogether; ++i) {
        weights[i] = made[i];
        states[i] = after[i];
        fetch_to_l1(weights + i);
        fetch_to_l1(reinterpret_cast<uint8_t*>(weights + i) + kL1LineBytes);
      }
    }
  }

  [[gnu::noinline]] void add_values() {
    Vector* sums = sums_;
    for (uint32_t slab = 0; slab < value_slabs_; ++slab) {
      const ColumnState columns[2] = {columns_[2 * slab], columns_[2 * slab + 1]};
      const Vector* const tile = value_tiles_ + slab * kHalfLanes;
      const auto* weights = reinterpret_cast<const uint64_t*>(weights_);
      const QueryState* state = states_;
      for (uint32_t row = 0, count = count_; row < count;
           ++row, weights += kVectorBytes / 8, ++state, sums += 2) {
        Vector parts[2][2]{};
#pragma unroll
        for (uint32_t half = 0; half < 2; ++half) {
          if (!has_half(attended_[row], half)) continue;
#pragma unroll
          for (uint32_t i = 0; i < kWordLanes; ++i) {
            const auto two = static_cast<int32_t>(weights[half * 8 + i / 4] >> (i / 2 % 2 * 32));
            parts[half][i % 2] =
                Q6_Vw_vdmpyacc_VwVhRh_sat(parts[half][i % 2], tile[half * kWordLanes + i], two);
          }
        }
#pragma unroll
        for (uint32_t i = 0; i < 2; ++i) {
          sums[i] = plus(shift_up(sums[i], plus(state->old_shift, columns[i].old_shift)),
                         shift_up(Q6_Vw_vavg_VwVw(parts[0][i], parts[1][i]),
                                  plus(state->new_shift, columns[i].new_shift)));
        }
      }
    }
  }

  // A query that attends nothing gives zeros.
  [[gnu::noinline]] void finish() {
    constexpr int32_t kExponentLimit = (kScoreLimit >> kScoreBits) - 32;
    QueryState* __restrict const states = states_;
    const uint32_t count = count_;
#pragma nounroll
    for (uint32_t row = 0; row < count; ++row) {
      QueryState& state = states[row];
      const Vector amount = Q6_Vw_vnormamt_Vw(state.total);
      const HVX_VectorPred is_spoilt =
          Q6_Q_vcmp_gtand_QVwVw(is_above(Q6_Vw_vabs_Vw(state.exponent), words(kExponentLimit)),
                                state.exponent, words(-kSpoiltExponent));
      state.old_shift = Q6_V_vand_QV(is_spoilt, words(kNanBits));
      state.total = reciprocal_of(Q6_Vw_vasl_VwVw(state.total, minus(amount, words(1))));
      state.exponent = plus(amount, words(157 - 29 - 14));
    }
    const uint32_t row_bytes = attention_.values.length * 4;
    Vector* __restrict sums = sums_;
    for (uint32_t slab = 0; slab < value_slabs_; ++slab, sums += 2 * count) {
      const Vector exponents[2] = {columns_[2 * slab].exponent, columns_[2 * slab + 1].exponent};
#pragma nounroll
      for (uint32_t row = 0; row < count; ++row) {
        const QueryState& state = states[row];
        const auto result = [&](uint32_t i) {
          const Vector real =
              to_float(multiply_q31(sums[2 * row + i], state.total), plus(state.exponent, exponents[i]));
          return Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(exponents[i], words(kSpecialHalfExponent)), words(kNanBits),
                               Q6_V_vor_VV(real, state.old_shift));
        };
        const Vector results[2] = {result(0), result(1)};
        sums[2 * row] = results[0];
        sums[2 * row + 1] = results[1];
      }
      uint8_t* const start = worker_.at(attention_.output) + slab * 2 * kVectorBytes;
      const uint32_t bytes = row_bytes - slab * 2 * kVectorBytes;
      for (uint32_t row = 0; row < count; ++row)
        store_two(start + query_of_[row] * row_bytes, sums[2 * row], sums[2 * row + 1], bytes);
    }
  }

  const HalfAttention& attention_;
  const Worker& worker_;
  uint32_t chunks_;
  uint32_t key_slabs_;
  uint32_t value_slabs_;
  // The worker's memory, in the order in which it lies. Scalar loads read the first two.
  Vector* codes_;
  Vector* weights_;
  Vector* key_tiles_;
  Vector* spare_;
  Vector* value_tiles_;
  ColumnState* columns_;
  QueryState* states_;
  Vector* sums_;  // [slab][query][2]

  const uint8_t* keys_ = nullptr;
  const uint8_t* values_ = nullptr;
  const int32_t* places_ = nullptr;
  uint32_t count_ = 0;
  uint32_t query_of_[HalfAttention::kMostBlockRows];
  uint32_t mask_of_[HalfAttention::kMostBlockRows];  // In chunks.
  uint64_t attended_[HalfAttention::kMostBlockRows];
  const uint8_t* key_rows_[kHalfLanes];
  const uint8_t* value_rows_[kHalfLanes];
};

// What 32 halves of the mask, each in a word, add to scores.
Vector mask_terms(Vector given) {
  const HalfParts parts = HalfParts::of(given);
  const Vector low = words(UINT16_MAX);
  const Vector exponent = Q6_V_vand_VV(parts.exponent, low);
  // From 2^(exponent - 29 - 16) over ln 2 in Q30, to kScoreBits.
  const Vector term = shift_down(multiply_q31(Q6_Vw_vasl_VwR(parts.mantissa, 16), words(kLog2E)),
                                 minus(words(HalfParts::kBias + 16 - 1 - kScoreBits), exponent));
  const Vector finite = with_signs(term, Q6_Vw_vasl_VwR(given, 16));
  const Vector special = Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(given, words(0x8000 | kHalfInfinityBits)),
                                       words(kMaskedScore), words(kSpoiltScore));
  return Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(exponent, words(kSpecialHalfExponent)), special, finite);
}

}  // namespace

void run(const MakeMask& make, const Worker& worker) {
  const uint32_t positions = make.mask.positions;
  const uint32_t chunks = chunks_for(positions);
  const Vector lanes = minus(Q6_Vw_vasr_VwR(Q6_Vw_prefixsum_Q(first_bytes(kVectorBytes)), 2), words(1));
  const Vector own_bits = Q6_Vw_vasl_VwVw(words(1), lanes);
  const Share rows = worker.share(make.rows);
  auto* terms = worker.at<Vector>(make.mask.terms) + 2 * rows.begin * chunks;
  auto* bits = worker.at<uint32_t>(make.mask.bits) + 2 * rows.begin * chunks;
  for (uint32_t row = rows.begin; row < rows.end; ++row) {
    for (uint32_t first = 0; first < positions; first += kHalfLanes) {
      const Vector given =
          make.has_halves != 0 ? load(worker.at(make.halves) + (row * positions + first) * 2) : Q6_V_vzero();
      const VectorPair both =
          Q6_Wuw_vunpack_Vuh(Q6_V_vmux_QVV(first_bytes(least(positions - first, kHalfLanes) * 2), given,
                                           halfwords(0x8000 | kHalfInfinityBits)));
#pragma unroll
      for (uint32_t half = 0; half < 2; ++half) {
        const Vector own = *terms++ = mask_terms(half == 0 ? Q6_V_lo_W(both) : Q6_V_hi_W(both));
        *bits++ = fold_lanes<kWordLanes>(Q6_V_vand_QV(is_above(own, words(kMaskedScore)), own_bits), plus)[0];
      }
    }
  }
}

// Later queries attend more positions, so the workers take the blocks in turn.
void run(const HalfAttention& attention, const Worker& worker) {
  const uint32_t key_heads = attention.keys.heads;
  const uint32_t queries = attention.tokens * (attention.heads / key_heads);
  const uint32_t blocks = (queries + attention.block_rows - 1) / attention.block_rows;
  const uint32_t matrices = attention.batch * key_heads;
  QueryBlock block(attention, worker);
  for (uint32_t item = worker.index; item < blocks * matrices; item += worker.count) {
    const uint32_t matrix = item % matrices;
    const uint32_t first = item / matrices * attention.block_rows;
    if (!block.attend(matrix / key_heads, matrix % key_heads, first,
                      least(queries - first, attention.block_rows)))
      return;
  }
}

}  // namespace staffa::dsp
