// Functions of one code, and conversions to and from codes. The structs in `ops/` state what each must give.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/code_functions.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"
#include "base/cpu_extensions.h"
#include "ops/wide.h"

#ifdef STAFFA_HAS_VECTORS
#include "backends/cpu/simd/codes-inl.h"
#include "backends/cpu/simd/tables-inl.h"

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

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

void look_up_bytes(const Block& given, const void* settings) {
  const Block block = given;
  const auto& table = *static_cast<const ByteTable*>(settings);
#if HWY_TARGET == HWY_AVX3
  map_codes<1>(block,
               [&](WordVector codes, int64_t) STAFFA_INLINED { return look_up(table.words.data(), codes); });
#else
  if (block.output_bytes == 2 || HWY_TARGET == HWY_SSE4)
    return look_up_each<uint8_t>(block, table.words.data());
  for (int64_t row = 0; row < block.rows; ++row) {
    for_each_vector<kLanesOf<ByteTag>>(block.columns, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
      const auto codes = load_first(ByteTag(), block.a.rows.row<uint8_t>(row) + i, lanes);
      store_first(look_up_among<256>(table.bytes.data(), codes), ByteTag(),
                  block.output.row<uint8_t>(row) + i, lanes);
    });
  }
#endif
}

#if HWY_TARGET == HWY_AVX3
// With AVX-512 VBMI. It is in assembly, so that it needs no target of its own.
void permute_bytes(const Block& given, const void* settings) {
  const Block block = given;
  const auto& table = *static_cast<const ByteTable*>(settings);
  const ByteTag d;
  const auto look_up_plane = [&](const std::array<uint8_t, 256>& plane, __m512i codes) STAFFA_INLINED {
    __m512i found = codes;
    const __mmask64 is_upper = _mm512_movepi8_mask(codes);
    const auto merge = [&](int64_t first, __mmask64 lanes) STAFFA_INLINED {
      asm("vpermi2b %2, %1, %0%{%3%}"
          : "+v"(found)
          : "v"(hn::LoadU(d, &plane[first]).raw), "v"(hn::LoadU(d, &plane[first + 64]).raw), "Yk"(lanes));
    };
    merge(0, _knot_mask64(is_upper));
    merge(128, is_upper);
    return hn::Vec<ByteTag>{found};
  };
  for (int64_t row = 0; row < block.rows; ++row) {
    for_each_vector<2 * kWords>(block.columns, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
      __m512i codes = load_first(d, block.a.rows.row<uint8_t>(row) + i, lanes).raw;
      if (block.output_bytes == 1)
        return store_first(look_up_plane(table.bytes, codes), d, block.output.row<uint8_t>(row) + i, lanes);
      // Interleaving then leaves the words in order.
      codes = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7), codes);
      const auto low = look_up_plane(table.bytes, codes);
      const auto high = look_up_plane(table.high_bytes, codes);
      uint16_t* words = block.output.row<uint16_t>(row) + i;
      store_first(hn::BitCast(WordTag(), hn::InterleaveLower(d, low, high)), WordTag(), words, lanes);
      if (lanes > kWords)
        store_first(hn::BitCast(WordTag(), hn::InterleaveUpper(d, low, high)), WordTag(), words + kWords,
                    lanes - kWords);
    });
  }
}
#endif

void look_up_words(const Block& block, const void* settings) {
  look_up_each<uint16_t>(block, static_cast<const WholeLookup*>(settings)->table.data());
}

void follow_curve(const Block& block, const void* settings) {
  const SignedWordTag d;
  const auto& [curve, words, longest_rise] = *static_cast<const CurveColumns*>(settings);
  const SegmentTable columns[] = {SegmentTable(words[0].data()), SegmentTable(words[1].data()),
                                  SegmentTable(words[2].data()), SegmentTable(words[3].data()),
                                  SegmentTable(words[4].data())};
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
      const auto segment = SegmentTable::places(hn::MulHigh(inside, stretch) + hn::ShiftRight<15>(t));
      const auto column = [&](int index) STAFFA_INLINED { return hn::BitCast(d, columns[index][segment]); };
      auto sum = column(3);
      STAFFA_UNROLL for (int power = 2; power >= 0; --power) sum =
          hn::MulFixedPoint15(sum, hn::BitCast(d, t)) + column(power);
      sum = hn::SaturatedAdd(hn::ShiftRightSame(sum, fraction_bits), column(4));
      WordVector value = hn::Xor(hn::BitCast(WordTag(), sum), all_words(kMiddleWord));
      if constexpr (rises) {
        const WordVector beyond = hn::Min(hn::SaturatedSub(codes, last), furthest);
        const Halves products = interleaved(beyond * slope, hn::MulHigh(beyond, slope));
        value = hn::SaturatedAdd(value, by_halves([&](int half) STAFFA_INLINED {
                                   const auto rounded =
                                       hn::BitCast(hn::RebindToUnsigned<IntTag>(), products[half] + rounding);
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
    const Halves next_knots = unpacked(
        look_up(lookup.knots.data(), hn::Min(index + all_words(1), all_words(WideLookup::kKnots - 1))));
    return limits(by_halves([&](int half) STAFFA_INLINED {
      const IntVector climb = (next_knots[half] - knots[half]) * unpacked(part)[half];
      const IntVector between = knots[half] + between_knots.right(climb + all_ints(1 << spacing >> 1));
      const IntVector distance = unpacked(codes)[half] - unpacked(inside)[half];
      const auto is_above = distance > hn::Zero(IntTag());
      const IntVector beyond = Q31()(
          hn::IfThenElse(is_above, Shift(above.shift).left(distance), Shift(below.shift).left(distance)),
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
      const auto own = [&](const int32_t* table)
                           STAFFA_INLINED { return hn::LoadU(IntTag(), table + column + half * kLanes); };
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
        const FloatVector steps =
            load_first(d, block.a.rows.row<float>(row) + i + first, lanes - first) / step;
        return hn::NearestInt(hn::IfThenZeroElse(hn::IsNaN(steps), clamped(steps, low, high))) + zero_point;
      };
      store_words(packed_in_order(codes(0), codes(kLanes)), block.output.from_row(row).data,
                  block.output_bytes, i, lanes);
    });
  }
}

void dequantize(const Block& given, const void* settings) {
  const Block block = given;
  const FloatVector step = hn::Set(FloatTag(), static_cast<const CodeSettings*>(settings)->scale);
  const IntVector zero_point = all_ints(static_cast<const CodeSettings*>(settings)->codes.zero_point);
  for (int64_t row = 0; row < block.rows; ++row) {
    for_each_vector<kWords>(block.columns, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
      const Halves codes =
          unpacked_in_order(load_words(block.a.rows.from_row(row).data, block.a.element_bytes, i, lanes));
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
      {Op::kLookup, look_up_bytes},    {Op::kWholeLookup, look_up_words},    {Op::kCurve, follow_curve},
      {Op::kWideLookup, follow_lines}, {Op::kScaleChannels, scale_channels}, {Op::kQuantize, quantize},
      {Op::kDequantize, dequantize}};
  return find_listed(kKernels, op);
}

void add_code_functions(Microkernels& kernels) {
  kernels.find_code_function = find_code_function;
#if HWY_TARGET == HWY_AVX3
  // Nearly every processor with VNNI has it.
  if (kernels.byte_product == ByteProduct::kDot && cpu_extensions().has_avx512_vbmi) {
    kernels.find_code_function = [](Op op) {
      return op == Op::kLookup ? permute_bytes : find_code_function(op);
    };
  }
#endif
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_code_functions(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_code_functions)(kernels);
}
#endif
