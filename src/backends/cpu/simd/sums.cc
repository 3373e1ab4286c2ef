// What comes before and after an integer product: codes become operands, and sums become codes.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/sums.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

#ifdef STAFFA_HAS_VECTORS
#include "backends/cpu/simd/codes-inl.h"
#include "backends/cpu/simd/round_down-inl.h"

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// One byte of each 16-bit code.
template <bool kIsHigh>
HWY_INLINE int64_t pick_bytes(const uint8_t* codes, uint8_t* bytes, int64_t count) {
  const hn::ScalableTag<uint8_t> d;
  int64_t done = 0;
  for (; done + 2 * kWords <= count; done += 2 * kWords) {
    const auto lower = hn::LoadU(d, codes + 2 * done);
    const auto upper = hn::LoadU(d, codes + 2 * done + 2 * kWords);
    hn::StoreU(kIsHigh ? hn::ConcatOdd(d, upper, lower) : hn::ConcatEven(d, upper, lower), d, bytes + done);
  }
  return done;
}

void convert(const std::byte* codes, std::byte* operands, int64_t count, const Conversion& given) {
  const Conversion conversion = given;
  const auto from = [&](int64_t first, int64_t code_bytes, int64_t operand_bytes,
                        bool shifts) STAFFA_INLINED {
    for_each_vector<kWords>(count - first, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
      WordVector words = load_words(codes, code_bytes, first + i, lanes);
      if (code_bytes == 2)
        words = shifts ? hn::ShiftRight<8>(words) : hn::And(words, all_words(conversion.mask));
      store_words(hn::Sub(words, all_words(conversion.offset)), operands, operand_bytes, first + i, lanes);
    });
  };
  if (conversion.code_bytes == 1) return from(0, 1, 2, false);
  with_flag(conversion.shift != 0, [&](auto is_high) STAFFA_INLINED {
    if (conversion.operand_bytes == 2) return from(0, 2, 2, is_high);
    from(pick_bytes<is_high>(reinterpret_cast<const uint8_t*>(codes), reinterpret_cast<uint8_t*>(operands),
                             count),
         2, 1, is_high);
  });
}

void join_sums(int32_t* sums, const int32_t* others, int64_t count, int32_t right, int32_t left) {
  const IntTag d;
  const Shift down(right);
  const Shift up(left);
  const auto join = [&](int64_t i) STAFFA_INLINED {
    return down.right(hn::LoadU(d, sums + i)) + up.left(hn::LoadU(d, others + i));
  };
  for (int64_t i = 0; i < count; i += kWords) {
    const Halves joined = {join(i), join(i + kLanes)};
    hn::StoreU(joined[0], d, sums + i);
    hn::StoreU(joined[1], d, sums + i + kLanes);
  }
}

#ifdef STAFFA_ROUNDS_DOWN
// A `ChannelRescaler` in half the instructions, for a stage that has `factors`.
template <bool kShiftsRight>
class FloatRescaler {
 public:
  HWY_INLINE FloatRescaler(const OutputStage& stage, int64_t channel)
      : factors_(hn::LoadU(FloatTag(), stage.factors + channel)),
        shifts_(hn::Max(hn::Neg(hn::LoadU(IntTag(), stage.shifts + channel)), hn::Zero(IntTag()))),
        addend_(hn::Set(FloatTag(), static_cast<float>(stage.codes.zero_point) + 0.5F)),
        saturated_(hn::Set(FloatTag(), 0x1p17F)) {}

  HWY_INLINE IntVector operator()(IntVector sums) const {
    if constexpr (kShiftsRight) sums = hn::Shr(sums, shifts_);
    return truncated(
        hn::Min(multiply_add_down(hn::ConvertTo(FloatTag(), sums), factors_, addend_), saturated_));
  }

 private:
  FloatVector factors_;
  IntVector shifts_;
  FloatVector addend_;
  FloatVector saturated_;
};
#endif

template <typename Rescaler, bool kDrops, bool kIsWide>
HWY_NOINLINE void requantize_to(const Requantization& given, const OutputStage& stage) {
  const Requantization block = given;
  const IntTag d;
  const Shift drop(stage.drop);
  const WordLimits limits(stage.codes);
  constexpr int64_t kBytes = kIsWide ? 2 : 1;
  for_each_vector<kWords>(block.channels, [&](int64_t c, int64_t count) STAFFA_INLINED {
    const int64_t channel = block.first_channel + c;
    const Rescaler rescalers[] = {{stage, channel}, {stage, channel + kLanes}};
    Halves bias{};
    if constexpr (kDrops) {
      const int32_t* first = static_cast<const int32_t*>(stage.bias) + channel;
      bias = {hn::LoadU(d, first), hn::LoadU(d, first + kLanes)};
    }
    for (int64_t row = 0; row < block.rows; ++row) {
      const auto codes = [&](int half) STAFFA_INLINED {
        const IntVector sums = hn::LoadU(d, block.sums.row<int32_t>(row) + c + half * kLanes);
        return rescalers[half](kDrops ? hn::Add(drop.right(sums), bias[half]) : sums);
      };
      store_words(limits(packed_in_order(codes(0), codes(1))), block.output.from_row(row).data, kBytes, c,
                  count);
    }
  });
}

template <typename Rescaler, bool kDrops>
HWY_INLINE void requantize_with(const Requantization& block, const OutputStage& stage) {
  (stage.codes.is_wide ? requantize_to<Rescaler, kDrops, true>
                       : requantize_to<Rescaler, kDrops, false>)(block, stage);
}

void requantize(const Requantization& block, const OutputStage& stage) {
  with_flag(stage.bias != nullptr, [&](auto drops) STAFFA_INLINED {
    with_flag(stage.shifts_right, [&](auto right) STAFFA_INLINED {
#ifdef STAFFA_ROUNDS_DOWN
      if (stage.factors != nullptr) {
        return while_rounding_down(
            [&]() STAFFA_INLINED { requantize_with<FloatRescaler<right>, drops>(block, stage); });
      }
#endif
      with_flag(stage.shifts_left, [&](auto left) STAFFA_INLINED {
        requantize_with<ChannelRescaler<left, right>, drops>(block, stage);
      });
    });
  });
}

void add_sums(Microkernels& kernels) {
  kernels.convert = convert;
  kernels.join_sums = join_sums;
  kernels.requantize = requantize;
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_sums(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_sums)(kernels);
}
#endif
