// The reductions of a depthwise convolution on codes. Only depthwise.cc includes it, once for each target.

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

enum class Source : uint8_t { kNarrow, kWide, kPlane };

// Makes signed 16-bit operands of codes in 16-bit lanes.
template <Source kSource, typename V>
HWY_INLINE V operands_of(V codes, [[maybe_unused]] const PixelRun& run) {
  const hn::DFromV<V> d;
  if constexpr (kSource == Source::kWide) return hn::Xor(codes, hn::Set(d, kMiddleWord));
  if constexpr (kSource == Source::kPlane)
    return hn::And(hn::ShiftRightSame(codes, run.shift), hn::Set(d, UINT8_MAX));
  return codes;
}

#if HWY_ARCH_X86
constexpr int64_t kCodeChannels = kLanes;

// Each 32-bit lane holds one channel of two taps, and one instruction multiplies both.
template <Source kSource, bool kVnni, int64_t kCount>
struct CodeSums {
  using Code = std::conditional_t<kSource == Source::kNarrow, uint8_t, uint16_t>;
  using D = hn::CappedTag<int32_t, kCount>;
  using Words = hn::Repartition<uint16_t, D>;
  using Pairs = hn::Vec<D>;
  using Held = hn::Rebind<float, D>;  // As `multiply_pairs` wants its sums.
  using Sum = hn::Vec<Held>;
  static constexpr int64_t kChannels = kCount;
  static constexpr int64_t kElementBytes = sizeof(Code);
  static constexpr int64_t kWeightBytes = 4;
  static constexpr int64_t kTaps = 2;

  static HWY_INLINE Sum start(const void* starts, int64_t channel) {
    return hn::LoadU(Held(), static_cast<const float*>(starts) + channel);
  }
  static HWY_INLINE Pairs weight(const std::byte* weights, int64_t tap) {
    return hn::LoadU(D(), reinterpret_cast<const int32_t*>(weights) + tap * kCount);
  }
  static HWY_INLINE Pairs load(const PixelRun& run, const std::byte* first, const std::byte* second) {
    const auto pairs = paired(reinterpret_cast<const Code*>(first), reinterpret_cast<const Code*>(second));
    return hn::BitCast(D(), operands_of<kSource>(hn::BitCast(Words(), pairs), run));
  }
  static HWY_INLINE Pairs padding(const PixelRun& run) {
    return hn::BitCast(D(), operands_of<kSource>(hn::Set(Words(), run.padding), run));
  }
  static HWY_INLINE void add(Sum& sum, Pairs x, Pairs weight) { multiply_pairs<kVnni>(sum, x, weight); }
  template <size_t kPixels>
  static HWY_INLINE void store(Sum (&sums)[kPixels], const PixelRun&, RowsOut output, int64_t channel) {
    store_pixels(Held(), sums, output, channel);
  }

 private:
  static HWY_INLINE Pairs paired(const Code* first, const Code* second) {
    const hn::Rebind<Code, D> codes;
    if constexpr (kCount * sizeof(Code) <= 8) {
      const hn::CappedTag<Code, 2 * kCount> both;
      using Both = hn::Vec<decltype(both)>;
      const auto pairs =
          hn::InterleaveLower(both, Both{hn::LoadU(codes, first).raw}, Both{hn::LoadU(codes, second).raw});
      if constexpr (sizeof(Code) == 1) return hn::BitCast(D(), hn::PromoteTo(Words(), pairs));
      if constexpr (sizeof(Code) == 2) return hn::BitCast(D(), pairs);
    } else if constexpr (kCount * sizeof(Code) == 16) {
      // Every block of a vector gets all the codes, and picks its own.
      const hn::Repartition<uint8_t, D> bytes;
      constexpr int32_t kNone = sizeof(Code) == 1 ? 0xFFFFFF00 : 0xFFFF0100;
      const Pairs places = hn::Add(hn::Mul(hn::Iota(D(), 0), hn::Set(D(), sizeof(Code) == 1 ? 1 : 0x202)),
                                   hn::Set(D(), kNone));
      const auto pick = [&](const Code* from, Pairs which) STAFFA_INLINED {
        return hn::TableLookupBytesOr0(hn::LoadDup128(bytes, reinterpret_cast<const uint8_t*>(from)),
                                       hn::BitCast(bytes, which));
      };
      return hn::BitCast(D(), hn::Or(pick(first, places),
                                     pick(second, hn::Or(hn::ShiftLeft<16>(places), hn::Set(D(), 0xFFFF)))));
    } else {
#if HWY_TARGET == HWY_AVX3
      const Pairs places = hn::Add(hn::Mul(hn::Iota(D(), 0), hn::Set(D(), 0x10001)), hn::Set(D(), 32 << 16));
      return Pairs{_mm512_permutex2var_epi16(_mm512_castsi256_si512(hn::LoadU(codes, first).raw), places.raw,
                                             _mm512_castsi256_si512(hn::LoadU(codes, second).raw))};
#endif
    }
  }
};
#else
constexpr int64_t kCodeChannels = 8;

// NEON widens as it multiplies, so it does two vectors of sums for one of codes.
template <Source kSource, bool, int64_t kCount>
struct CodeSums {
  using Words = hn::CappedTag<uint16_t, kCount>;
  using Operand = hn::Vec<hn::RebindToSigned<Words>>;
  struct Sum {
    int32x4_t lower;
    int32x4_t upper;
  };
  static constexpr int64_t kChannels = kCount;
  static constexpr int64_t kElementBytes = kSource == Source::kNarrow ? 1 : 2;
  static constexpr int64_t kWeightBytes = 2;
  static constexpr int64_t kTaps = 1;

  static HWY_INLINE Sum start(const void* starts, int64_t channel) {
    const int32_t* first = static_cast<const int32_t*>(starts) + channel;
    return {vld1q_s32(first), vld1q_s32(first + kCount - 4)};
  }
  static HWY_INLINE Operand weight(const std::byte* weights, int64_t tap) {
    return hn::LoadU(hn::DFromV<Operand>(), reinterpret_cast<const int16_t*>(weights) + tap * kCount);
  }
  static HWY_INLINE Operand load(const PixelRun& run, const std::byte* from, const std::byte*) {
    if constexpr (kElementBytes == 1)
      return operand(load_codes(Words(), reinterpret_cast<const uint8_t*>(from), kCount), run);
    return operand(hn::LoadU(Words(), reinterpret_cast<const uint16_t*>(from)), run);
  }
  static HWY_INLINE Operand padding(const PixelRun& run) {
    return operand(hn::Set(Words(), run.padding), run);
  }
  static HWY_INLINE void add(Sum& sum, Operand x, Operand weight) {
    if constexpr (kCount == 8) {
      sum = {vmlal_s16(sum.lower, vget_low_s16(x.raw), vget_low_s16(weight.raw)),
             vmlal_high_s16(sum.upper, x.raw, weight.raw)};
    } else {
      sum.lower = vmlal_s16(sum.lower, x.raw, weight.raw);
    }
  }
  template <size_t kPixels>
  static HWY_INLINE void store(Sum (&sums)[kPixels], const PixelRun&, RowsOut output, int64_t channel) {
    for_each_row<kPixels>(output + channel * 4, [&](int p, RowsOut pixel) STAFFA_INLINED {
      vst1q_s32(pixel.row<int32_t>(0), sums[p].lower);
      if constexpr (kCount == 8) vst1q_s32(pixel.row<int32_t>(0) + 4, sums[p].upper);
    });
  }

 private:
  static HWY_INLINE Operand operand(hn::Vec<Words> codes, const PixelRun& run) {
    return hn::BitCast(hn::DFromV<Operand>(), operands_of<kSource>(codes, run));
  }
};
#endif

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
