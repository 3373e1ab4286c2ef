// Turns the matrix unit's raw sums into codes, for the layers that its own conversion cannot finish.
#include "kernels/tiles.h"
#include "kernels/wide.h"

namespace staffa::dsp {
namespace {

using Shifts = RescaleSums::Shifts;

// A word for each of 128 codes. Code 4l + j has lane l of vector j.
struct Quad {
  static Quad of(VectorPair even, VectorPair odd) {
    return {Q6_V_lo_W(even), Q6_V_lo_W(odd), Q6_V_hi_W(even), Q6_V_hi_W(odd)};
  }

  // From a word for each of the 32 channels.
  static Quad spread(const int32_t (&channels)[kWordLanes]) {
    const auto deal = [](Vector words) { return Q6_W_vdeal_VVR(words, words, -4); };
    const VectorPair halves = deal(as_vector(channels));
    return of(deal(Q6_V_lo_W(halves)), deal(Q6_V_hi_W(halves)));
  }

  [[gnu::always_inline]] Quad zip(const Quad& other, const auto& function) const {
    return {function(v[0], other.v[0]), function(v[1], other.v[1]), function(v[2], other.v[2]),
            function(v[3], other.v[3])};
  }

  Vector v[4];
};

template <uint32_t kBytes, uint32_t kProducts>
class SumReader {
 public:
  SumReader(const Vector* first, uint32_t byte_vectors, int32_t drop) : drop_(drop) {
#pragma unroll
    for (uint32_t i = 0; i < kProducts * kBytes; ++i) next_[i] = first + i * byte_vectors;
  }

  // The next sums, less their dropped bits, plus `biases`.
  [[gnu::always_inline]] Quad operator()(const Quad& biases) {
    const auto add = [](Vector a, Vector b) { return Q6_Vw_vadd_VwVw(a, b); };
    if constexpr (kProducts == 1) {
      return biases.zip(product(0), add);
    } else if constexpr (kProducts == 2) {
      return biases
          .zip(product(0), [&](Vector sum, Vector low) { return Q6_Vw_vasracc_VwVwR(sum, low, drop_); })
          .zip(product(1),
               [&](Vector sum, Vector high) { return Q6_Vw_vaslacc_VwVwR(sum, high, 8 - drop_); });
    } else {
      const int32_t early = drop_ < 8 ? drop_ : 8;
      const Quad lower = product(0).zip(product(1).zip(product(2), add), [&](Vector low, Vector middle) {
        return Q6_Vw_vaslacc_VwVwR(Q6_Vw_vasr_VwR(low, early), middle, 8 - early);
      });
      return biases
          .zip(lower, [&](Vector sum, Vector low) { return Q6_Vw_vasracc_VwVwR(sum, low, drop_ - early); })
          .zip(product(3),
               [&](Vector sum, Vector high) { return Q6_Vw_vaslacc_VwVwR(sum, high, 16 - drop_); });
    }
  }

 private:
  [[gnu::always_inline]] Quad product(uint32_t index) {
    const auto byte = [&](uint32_t b) { return b < kBytes ? *next_[index * kBytes + b]++ : Q6_V_vzero(); };
    const VectorPair low = Q6_Wb_vshuffoe_VbVb(byte(1), byte(0));
    const VectorPair high = Q6_Wb_vshuffoe_VbVb(byte(3), byte(2));
    return Quad::of(Q6_Wh_vshuffoe_VhVh(Q6_V_lo_W(high), Q6_V_lo_W(low)),
                    Q6_Wh_vshuffoe_VhVh(Q6_V_hi_W(high), Q6_V_hi_W(low)));
  }

  const Vector* next_[kProducts * kBytes];
  int32_t drop_;
};

// A negative shift goes to the right.
template <Shifts kShifts>
[[gnu::always_inline]] inline Vector shifted(Vector sums, Vector shifts) {
  if constexpr (kShifts == Shifts::kLimited) {
    const Vector limited =
        Q6_Vw_vmin_VwVw(Q6_Vw_vmax_VwVw(sums, Q6_V_vsplat_R(-kShiftedLimit)), Q6_V_vsplat_R(kShiftedLimit));
    sums = Q6_V_vmux_QVV(Q6_Q_vcmp_gt_VwVw(shifts, Q6_V_vzero()), limited, sums);
  }
  return kShifts == Shifts::kNone ? sums : Q6_Vw_vasl_VwVw(sums, shifts);
}

class WideWriter {
 public:
  explicit WideWriter(const OutputCodes& codes)
      : zero_point_(Q6_V_vsplat_R(codes.zero_point)),
        low_(Q6_Vh_vsplat_R(codes.low)),
        high_(Q6_Vh_vsplat_R(codes.high)) {}

  [[gnu::always_inline]] void operator()(Vector* __restrict& output, const Quad& steps) const {
    const auto halves = [&](Vector odd, Vector even) {
      const Vector codes = Q6_Vuh_vasr_VwVwR_sat(Q6_Vw_vadd_VwVw_sat(odd, zero_point_),
                                                 Q6_Vw_vadd_VwVw_sat(even, zero_point_), 0);
      return Q6_Vuh_vmin_VuhVuh(Q6_Vuh_vmax_VuhVuh(codes, low_), high_);
    };
    const VectorPair ordered =
        Q6_W_vshuff_VVR(halves(steps.v[3], steps.v[2]), halves(steps.v[1], steps.v[0]), -4);
    *output++ = Q6_V_lo_W(ordered);
    *output++ = Q6_V_hi_W(ordered);
  }

 private:
  Vector zero_point_;
  Vector low_;
  Vector high_;
};

struct NarrowWriter : CodePacker {
  using CodePacker::CodePacker;
  [[gnu::always_inline]] void operator()(Vector* __restrict& output, const Quad& steps) const {
    *output++ = interleaved(steps.v);
  }
};

template <uint32_t kBytes, uint32_t kProducts, Shifts kShifts, typename Writer>
[[gnu::noinline]] void rescale_runs(const RescaleSums& given, const Worker& worker) {
  const RescaleSums command = given;
  const Writer write(command.codes);
  for_each_run(worker, command.planes, command.vectors, [&](uint32_t plane, uint32_t first, uint32_t count) {
    const ChannelVectors& channels =
        worker.at<ChannelVectors>(command.channel_vectors)[command.is_uniform != 0 ? 0 : plane];
    const Quad biases = Quad::spread(channels.bias);
    const Quad multipliers = Quad::spread(channels.multiplier);
    const Quad shifts = Quad::spread(channels.shift);
    SumReader<kBytes, kProducts> read(worker.at<Vector>(command.sums + plane * command.plane_pitch) + first,
                                      command.byte_pitch / kVectorBytes, static_cast<int32_t>(command.drop));
    Vector* __restrict output = worker.at<Vector>(command.output + plane * command.output_pitch) +
                                first * code_bytes(command.codes.is_wide);
    // One vector's multiplies go with the next one's shuffles.
    Quad sums = read(biases).zip(shifts, shifted<kShifts>);
#pragma nounroll
    for (; count > 0; --count) {
      const Quad next = read(biases).zip(shifts, shifted<kShifts>);
      write(output, sums.zip(multipliers, multiply_q31));
      sums = next;
    }
  });
}

template <uint32_t kBytes, uint32_t kProducts, typename Writer>
auto kernel_with(Shifts shifts) {
  if (shifts == Shifts::kLimited) return rescale_runs<kBytes, kProducts, Shifts::kLimited, Writer>;
  if constexpr (kProducts == 1) {
    if (shifts == Shifts::kNone) return rescale_runs<kBytes, kProducts, Shifts::kNone, Writer>;
  }
  return rescale_runs<kBytes, kProducts, Shifts::kPlain, Writer>;
}

template <uint32_t kBytes, typename Writer>
auto kernel_for(const RescaleSums& command) {
  if (command.products == 1) return kernel_with<kBytes, 1, Writer>(command.shifts);
  return command.products == 2 ? kernel_with<kBytes, 2, Writer>(command.shifts)
                               : kernel_with<kBytes, 4, Writer>(command.shifts);
}

template <typename Writer>
auto kernel_for(const RescaleSums& command) {
  return command.store == MatrixStore::kThreeBytes ? kernel_for<3, Writer>(command)
                                                   : kernel_for<4, Writer>(command);
}

}  // namespace

void run(const RescaleSums& command, const Worker& worker) {
  (command.codes.is_wide != 0 ? kernel_for<WideWriter>(command) : kernel_for<NarrowWriter>(command))(command,
                                                                                                     worker);
}

}  // namespace staffa::dsp
