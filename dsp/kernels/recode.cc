// Changes the order or the width of a tiled tensor's codes.
#include "kernels/tiles.h"

namespace staffa::dsp {
namespace {

using Change = Recode::Change;
using Order = Recode::Order;

// A vector of wide codes is two pixels.
template <Order kOrder>
Vector reorder(Vector halves) {
  if constexpr (kOrder == Order::kPairs) return Q6_Vh_vshuff_Vh(halves);
  return kOrder == Order::kUnpairs ? Q6_Vh_vdeal_Vh(halves) : halves;
}

template <bool kWide, Change kChange, Order kOrder>
[[gnu::noinline]] void recode(const Recode& given, const Worker& worker) {
  const Recode command = given;
  const bool has_wide_limits = kWide && kChange == Change::kNone;
  const Vector low = code_in_every_lane(command.low, has_wide_limits);
  const Vector high = code_in_every_lane(command.high, has_wide_limits);
  const auto limit_bytes = [&](Vector codes) {
    return Q6_Vub_vmin_VubVub(Q6_Vub_vmax_VubVub(codes, low), high);
  };
  const auto limit_halves = [&](Vector codes) {
    return Q6_Vuh_vmin_VuhVuh(Q6_Vuh_vmax_VuhVuh(codes, low), high);
  };
  for_each_run(worker, command.runs, command.vectors, [&](uint32_t run, uint32_t first, uint32_t count) {
    const Vector* __restrict input =
        worker.at<Vector>(command.input + run * command.input_pitch) + (first << int{kWide});
    const uint32_t place = run * command.output_pitch + (first << int{command.writes_wide()}) * kVectorBytes;
    Vector* __restrict output = worker.at<Vector>(command.output + place);
    Vector* __restrict high_output =
        kChange == Change::kSplit ? worker.at<Vector>(command.high_output + place) : nullptr;
    // Unrolled, with the alignment traps on, clang 22 gets its last turn wrong.
#pragma nounroll
    for (; count > 0; --count) {
      if constexpr (!kWide && kChange == Change::kNone && kOrder == Order::kKept) {
        *output++ = limit_bytes(*input++);
        continue;
      }
      const VectorPair halves = kWide ? Q6_W_vcombine_VV(input[1], input[0]) : Q6_Wuh_vunpack_Vub(input[0]);
      input += kWide ? 2 : 1;
      const Vector a = reorder<kOrder>(Q6_V_lo_W(halves));
      const Vector b = reorder<kOrder>(Q6_V_hi_W(halves));
      if constexpr (kChange == Change::kToHighBytes) {
        *output++ = Q6_Vh_vasl_VhR(a, 8);
        *output++ = Q6_Vh_vasl_VhR(b, 8);
      } else if constexpr (kChange == Change::kLower) {
        *output++ = Q6_Vuh_vlsr_VuhR(a, 8);
        *output++ = Q6_Vuh_vlsr_VuhR(b, 8);
      } else if constexpr (kChange == Change::kFromHighBytes) {
        const Vector half = Q6_Vh_vsplat_R(128);
        *output++ =
            limit_bytes(Q6_Vb_vpacko_VhVh(Q6_Vuh_vadd_VuhVuh_sat(b, half), Q6_Vuh_vadd_VuhVuh_sat(a, half)));
      } else if constexpr (kChange == Change::kSplit) {
        const VectorPair dealt = Q6_W_vdeal_VVR(b, a, -1);
        *output++ = Q6_V_lo_W(dealt);
        *high_output++ = Q6_V_hi_W(dealt);
      } else if constexpr (kWide) {
        *output++ = limit_halves(a);
        *output++ = limit_halves(b);
      } else {
        *output++ = limit_bytes(Q6_Vb_vpacke_VhVh(b, a));
      }
    }
  });
}

template <bool kWide, Change kChange>
auto kernel_in(Order order) {
  if (order == Order::kPairs) return recode<kWide, kChange, Order::kPairs>;
  return order == Order::kUnpairs ? recode<kWide, kChange, Order::kUnpairs>
                                  : recode<kWide, kChange, Order::kKept>;
}

auto kernel_for(const Recode& command) {
  using enum Change;
  if (command.change == kToHighBytes) return kernel_in<false, kToHighBytes>(command.order);
  if (command.change == kFromHighBytes) return kernel_in<true, kFromHighBytes>(command.order);
  if (command.change == kLower) return recode<true, kLower, Order::kKept>;
  if (command.change == kSplit) return kernel_in<true, kSplit>(command.order);
  return command.is_wide != 0 ? kernel_in<true, kNone>(command.order)
                              : kernel_in<false, kNone>(command.order);
}

}  // namespace

void run(const Recode& command, const Worker& worker) { kernel_for(command)(command, worker); }

}  // namespace staffa::dsp
