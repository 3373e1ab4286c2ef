// Sums, products and tables on wide codes, and the split into planes of bytes.
#include "kernels/wide.h"

namespace staffa::dsp {
namespace {

// Writes `steps_at(place)` for this worker's chunks, two at a time, so that one hides the other's waits.
[[gnu::always_inline]] inline void for_each_chunk(const Worker& worker, uint32_t count,
                                                  const CodeWriter& writer, const auto& steps_at) {
  const Share chunks = worker.share(chunks_for(count));
  const uint32_t end = least(chunks.end * kHalfLanes, count);
  uint32_t at = chunks.begin * kHalfLanes;
  for (; at + 3 * kHalfLanes <= end; at += 2 * kHalfLanes) {
    const Words first = steps_at(at);
    const Words second = steps_at(at + kHalfLanes);
    writer.write(at, first, kVectorBytes);
    writer.write(at + kHalfLanes, second, kVectorBytes);
  }
  for (; at < end; at += kHalfLanes) writer.write(at, steps_at(at), end - at);
}

// Calls `convert(place, room)` for each 128 of this worker's codes.
[[gnu::always_inline]] inline void for_each_vector(const Worker& worker, uint32_t count,
                                                   const auto& convert) {
  const Share vectors = worker.share(vectors_for(count));
  const uint32_t end = least(vectors.end * kVectorBytes, count);
  uint32_t at = vectors.begin * kVectorBytes;
  for (; at + kVectorBytes <= end; at += kVectorBytes) convert(at, kVectorBytes);
  if (at < end) convert(at, end - at);
}

// Stores up to 128 wide codes, given their low and their high bytes.
[[gnu::always_inline]] inline void store_joined(uint8_t* to, Vector low, Vector high, uint32_t room) {
  const VectorPair joined = Q6_W_vshuff_VVR(high, low, -1);
  store_first(to, Q6_V_lo_W(joined), 2 * room);
  if (room > kHalfLanes) store_first(to + kVectorBytes, Q6_V_hi_W(joined), 2 * room - kVectorBytes);
}

[[gnu::noinline]] void look_up_bytes(const WideLookup& lookup, const Worker& worker) {
  const uint8_t* __restrict input = worker.at(lookup.input.codes);
  uint8_t* __restrict output = worker.at(lookup.output);
  const ByteTable low_bytes(worker.at<Vector>(lookup.knots));
  const ByteTable high_bytes(worker.at<Vector>(lookup.knots) + 2);
  for_each_vector(worker, lookup.count, [&](uint32_t at, uint32_t room) {
    const Vector codes = load(input + at);
    store_joined(output + 2 * at, low_bytes(codes), high_bytes(codes), room);
  });
}

// Both inputs and the output are wide. The rounding and the zero point are added as one term.
[[gnu::noinline]] void add_wide(const WideAdd& given, const Worker& worker) {
  const WideAdd add = given;
  const uint8_t* __restrict a = worker.at(add.a.codes);
  const uint8_t* __restrict b = worker.at(add.b.codes);
  uint8_t* __restrict output = worker.at(add.output);
  const Vector offset = Q6_V_vsplat_R(((2 * add.codes.zero_point + 1) << (add.shift & 15)) >> 1);
  const auto terms = [](const uint8_t* codes, int32_t zero_point, int32_t multiplier) {
    return Words::of(Q6_Ww_vsub_VuhVuh(load(codes), Q6_Vh_vsplat_R(zero_point))).map([&](Vector steps) {
      return multiply_q31(Q6_Vw_vasl_VwR(steps, WideAdd::kInputShift), Q6_V_vsplat_R(multiplier));
    });
  };
  const auto codes_at = [&](uint32_t byte) {
    const Words sums = terms(a + byte, add.a.zero_point, add.a_multiplier)
                           .zip(terms(b + byte, add.b.zero_point, add.b_multiplier), [&](Vector x, Vector y) {
                             return Q6_Vw_vadd_VwVw_sat(Q6_Vw_vadd_VwVw(x, offset), y);
                           });
    const Vector codes = Q6_Vuh_vasr_VwVwR_sat(sums.odd, sums.even, add.shift);
    return Q6_Vuh_vmin_VuhVuh(Q6_Vuh_vmax_VuhVuh(codes, Q6_Vh_vsplat_R(add.codes.low)),
                              Q6_Vh_vsplat_R(add.codes.high));
  };
  for_each_vector(worker, add.count, [&](uint32_t at, uint32_t room) {
    const Vector first = codes_at(2 * at);
    const Vector second = codes_at(2 * at + kVectorBytes);
    store_first(output + 2 * at, first, 2 * room);
    if (room > kHalfLanes) store_first(output + 2 * at + kVectorBytes, second, 2 * room - kVectorBytes);
  });
}

}  // namespace

void run(const Planes& planes, const Worker& worker) {
  const uint32_t count = planes.count;
  const uint8_t* __restrict input = worker.at(planes.input);
  uint8_t* __restrict output = worker.at(planes.output);
  const auto split = [&](uint32_t at, uint32_t room) {
    const VectorPair dealt = Q6_W_vdeal_VVR(load(input + 2 * at + kVectorBytes), load(input + 2 * at), -1);
    store_first(output + at, Q6_V_lo_W(dealt), room);
    store_first(output + count + at, Q6_V_hi_W(dealt), room);
  };
  const auto join = [&](uint32_t at, uint32_t room) {
    store_joined(output + 2 * at, load(input + at), load(input + count + at), room);
  };
  planes.joins != 0 ? for_each_vector(worker, count, join) : for_each_vector(worker, count, split);
}

void run(const WideAdd& add, const Worker& worker) {
  if (add.a.is_wide != 0 && add.b.is_wide != 0 && add.codes.is_wide != 0) return add_wide(add, worker);
  const auto terms_of = [&](const Operand& operand, int32_t multiplier) {
    return [codes = CodesIn::of(operand, worker), zero_points = Q6_Vh_vsplat_R(operand.zero_point),
            multipliers = Q6_V_vsplat_R(multiplier)](uint32_t at) {
      return (codes + at).steps(zero_points).map([&](Vector steps) {
        return multiply_q31(Q6_Vw_vasl_VwR(steps, WideAdd::kInputShift), multipliers);
      });
    };
  };
  const auto a = terms_of(add.a, add.a_multiplier);
  const auto b = terms_of(add.b, add.b_multiplier);
  for_each_chunk(
      worker, add.count, CodeWriter(worker.at(add.output), add.codes), [&, shift = add.shift](uint32_t at) {
        return a(at).zip(b(at),
                         [&](Vector x, Vector y) { return rounded_shift(Q6_Vw_vadd_VwVw(x, y), shift); });
      });
}

void run(const WideMultiply& multiply, const Worker& worker) {
  const CodesIn a = CodesIn::of(multiply.a, worker);
  const CodesIn b = CodesIn::of(multiply.b, worker);
  const Vector a_zero = Q6_Vh_vsplat_R(multiply.a.zero_point);
  const Vector b_zero = Q6_Vh_vsplat_R(multiply.b.zero_point);
  const Rescaler rescaled(multiply.rescale);
  const Rescaler positive(multiply.positive);
  // Shifts of 31 bits in all give the product, and of 30 its half.
  const int32_t a_shift = a.is_wide ? 15 : 16;
  const int32_t b_shift = a.is_wide && !b.is_wide ? 16 : 15;
  const auto product = [&](Vector x, Vector y) {
    return rescaled(multiply_q31(Q6_Vw_vasl_VwR(x, a_shift), Q6_Vw_vasl_VwR(y, b_shift)));
  };
  const auto write_all = [&](const auto& combine) {
    for_each_chunk(worker, multiply.count, CodeWriter(worker.at(multiply.output), multiply.codes),
                   [&](uint32_t at) { return (a + at).steps(a_zero).zip((b + at).steps(b_zero), combine); });
  };
  if (multiply.keeps_positive == 0) return write_all(product);
  write_all([&](Vector x, Vector y) {
    return Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VwVw(x, Q6_V_vzero()), positive(x), product(x, y));
  });
}

void run(const WideLookup& given, const Worker& worker) {
  if (given.input.is_wide == 0) return look_up_bytes(given, worker);
  const WideLookup lookup = given;
  const uint8_t* input = worker.at(lookup.input.codes);
  const ByteTable low_bytes(worker.at<Vector>(lookup.knots));
  const ByteTable high_bytes(worker.at<Vector>(lookup.knots) + 2);
  const Vector first = Q6_Vh_vsplat_R(lookup.first);
  const Vector last = Q6_Vh_vsplat_R(lookup.last);
  const int32_t spacing = lookup.spacing & 15;
  const auto between = [&](Vector inside) {
    const Vector distance = Q6_Vh_vsub_VhVh(inside, first);
    const Vector index = Q6_Vuh_vlsr_VuhR(distance, spacing);
    const Vector part = Q6_V_vand_VV(distance, Q6_Vh_vsplat_R((1 << spacing) - 1));
    // Each half asks for its knot and for the next.
    const Vector both = Q6_Vub_vadd_VubVub_sat(Q6_Vb_vshuffe_VbVb(index, index), Q6_Vh_vsplat_R(0x100));
    const VectorPair knots = Q6_Wb_vshuffoe_VbVb(high_bytes(both), low_bytes(both));
    const VectorPair before =
        Q6_Wuw_vmpy_VuhVuh(Q6_V_lo_W(knots), Q6_Vh_vsub_VhVh(Q6_Vh_vsplat_R(1 << spacing), part));
    return Words::of(Q6_Wuw_vmpyacc_WuwVuhVuh(before, Q6_V_hi_W(knots), part)).map([&](Vector sum) {
      return rounded_shift(sum, spacing);
    });
  };
  const Rescaler below(lookup.slopes[0]);
  const Rescaler above(lookup.slopes[1]);
  const auto with_slopes = [&](Vector codes, Vector inside, const Words& ends) {
    return Words::of(Q6_Ww_vsub_VuhVuh(codes, inside)).zip(ends, [&](Vector steps, Vector end) {
      return Q6_Vw_vadd_VwVw(
          end, Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VwVw(steps, Q6_V_vzero()), above(steps), below(steps)));
    });
  };
  const auto write_all = [&](const auto& function) {
    const int32_t fraction_bits = lookup.codes.is_wide != 0 ? 0 : 8;
    const CodeWriter writer(worker.at(lookup.output),
                            {0, lookup.codes.low, lookup.codes.high, lookup.codes.is_wide});
    for_each_chunk(worker, lookup.count, writer, [&](uint32_t at) {
      const Vector codes = load(input + 2 * at);
      return function(codes, Q6_Vuh_vmin_VuhVuh(Q6_Vuh_vmax_VuhVuh(codes, first), last))
          .map([&](Vector fine) { return rounded_shift(fine, fraction_bits); });
    });
  };
  if (lookup.first == lookup.last) {
    return write_all(
        [&, knot = between(first)](Vector codes, Vector inside) { return with_slopes(codes, inside, knot); });
  }
  if (lookup.slopes[0].multiplier == 0 && lookup.slopes[1].multiplier == 0) {
    return write_all([&](Vector, Vector inside) { return between(inside); });
  }
  write_all([&](Vector codes, Vector inside) { return with_slopes(codes, inside, between(inside)); });
}

}  // namespace staffa::dsp
