// Tables, sums and products, alone or as a convolution's epilogue.
#include "kernels/requantize.h"

namespace staffa::dsp {
namespace {

// `rows` runs of `width` bytes. The output may be `a` itself.
struct Runs {
  // This worker's part of one run.
  static Runs shared(const Worker& worker, Ref output, Ref a, Ref b, uint32_t count) {
    const Share vectors = worker.share(vectors_for(count));
    const uint32_t begin = least(vectors.begin * kVectorBytes, count);
    return {worker.at(output) + begin, worker.at(a) + begin, worker.at(b) + begin,
            least(vectors.end * kVectorBytes, count) - begin};
  }

  uint8_t* output;
  const uint8_t* a;
  const uint8_t* b;
  uint32_t width;
  uint32_t rows = 1;
  uint32_t pitch = 0;
  uint32_t b_pitch = 0;
};

// Takes `count` vectors that lie the steps apart, two at a time, so that one hides the other's waits.
template <typename V>
[[gnu::always_inline]] inline void combine_vectors(const Runs& runs, uint32_t count, uint32_t step,
                                                   uint32_t b_step, const auto& combine) {
  const auto result = [&](uint32_t i) {
    return combine(V::read(runs.a + i * step), V::read(runs.b + i * b_step));
  };
  uint32_t i = 0;
  for (; i + 2 <= count; i += 2) {
    const Vector first = result(i);
    const Vector second = result(i + 1);
    V::write(runs.output + i * step, first);
    V::write(runs.output + (i + 1) * step, second);
  }
  if (i < count) V::write(runs.output + i * step, result(i));
}

struct Aligned {
  static Vector read(const uint8_t* at) { return *reinterpret_cast<const Vector*>(at); }
  static void write(uint8_t* at, Vector bytes) { *reinterpret_cast<Vector*>(at) = bytes; }
};

struct Unaligned {
  static Vector read(const uint8_t* at) { return load(at); }
  static void write(uint8_t* at, Vector bytes) { store(at, bytes); }
};

// Several runs have at most one vector each.
[[gnu::always_inline]] inline void combine_runs(const Runs runs, const auto& combine) {
  const bool is_one_run = runs.rows == 1;
  const uint32_t count =
      is_one_run ? runs.width / kVectorBytes : (runs.width == kVectorBytes ? runs.rows : 0);
  const uint32_t step = is_one_run ? kVectorBytes : runs.pitch;
  const uint32_t b_step = is_one_run ? kVectorBytes : runs.b_pitch;
  if (are_aligned(runs.output, runs.a, runs.b, step, b_step)) {
    combine_vectors<Aligned>(runs, count, step, b_step, combine);
  } else {
    combine_vectors<Unaligned>(runs, count, step, b_step, combine);
  }
  const uint32_t rest = runs.width % kVectorBytes;
  for (uint32_t i = count; rest > 0 && i < count + runs.rows; ++i) {
    store_prefix(runs.output + i * step, combine(load(runs.a + i * step), load(runs.b + i * b_step)), rest);
  }
}

[[gnu::noinline]] void look_up_runs(const Runs& runs, const Vector* entries) {
  combine_runs(runs, [table = ByteTable(entries)](Vector codes, Vector) { return table(codes); });
}

[[gnu::noinline]] void add_runs(const Runs& runs, const Sum& given) {
  const Sum sum = given;
  const CodePacker packer(sum.codes);
  const Vector offset = Q6_V_vsplat_R(sum.offset);
  const int32_t multipliers = Q6_R_combine_RlRl(sum.b_multiplier, sum.a_multiplier);
  combine_runs(runs, [&](Vector a, Vector b) {
    // A word holds one code of each operand, and one `vdmpy` multiplies and adds both.
    const VectorPair wide_a = Q6_Wuh_vzxt_Vub(a);
    const VectorPair wide_b = Q6_Wuh_vzxt_Vub(b);
    const VectorPair even = Q6_Wh_vshuffoe_VhVh(Q6_V_lo_W(wide_b), Q6_V_lo_W(wide_a));
    const VectorPair odd = Q6_Wh_vshuffoe_VhVh(Q6_V_hi_W(wide_b), Q6_V_hi_W(wide_a));
    const auto steps = [&](Vector pairs) {
      return Q6_Vw_vasr_VwR(Q6_Vw_vdmpyacc_VwVhRh_sat(offset, pairs, multipliers), sum.shift);
    };
    return packer.interleaved(
        {steps(Q6_V_lo_W(even)), steps(Q6_V_lo_W(odd)), steps(Q6_V_hi_W(even)), steps(Q6_V_hi_W(odd))});
  });
}

// The codes for the products of two sets of 16-bit steps.
Vector product_codes(VectorPair a, VectorPair b, const Rescale& factor, const CodePacker& packer) {
  const VectorPair even = Q6_Ww_vmpy_VhVh(Q6_V_lo_W(a), Q6_V_lo_W(b));
  const VectorPair odd = Q6_Ww_vmpy_VhVh(Q6_V_hi_W(a), Q6_V_hi_W(b));
  return LaneSums(Q6_V_lo_W(even), Q6_V_lo_W(odd), Q6_V_hi_W(even), Q6_V_hi_W(odd)).codes(packer, factor);
}

}  // namespace

void run_epilogue(const Epilogue& epilogue, const Worker& worker, uint8_t* codes, uint32_t offset,
                  uint32_t width, uint32_t rows, uint32_t pitch, uint32_t residual_pitch) {
  if (epilogue.looks_up != 0) {
    look_up_runs({codes, codes, codes, width, rows, pitch, pitch}, worker.at<Vector>(epilogue.table));
  }
  if (epilogue.adds != 0) {
    add_runs({codes, codes, worker.at(epilogue.residual) + offset, width, rows, pitch, residual_pitch},
             epilogue.sum);
  }
}

void run(const Add& add, const Worker& worker) {
  add_runs(Runs::shared(worker, add.output, add.a, add.b, add.count), add.sum);
}

void run(const Lookup& lookup, const Worker& worker) {
  look_up_runs(Runs::shared(worker, lookup.output, lookup.input, lookup.input, lookup.count),
               worker.at<Vector>(lookup.table));
}

void run(const Multiply& given, const Worker& worker) {
  const Multiply multiply = given;
  const CodePacker packer(multiply.codes);
  const Vector a_zero = Q6_Vb_vsplat_R(multiply.a_zero_point);
  const Vector b_zero = Q6_Vb_vsplat_R(multiply.b_zero_point);
  const VectorPair ones = Q6_W_vcombine_VV(Q6_Vh_vsplat_R(1), Q6_Vh_vsplat_R(1));
  combine_runs(Runs::shared(worker, multiply.output, multiply.a, multiply.b, multiply.count),
               [&](Vector a, Vector b) -> Vector {
                 const VectorPair steps = Q6_Wh_vsub_VubVub(a, a_zero);
                 const Vector products =
                     product_codes(steps, Q6_Wh_vsub_VubVub(b, b_zero), multiply.rescale, packer);
                 if (multiply.keeps_positive == 0) return products;
                 return Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VubVub(a, a_zero),
                                      product_codes(steps, ones, multiply.positive, packer), products);
               });
}

}  // namespace staffa::dsp
