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

void convert(const std::byte* codes, std::byte* operands, int64_t count, const Conversion& given) {
  const Conversion conversion = given;
  for_each_vector<kWords>(count, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
    WordVector words = load_words(codes, conversion.code_bytes, i, lanes);
    if (conversion.shift != 0) words = hn::ShiftRight<8>(words);
    store_words(hn::Sub(hn::And(words, all_words(conversion.mask)), all_words(conversion.offset)), operands,
                conversion.operand_bytes, i, lanes);
  });
}

void join_sums(int32_t* sums, const int32_t* others, int64_t count, int32_t right, int32_t left) {
  const IntTag d;
  const Shift down(right);
  const Shift up(left);
  for (int64_t i = 0; i < count; i += kLanes) {
    hn::StoreU(hn::Add(down.right(hn::LoadU(d, sums + i)), up.left(hn::LoadU(d, others + i))), d, sums + i);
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
    return truncated(hn::Min(multiply_add_down(hn::ConvertTo(FloatTag(), sums), factors_, addend_), saturated_));
  }

 private:
  FloatVector factors_;
  IntVector shifts_;
  FloatVector addend_;
  FloatVector saturated_;
};
#endif

template <typename Rescaler, bool kDrops>
HWY_NOINLINE void requantize_with(const Requantization& given, const OutputStage& stage) {
  const Requantization block = given;
  const IntTag d;
  const Shift drop(stage.drop);
  const WordLimits limits(stage.codes);
  const int64_t bytes = stage.codes.is_wide ? 2 : 1;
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
      store_words(limits(packed_in_order(codes(0), codes(1))), block.output.from_row(row).data, bytes, c,
                  count);
    }
  });
}

void requantize(const Requantization& block, const OutputStage& stage) {
  with_flag(stage.bias != nullptr, [&](auto drops) STAFFA_INLINED {
    with_flag(stage.shifts_right, [&](auto right) STAFFA_INLINED {
#ifdef STAFFA_ROUNDS_DOWN
      if (stage.factors != nullptr) {
 return while_rounding_down([&]() STAFFA_INLINED { requantize_with<FloatRescaler<right>, drops>(block, stage); });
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
