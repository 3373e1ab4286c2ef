// Functions of one code, and conversions to and from codes. The structs in `ops/` state what each must give.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/code_functions.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"
#include "ops/wide.h"

#ifdef STAFFA_HAS_VECTORS
#include "backends/cpu/simd/codes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// Indices below 32, in the form in which the vector unit looks them up.
class SegmentIndices {
 public:
#if HWY_TARGET == HWY_AVX3
  HWY_INLINE explicit SegmentIndices(WordVector indices) : indices_(indices) {}

  HWY_INLINE WordVector operator()(const uint16_t* table) const {
    return WordVector{_mm512_permutexvar_epi16(indices_.raw, hn::LoadU(WordTag(), table).raw)};
  }
#else
  // It looks up the two bytes of each word.
  HWY_INLINE explicit SegmentIndices(WordVector indices) : indices_(indices * all_words(0x202) + all_words(0x100)) {}

  HWY_INLINE WordVector operator()(const uint16_t* table) const {
    const hn::ScalableTag<uint8_t> d;
    const auto* bytes = reinterpret_cast<const uint8_t*>(table);
    const auto places = hn::BitCast(d, indices_);
#if HWY_ARCH_X86
    auto found = hn::Zero(d);
    STAFFA_UNROLL for (uint8_t first = 0; first < 64; first += 16) {
      // A place outside these 16 bytes gets its top bit set, and so finds zero.
      const auto own = hn::SaturatedAdd(hn::Xor(places, hn::Set(d, first)), hn::Set(d, 0x70));
      found = hn::Or(found, hn::TableLookupBytesOr0(hn::LoadDup128(d, bytes + first), own));
    }
    return hn::BitCast(WordTag(), found);
#else
    return WordVector(vreinterpretq_u16_u8(vqtbl4q_u8(vld1q_u8_x4(bytes), places.raw)));
#endif
  }
#endif

 private:
  WordVector indices_;
};

// In a table of 256 words.
HWY_INLINE WordVector look_up(const uint16_t* table, WordVector indices) {
#if HWY_TARGET == HWY_AVX3
  const auto quarter = [&](int64_t which) STAFFA_INLINED {
    return WordVector{_mm512_permutex2var_epi16(hn::LoadU(WordTag(), table + 64 * which).raw, indices.raw,
                                                hn::LoadU(WordTag(), table + 64 * which + 32).raw)};
  };
  const auto is_odd = hn::TestBit(indices, all_words(64));
  return hn::IfThenElse(hn::TestBit(indices, all_words(128)), hn::IfThenElse(is_odd, quarter(3), quarter(2)),
                        hn::IfThenElse(is_odd, quarter(1), quarter(0)));
#else
  uint16_t lanes[kWords];
  hn::StoreU(indices, WordTag(), lanes);
  STAFFA_UNROLL for (uint16_t& lane : lanes) lane = table[lane];
  return hn::LoadU(WordTag(), lanes);
#endif
}

// For tables that are too large for the vector unit.
template <typename Code>
HWY_INLINE void look_up_each(const Block& given, const uint16_t* table) {
  const Block block = given;
  const auto write = [&]<typename Result>(Result) STAFFA_INLINED {
    for (int64_t row = 0; row < block.rows; ++row) {
      for (int64_t i = 0; i < block.columns; ++i) {
        block.output.row<Result>(row)[i] = static_cast<Result>(table[block.a.rows.row<Code>(row)[i]]);
      }
    }
  };
  block.output_bytes == 2 ? write(uint16_t{}) : write(uint8_t{});
}

#if HWY_ARCH_ARM_A64
HWY_INLINE void look_up_bytes_on_neon(const Block& given, const uint8_t* table) {
  const Block block = given;
  const hn::ScalableTag<uint8_t> d;
  const uint8x16x4_t quarters[] = {vld1q_u8_x4(table), vld1q_u8_x4(table + 64), vld1q_u8_x4(table + 128),
                                   vld1q_u8_x4(table + 192)};
  for (int64_t row = 0; row < block.rows; ++row) {
    for_each_vector<16>(block.columns, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
      const uint8x16_t codes = load_first(d, block.a.rows.row<uint8_t>(row) + i, lanes).raw;
      uint8x16_t found = vqtbl4q_u8(quarters[0], codes);
      STAFFA_UNROLL for (int quarter = 1; quarter < 4; ++quarter) {
        found = vqtbx4q_u8(found, quarters[quarter], veorq_u8(codes, vdupq_n_u8(64 * quarter)));
      }
      store_first(hn::Vec<decltype(d)>(found), d, block.output.row<uint8_t>(row) + i, lanes);
    });
  }
}
#endif

void look_up_bytes(const Block& block, const void* settings) {
  const auto& table = *static_cast<const ByteTable*>(settings);
#if HWY_TARGET == HWY_AVX3
  map_codes<1>(block, [&](WordVector codes, int64_t) STAFFA_INLINED { return look_up(table.words.data(), codes); });
#else
#if HWY_ARCH_ARM_A64
  if (block.output_bytes == 1) return look_up_bytes_on_neon(block, table.bytes.data());
#endif
  look_up_each<uint8_t>(block, table.words.data());
#endif
}

void look_up_words(const Block& block, const void* settings) {
  look_up_each<uint16_t>(block, static_cast<const WholeLookup*>(settings)->table.data());
}

void follow_curve(const Block& block, const void* settings) {
  const SignedWordTag d;
  const auto& [curve, given_columns, longest_rise] = *static_cast<const CurveColumns*>(settings);
  const auto& columns = given_columns;
  const WordVector first = all_words(curve.first);
  const WordVector last = all_words(curve.last);
  const WordVector stretch = all_words(curve.stretch);
  const WordVector slope = all_words(curve.slope);
  const WordVector furthest = all_words(longest_rise);
  const IntVector rounding = all_ints(1 << curve.slope_bits >> 1);
  const WordLimits limits(curve.output);
  const int fraction_bits = curve.fraction_bits;
  const int slope_bits = curve.slope_bits;
  const bool is_wide = curve.output.is_wide;
  with_flag(curve.slope != 0, [&](auto rises) STAFFA_INLINED {
    map_codes<1>(block, [&](WordVector codes, int64_t) STAFFA_INLINED {
      const WordVector inside = hn::SaturatedSub(hn::Min(codes, last), first);
      const WordVector t = inside * stretch;
      const SegmentIndices segment(hn::MulHigh(inside, stretch) + hn::ShiftRight<15>(t));
      const auto column = [&](int index) STAFFA_INLINED { return hn::BitCast(d, segment(columns[index].data())); };
      auto sum = column(3);
      STAFFA_UNROLL for (int power = 2; power >= 0; --power) sum = hn::MulFixedPoint15(sum, hn::BitCast(d, t)) + column(power);
      sum = hn::SaturatedAdd(hn::ShiftRightSame(sum, fraction_bits), column(4));
      WordVector value = hn::Xor(hn::BitCast(WordTag(), sum), all_words(kMiddleWord));
      if constexpr (rises) {
        const WordVector beyond = hn::Min(hn::SaturatedSub(codes, last), furthest);
        const Halves products = interleaved(beyond * slope, hn::MulHigh(beyond, slope));
        value = hn::SaturatedAdd(value, by_halves([&](int half) STAFFA_INLINED {
          const auto rounded = hn::BitCast(hn::RebindToUnsigned<IntTag>(), products[half] + rounding);
          return hn::BitCast(IntTag(), hn::ShiftRightSame(rounded, slope_bits));
        }));
      }
      return limits(is_wide ? value : hn::ShiftRight<8>(value));
    });
  });
}

void follow_lines(const Block& block, const void* settings) {
  const auto& lookup = *static_cast<const WideLookup*>(settings);
  const WordVector first = all_words(lookup.first);
  const WordVector last = all_words(lookup.last);
  const WordLimits limits(lookup.output);
  const int spacing = lookup.spacing;
  const Shift between_knots(spacing);
  const Shift fraction(lookup.fraction_bits());
  const IntVector rounding = all_ints(1 << lookup.fraction_bits() >> 1);
  const Rescale below = lookup.slopes[0];
  const Rescale above = lookup.slopes[1];
  map_codes<1>(block, [&](WordVector codes, int64_t) STAFFA_INLINED {
    const WordVector inside = hn::Min(hn::Max(codes, first), last);
    const WordVector index = hn::ShiftRightSame(inside - first, spacing);
    const WordVector part = hn::And(inside - first, all_words((1 << spacing) - 1));
    const Halves knots = unpacked(look_up(lookup.knots.data(), index));
    const Halves next_knots =
        unpacked(look_up(lookup.knots.data(), hn::Min(index + all_words(1), all_words(WideLookup::kKnots - 1))));
    return limits(by_halves([&](int half) STAFFA_INLINED {
      const IntVector climb = (next_knots[half] - knots[half]) * unpacked(part)[half];
      const IntVector between = knots[half] + between_knots.right(climb + all_ints(1 << spacing >> 1));
      const IntVector distance = unpacked(codes)[half] - unpacked(inside)[half];
      const auto is_above = distance > hn::Zero(IntTag());
      const IntVector beyond = Q31()(hn::IfThenElse(is_above, Shift(above.shift).left(distance), Shift(below.shift).left(distance)),
                                     hn::IfThenElse(is_above, all_ints(above.multiplier), all_ints(below.multiplier)));
      return fraction.right(between + beyond + rounding);
    }));
  });
}

void scale_channels(const Block& block, const void* settings) {
  const auto& factors = *static_cast<const ChannelFactors*>(settings);
  const WordLimits limits(factors.output);
  const int32_t* multipliers = factors.multipliers.data() + block.first_channel;
  const int32_t* offsets = factors.offsets.data() + block.first_channel;
  const int32_t* shifts = factors.shifts.data() + block.first_channel;
  map_codes<1>(block, [&](WordVector codes, int64_t column) STAFFA_INLINED {
    const auto scaled = [&](int half) STAFFA_INLINED {
      const auto own = [&](const int32_t* table) STAFFA_INLINED { return hn::LoadU(IntTag(), table + column + half * kLanes); };
      return hn::Shr(unpacked_in_order(codes)[half] * own(multipliers) + own(offsets), own(shifts));
    };
    return limits(packed_in_order(scaled(0), scaled(1)));
  });
}

void quantize(const Block& given, const void* settings) {
  const Block block = given;
  const auto [scale, output] = *static_cast<const CodeSettings*>(settings);
  const FloatTag d;
  const FloatVector step = hn::Set(d, scale);
  const FloatVector low = hn::Set(d, static_cast<float>(output.low - output.zero_point));
  const FloatVector high = hn::Set(d, static_cast<float>(output.high - output.zero_point));
  const IntVector zero_point = all_ints(output.zero_point);
  for (int64_t row = 0; row < block.rows; ++row) {
    for_each_vector<kWords>(block.columns, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
      const auto codes = [&](int64_t first) STAFFA_INLINED {
        if (first >= lanes) return zero_point;
        const FloatVector steps = load_first(d, block.a.rows.row<float>(row) + i + first, lanes - first) / step;
        return hn::NearestInt(hn::IfThenZeroElse(hn::IsNaN(steps), clamped(steps, low, high))) + zero_point;
      };
      store_words(packed_in_order(codes(0), codes(kLanes)), block.output.from_row(row).data, block.output_bytes, i, lanes);
    });
  }
}

void dequantize(const Block& given, const void* settings) {
  const Block block = given;
  const FloatVector step = hn::Set(FloatTag(), static_cast<const CodeSettings*>(settings)->scale);
  const IntVector zero_point = all_ints(static_cast<const CodeSettings*>(settings)->codes.zero_point);
  for (int64_t row = 0; row < block.rows; ++row) {
    for_each_vector<kWords>(block.columns, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
      const Halves codes = unpacked_in_order(load_words(block.a.rows.from_row(row).data, block.a.element_bytes, i, lanes));
      STAFFA_UNROLL for (int64_t half = 0; half < 2; ++half) {
        if (half * kLanes >= lanes) break;
        store_first(hn::ConvertTo(FloatTag(), codes[half] - zero_point) * step, FloatTag(),
                    block.output.row<float>(row) + i + half * kLanes, lanes - half * kLanes);
      }
    });
  }
}

BlockKernel find_code_function(Op op) {
  static constexpr std::pair<Op, BlockKernel> kKernels[] = {
      {Op::kLookup, look_up_bytes},   {Op::kWholeLookup, look_up_words},    {Op::kCurve, follow_curve},
      {Op::kWideLookup, follow_lines}, {Op::kScaleChannels, scale_channels}, {Op::kQuantize, quantize},
      {Op::kDequantize, dequantize}};
  return find_listed(kKernels, op);
}

void add_code_functions(Microkernels& kernels) { kernels.find_code_function = find_code_function; }

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_code_functions(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_code_functions)(kernels);
}
#endif
