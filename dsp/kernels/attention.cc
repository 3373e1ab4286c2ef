// Fused attention, a query at a time. A key's codes lie along the lanes, so a cache is read where it lies.
#include "kernels/long_arithmetic.h"
#include "kernels/wide.h"

namespace staffa::dsp {
namespace {

Vector words_of(int32_t word) { return Q6_V_vsplat_R(word); }
Vector within(Vector words, int32_t limit) {
  return Q6_Vw_vmin_VwVw(Q6_Vw_vmax_VwVw(words, words_of(-limit)), words_of(limit));
}
constexpr int32_t between(int32_t low, int32_t number, int32_t high) {
  return number < low ? low : (number > high ? high : number);
}

template <bool kWide>
Vector load_halves(const uint8_t* codes) {
  return kWide ? load(codes) : Q6_V_lo_W(Q6_Wuh_vunpack_Vub(load(codes)));
}

// One head's keys or values.
struct Head {
  Head(const Attention::Rows& rows, uint32_t head, const Worker& worker)
      : first(CodesIn::of(rows.first, worker) + head * rows.head_stride),
        pitch(rows.stride * code_bytes(rows.first.is_wide)),
        depth(rows.depth),
        is_fetched(is_cached(rows.first.codes) && pitch <= UINT16_MAX) {}

  void fetch(uint32_t from, uint32_t end) const {
    if (is_fetched && from < end) {
      fetch_box(first.bytes + from * pitch, pitch, least(depth << int{first.is_wide}, UINT16_MAX),
                end - from);
    }
  }

  CodesIn first;
  uint32_t pitch;
  uint32_t depth;
  bool is_fetched;
};

class Query {
 public:
  Query(const Attention& attention, CodesIn codes) : chunks_(chunks_for(attention.keys.depth)) {
    const uint32_t depth = attention.keys.depth;
    const Vector zero_points = Q6_Vh_vsplat_R(attention.queries.zero_point);
    const auto steps_of = [&](uint32_t chunk) {
      const HVX_VectorPred used = first_bytes(2 * least(depth - chunk * kHalfLanes, kHalfLanes));
      return Words::of(Q6_Ww_vsub_VuhVuh(
          Q6_V_vmux_QVV(used, (codes + chunk * kHalfLanes).halves(), zero_points), zero_points));
    };
    Vector sizes = Q6_V_vzero();
    for (uint32_t chunk = 0; chunk < chunks_; ++chunk) {
      const Words steps = steps_of(chunk);
      sizes = Q6_Vw_vadd_VwVw(sizes, Q6_Vw_vadd_VwVw(Q6_Vw_vabs_Vw(steps.even), Q6_Vw_vabs_Vw(steps.odd)));
    }
    for (const uint32_t sum = first_word(add_lanes(sizes)); (sum >> shift) + depth > INT16_MAX;) ++shift;
    Vector total = Q6_V_vzero();
    for (uint32_t chunk = 0; chunk < chunks_; ++chunk) {
      const Words steps = steps_of(chunk).map([&](Vector own) { return rounded_shift(own, shift); });
      steps_[chunk] = Q6_Vh_vshuffe_VhVh(steps.odd, steps.even);
      total = Q6_Vw_vadd_VwVw(total, Q6_Vw_vadd_VwVw(steps.even, steps.odd));
    }
    // Wide keys are multiplied as signed numbers, which count from their middle code.
    const Operand& keys = attention.keys.first;
    offset_ =
        words_of(static_cast<int32_t>(first_word(add_lanes(total)) * (static_cast<uint32_t>(keys.zero_point) -
                                                                      (keys.is_wide != 0 ? 0x8000 : 0))));
  }

  // Of up to 32 keys, one to a lane.
  template <bool kWide>
  [[gnu::noinline]] Vector scores(const Head& keys, uint32_t first, uint32_t count) const {
    Vector sums[kWordLanes];
    Vector spare[kWordLanes / 2];
    const uint8_t* const start = keys.first.bytes + first * keys.pitch;
    multiply<kWide, false>(sums, start, keys.pitch, count, steps_[0]);
    for (uint32_t chunk = 1; chunk < chunks_; ++chunk) {
      multiply<kWide, true>(sums, start + (chunk * kHalfLanes << int{kWide}), keys.pitch, count,
                            steps_[chunk]);
    }
    return Q6_Vw_vsub_VwVw(
        *fold_lanes<4>(sums, spare, count, [](Vector a, Vector b) { return Q6_Vw_vadd_VwVw(a, b); }),
        offset_);
  }

  int32_t shift = 0;

 private:
  template <bool kWide, bool kAdds>
  static void multiply(Vector* __restrict sums, const uint8_t* __restrict codes, uint32_t pitch,
                       uint32_t count, Vector steps) {
    const Vector middle = Q6_Vh_vsplat_R(kWide ? 0x8000 : 0);
#pragma clang loop unroll_count(4)
    for (uint32_t key = 0; key < count; ++key, codes += pitch) {
      const Vector halves = kWide ? Q6_V_vxor_VV(load(codes), middle) : load_halves<false>(codes);
      sums[key] =
          kAdds ? Q6_Vw_vdmpyacc_VwVhVh_sat(sums[key], halves, steps) : Q6_Vw_vdmpy_VhVh_sat(halves, steps);
    }
  }

  uint32_t chunks_;
  Vector steps_[Attention::kDeepest / kHalfLanes];
  Vector offset_;
};

// One query's line of logits, then of powers, and then of weights.
class KeyLine {
 public:
  KeyLine(const Attention& attention, Vector* words, uint32_t count)
      : attention_(attention),
        words_(words),
        count_(count),
        vectors_((count + kWordLanes - 1) / kWordLanes) {}

  // Gives the largest in every lane.
  Vector find_logits(const Query& query, const Head& keys, const Head& values, const uint8_t* bias) const {
    // The next keys come while these are multiplied, and the values during the softmax.
    constexpr uint32_t kAhead = 4 * kWordLanes;
    const int32_t exponent = between(-64, attention_.exponent, 64) + query.shift;
    const int32_t left = between(0, exponent, 30);
    Vector largest = words_of(INT32_MIN);
    keys.fetch(0, least(2 * kAhead, count_));
    for (uint32_t first = 0; first < count_; first += kWordLanes) {
      if (first > 0 && first % kAhead == 0) keys.fetch(first + kAhead, least(first + 2 * kAhead, count_));
      const uint32_t count = least(kWordLanes, count_ - first);
      const Vector scores = keys.first.is_wide ? query.scores<true>(keys, first, count)
                                               : query.scores<false>(keys, first, count);
      const Vector scaled = multiply_q31(Q6_Vw_vasl_VwR(within(scores, INT32_MAX >> left), left),
                                         words_of(attention_.multiplier));
      Vector logits = within(Q6_Vw_vasr_VwR(scaled, between(0, -exponent, 31)), Attention::kLargestLogit);
      if (bias != nullptr) logits = biased(logits, Q6_V_lo_W(Q6_Wuw_vunpack_Vuh(load(bias + 2 * first))));
      words_[first / kWordLanes] = logits;
      largest = Q6_Vw_vmax_VwVw(largest, Q6_V_vmux_QVV(first_bytes(4 * count), logits, largest));
    }
    values.fetch(0, count_);
#pragma unroll
    for (int turn = 4; turn < int{kVectorBytes}; turn *= 2)
      largest = Q6_Vw_vmax_VwVw(largest, Q6_V_vror_VR(largest, turn));
    return largest;
  }

  // Gives their sum. Each word then has its weight in both halves.
  uint32_t find_weights(Vector largest) const {
    Vector total = Q6_V_vzero();
    for (uint32_t i = 0; i < vectors_; ++i) {
      const Vector distances = Q6_Vw_vsub_VwVw(largest, words_[i]);
      const Vector fractions = Q6_Vw_vasl_VwR(Q6_V_vand_VV(distances, words_of(0xFFFF)), 15);
      Vector powers = words_of(attention_.polynomial[0]);
#pragma unroll
      for (uint32_t term = 1; term < WideSoftmax::kTerms; ++term)
        powers = Q6_Vw_vadd_VwVw(multiply_q31(powers, fractions), words_of(attention_.polynomial[term]));
      powers = Q6_Vw_vasr_VwVw(powers, Q6_Vw_vmin_VwVw(Q6_Vw_vasr_VwR(distances, 16), words_of(31)));
      words_[i] = powers = Q6_V_vand_QV(first_bytes(4 * least(kWordLanes, count_ - i * kWordLanes)), powers);
      total = Q6_Vw_vasracc_VwVwR(total, powers, Attention::kTotalDrop);
    }
    const Vector factor = words_of(static_cast<int32_t>(
        long_quotient(uint64_t{UINT16_MAX - count_ / 2 - 1} << (31 - Attention::kTotalDrop),
                      first_word(add_lanes(total)) + count_)));
    Vector sum = Q6_V_vzero();
    for (uint32_t i = 0; i < vectors_; ++i) {
      const Vector weights = multiply_q31(words_[i], factor);
      sum = Q6_Vw_vadd_VwVw(sum, weights);
      words_[i] = Q6_Vh_vshuffe_VhVh(weights, weights);
    }
    return first_word(add_lanes(sum));
  }

  template <bool kWide>
  [[gnu::noinline]] Words mix(const uint8_t* codes, uint32_t pitch) const {
    using Word __attribute__((may_alias)) = int32_t;
    const auto* weights = reinterpret_cast<const Word*>(words_);
    VectorPair sums = Q6_W_vcombine_VV(Q6_V_vzero(), Q6_V_vzero());
    // Four keys at a time, so that their loads overlap.
    uint32_t key = 0;
    for (const uint32_t whole = count_ / 4 * 4; key < whole; key += 4, codes += 4 * pitch) {
      fetch_to_l1(weights + key + kWordLanes);
      Vector rows[4];
#pragma unroll
      for (uint32_t i = 0; i < 4; ++i) rows[i] = load_halves<kWide>(codes + i * pitch);
#pragma unroll
      for (uint32_t i = 0; i < 4; ++i) sums = Q6_Wuw_vmpyacc_WuwVuhRuh(sums, rows[i], weights[key + i]);
    }
#pragma clang loop unroll(disable)
    for (; key < count_; ++key, codes += pitch)
      sums = Q6_Wuw_vmpyacc_WuwVuhRuh(sums, load_halves<kWide>(codes), weights[key]);
    return Words::of(sums);
  }

 private:
  static Vector biased(Vector logits, Vector codes) {
    const Vector added =
        Q6_Vw_vaslacc_VwVwR(logits, Q6_Vw_vsub_VwVw(codes, words_of(Attention::kBiasZeroPoint)), 8);
    return Q6_V_vmux_QVV(Q6_Q_vcmp_eq_VwVw(codes, Q6_V_vzero()), words_of(-2 * Attention::kLargestLogit),
                         added);
  }

  const Attention& attention_;
  Vector* words_;
  uint32_t count_;
  uint32_t vectors_;
};

void attend(const Attention& attention, const Worker& worker, uint32_t unit, uint32_t head, uint32_t count) {
  const Head keys(attention.keys, head, worker);
  const Head values(attention.values, head, worker);
  const uint8_t* bias = nullptr;
  if (attention.bias_count > 0) {
    const uint32_t offset = worker.at<uint32_t>(attention.bias_offsets)[unit];
    bias = worker.at(attention.bias) + 2 * least(offset, attention.bias_count - attention.most_keys);
  }
  const KeyLine line(attention,
                     worker.at<Vector>(attention.lines) + worker.index * vectors_for(4 * attention.most_keys),
                     count);
  const Query query(attention, CodesIn::of(attention.queries, worker) + unit * keys.depth);
  const uint32_t weights = line.find_weights(line.find_logits(query, keys, values, bias));

  const uint64_t numerator = uint64_t{attention.numerator_high} << 32 | attention.numerator_low;
  const Vector factor =
      words_of(static_cast<int32_t>(long_quotient(numerator << 16, uint64_t{weights} << 16)));
  const Vector centre =
      words_of(static_cast<int32_t>(static_cast<uint32_t>(attention.values.first.zero_point) * weights >> 1));
  const CodeWriter writer(worker.at(attention.output), attention.codes);
  for (uint32_t at = 0; at < values.depth; at += kHalfLanes) {
    const uint8_t* codes = (values.first + at).bytes;
    const Words sums =
        values.first.is_wide ? line.mix<true>(codes, values.pitch) : line.mix<false>(codes, values.pitch);
    const Words steps = sums.map([&](Vector own) {
      return rounded_shift(multiply_q31(Q6_Vw_vsub_VwVw(Q6_Vuw_vlsr_VuwR(own, 1), centre), factor),
                           attention.output_shift);
    });
    writer.write(unit * values.depth + at, steps, values.depth - at);
  }
}

}  // namespace

void run(const AppendRows& append, const Worker& worker) {
  const uint32_t length = least(*worker.at<uint32_t>(append.length), append.capacity - append.count);
  const uint32_t bytes = append.count * append.row_bytes;
  const uint8_t* from = worker.at(append.rows);
  uint8_t* to = worker.at(append.cache) + length * append.row_bytes;
  const Share vectors = worker.share(vectors_for(bytes));
  for (uint32_t at = vectors.begin * kVectorBytes; at < vectors.end * kVectorBytes; at += kVectorBytes)
    store_first(to + at, load(from + at), bytes - at);
}

void run(const Attention& attention, const Worker& worker) {
  uint32_t before = attention.past;
  uint32_t all = attention.most_keys;
  if (attention.fresh > 0) {
    before = least(*worker.at<uint32_t>(attention.length), all - attention.fresh);
    all = before + attention.fresh;
  }
  for_each_row(worker, attention.heads, attention.rows, [&](uint32_t unit, uint32_t head, uint32_t row) {
    const uint32_t count =
        attention.causal_queries > 0 ? least(all, before + row % attention.causal_queries + 1) : all;
    attend(attention, worker, unit, head, count);
  });
}

}  // namespace staffa::dsp
