// Looks codes up in tables that fit in a few vectors. Only code_functions.cc includes it, once for each
// target.

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

using ByteTag = hn::ScalableTag<uint8_t>;

#if HWY_ARCH_X86
// A place outside the 16 from `first` on gets its top bit set, and so finds zero.
HWY_INLINE hn::Vec<ByteTag> within(hn::Vec<ByteTag> places, int first) {
  return hn::SaturatedAdd(hn::Xor(places, hn::Set(ByteTag(), static_cast<uint8_t>(first))),
                          hn::Set(ByteTag(), 0x70));
}
#endif

// In a table of kCount bytes.
template <int kCount>
HWY_INLINE hn::Vec<ByteTag> look_up_among(const uint8_t* table, hn::Vec<ByteTag> places) {
#if HWY_ARCH_X86
  auto found = hn::Zero(ByteTag());
  STAFFA_UNROLL for (int first = 0; first < kCount; first += 16) {
    found = hn::Or(found,
                   hn::TableLookupBytesOr0(hn::LoadDup128(ByteTag(), table + first), within(places, first)));
  }
  return found;
#else
  uint8x16_t found = vqtbl4q_u8(vld1q_u8_x4(table), places.raw);
  STAFFA_UNROLL for (int first = 64; first < kCount; first += 64) {
    found = vqtbx4q_u8(found, vld1q_u8_x4(table + first), veorq_u8(places.raw, vdupq_n_u8(first)));
  }
  return hn::Vec<ByteTag>(found);
#endif
}

// A table of 32 words. `places` turns indices into the form in which the vector unit looks them up.
#if HWY_TARGET == HWY_AVX3
class SegmentTable {
 public:
  HWY_INLINE explicit SegmentTable(const uint16_t* words) : words_(hn::LoadU(WordTag(), words)) {}

  static HWY_INLINE WordVector places(WordVector indices) { return indices; }
  HWY_INLINE WordVector operator[](WordVector places) const {
    return WordVector{_mm512_permutexvar_epi16(places.raw, words_.raw)};
  }

 private:
  WordVector words_;
};
#elif HWY_TARGET == HWY_AVX2
// One half of a vector looks up the low bytes of all the words, and the other half their high bytes.
class SegmentTable {
 public:
  using Bytes = hn::Vec<ByteTag>;

  HWY_INLINE explicit SegmentTable(const uint16_t* words)
      : halves_{apart(hn::LoadU(WordTag(), words)), apart(hn::LoadU(WordTag(), words + 16))} {}

  static HWY_INLINE std::array<Bytes, 2> places(WordVector indices) {
    const Bytes twice = swap_middle(Bytes{_mm256_packus_epi16(indices.raw, indices.raw)});
    return {within(twice, 0), within(twice, 16)};
  }
  HWY_INLINE WordVector operator[](const std::array<Bytes, 2>& places) const {
    alignas(16) static constexpr uint8_t kTogether[] = {0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15};
    const Bytes found = hn::Or(hn::TableLookupBytesOr0(halves_[0], places[0]),
                               hn::TableLookupBytesOr0(halves_[1], places[1]));
    return hn::BitCast(WordTag(),
                       hn::TableLookupBytes(swap_middle(found), hn::LoadDup128(ByteTag(), kTogether)));
  }

 private:
  static HWY_INLINE Bytes swap_middle(Bytes quarters) {
    return Bytes{_mm256_permute4x64_epi64(quarters.raw, 0xD8)};
  }
  static HWY_INLINE Bytes apart(WordVector words) {
    return swap_middle(
        Bytes{_mm256_packus_epi16(hn::And(words, all_words(UINT8_MAX)).raw, hn::ShiftRight<8>(words).raw)});
  }

  std::array<Bytes, 2> halves_;
};
#else
// It looks up the two bytes of each word.
class SegmentTable {
 public:
  HWY_INLINE explicit SegmentTable(const uint16_t* words) : bytes_(reinterpret_cast<const uint8_t*>(words)) {}

  static HWY_INLINE hn::Vec<ByteTag> places(WordVector indices) {
    return hn::BitCast(ByteTag(), indices * all_words(0x202) + all_words(0x100));
  }
  HWY_INLINE WordVector operator[](hn::Vec<ByteTag> places) const {
    return hn::BitCast(WordTag(), look_up_among<64>(bytes_, places));
  }

 private:
  const uint8_t* bytes_;
};
#endif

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

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
