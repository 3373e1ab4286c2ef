// The inner loops of the matrix product on AArch64: a row is read 16 bytes at a time, and multiplied by lane.
// The multiplies are in assembly: one build then runs on every core, and GCC 12 does not copy each lane into
// a register of its own. Only products.cc includes it.

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

constexpr int kPanelVectors = 4;
// The widest panel whose tall tile fits in the registers.
constexpr int kTallVectors = 0;

#define STAFFA_NEWER_ARM ".arch armv8.2-a+dotprod+i8mm\n\t"

HWY_INLINE uint8x16_t load_bytes(const std::byte* from) {
  return vld1q_u8(reinterpret_cast<const uint8_t*>(from));
}

template <size_t kBytes>
HWY_INLINE uint8x16_t load_low_bytes(const std::byte* from) {
  uint64_t bits = 0;
  std::memcpy(&bits, from, kBytes);
  return vreinterpretq_u8_u64(vdupq_n_u64(bits));
}

template <typename Lane, typename Operand, int64_t kDepthGroup, typename Step>
struct ByLane {
  using Sum = Lane;
  static constexpr int64_t kGroup = kDepthGroup;
  static constexpr int64_t kElementBytes = sizeof(Operand);
  static constexpr int32_t kCodeOffset = sizeof(Operand) == 1 ? 128 : 0;
  static constexpr int kRowMultiple = 1;
  static constexpr int kGroupBytes = kGroup * kElementBytes;

  template <typename Tile>
  static HWY_INLINE void reorder(Tile&) {}

  // sdot takes signed codes.
  static HWY_INLINE uint8x16_t prepared(uint8x16_t row) {
    return kCodeOffset != 0 ? veorq_u8(row, vdupq_n_u8(kCodeOffset)) : row;
  }

  template <int kLane, typename V, int kRows, int kVectors>
  static HWY_INLINE void add_lane(V (&tile)[kRows][kVectors], const uint8x16_t (&left)[kRows],
                                  const std::byte*& panel) {
    constexpr int kVectorsInLoad = 4 / kGroupBytes;
    STAFFA_UNROLL for (int v = 0; v < kVectors; v += kVectorsInLoad) {
      const bool is_half = v + kVectorsInLoad > kVectors;
      const std::byte* from = panel + 4 * kGroupBytes * v;
      const uint8x16_t right = is_half ? load_low_bytes<8>(from) : load_bytes(from);
      STAFFA_UNROLL for (int r = 0; r < kRows; ++r) {
        Step::template add<kLane>(tile[r][v], left[r], right);
        if constexpr (kVectorsInLoad == 2) {
          if (!is_half) {
            Step::template add_upper<kLane>(tile[r][std::min(v + 1, kVectors - 1)], left[r], right);
          }
        }
      }
    }
    panel += 4 * kGroupBytes * kVectors;
  }

  template <int kLane = 0, typename Tile, typename Left>
  static HWY_INLINE void add_lanes(Tile& tile, const Left& left, const std::byte*& panel) {
    add_lane<kLane>(tile, left, panel);
    if constexpr ((kLane + 1) * kGroupBytes < 16) add_lanes<kLane + 1>(tile, left, panel);
  }

  template <typename V, int kRows, int kVectors>
  static HWY_INLINE void accumulate(V (&tile)[kRows][kVectors], const std::byte* const (&rows)[kRows],
                                    int64_t at, const std::byte*& panel, int64_t groups, Fetcher&) {
    uint8x16_t left[kRows];
    const int64_t end = at + groups * kGroupBytes;
    for (; at <= end - 16; at += 16) {
      STAFFA_UNROLL for (int r = 0; r < kRows; ++r) left[r] = prepared(load_bytes(rows[r] + at));
      add_lanes(tile, left, panel);
    }
    for (; at < end; at += kGroupBytes) {
      STAFFA_UNROLL for (int r = 0; r < kRows; ++r) left[r] =
          prepared(load_low_bytes<kGroupBytes>(rows[r] + at));
      add_lane<0>(tile, left, panel);
    }
  }
};

struct FloatStep {
  template <int kLane>
  static HWY_INLINE void add(FloatVector& sum, uint8x16_t left, uint8x16_t right) {
    asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum.raw) : "w"(right), "w"(left), "n"(kLane));
  }
};

struct WordStep {
  template <int kLane>
  static HWY_INLINE void add(IntVector& sum, uint8x16_t left, uint8x16_t right) {
    asm("smlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sum.raw) : "w"(right), "x"(left), "n"(kLane));
  }
  template <int kLane>
  static HWY_INLINE void add_upper(IntVector& sum, uint8x16_t left, uint8x16_t right) {
    asm("smlal2 %0.4s, %1.8h, %2.h[%3]" : "+w"(sum.raw) : "w"(right), "x"(left), "n"(kLane));
  }
};

struct DotStep {
  template <int kLane>
  static HWY_INLINE void add(IntVector& sum, uint8x16_t left, uint8x16_t right) {
    asm(STAFFA_NEWER_ARM "sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum.raw) : "w"(right), "w"(left), "n"(kLane));
  }
};

using FloatProducts = ByLane<float, float, 1, FloatStep>;
using WordProducts = ByLane<int32_t, int16_t, 1, WordStep>;
using DotProducts = ByLane<int32_t, uint8_t, 4, DotStep>;

// usmmla multiplies two rows by two columns, over a depth of eight.
struct MatrixProducts {
  using Sum = int32_t;
  static constexpr int64_t kGroup = 8;
  static constexpr int64_t kElementBytes = 1;
  static constexpr int32_t kCodeOffset = 0;
  static constexpr int kRowMultiple = 2;

  // Between two rows of four columns, and two blocks of two by two.
  template <int kRows, int kVectors>
  static HWY_INLINE void reorder(IntVector (&tile)[kRows][kVectors]) {
    STAFFA_UNROLL for (int r = 0; r < kRows; r += 2) {
      STAFFA_UNROLL for (int v = 0; v < kVectors; ++v) {
        const IntVector lower = hn::ConcatLowerLower(IntTag(), tile[r + 1][v], tile[r][v]);
        tile[r + 1][v] = hn::ConcatUpperUpper(IntTag(), tile[r + 1][v], tile[r][v]);
        tile[r][v] = lower;
      }
    }
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void accumulate(IntVector (&tile)[kRows][kVectors], const std::byte* const (&rows)[kRows],
                                    int64_t at, const std::byte*& panel, int64_t groups, Fetcher&) {
    const auto add_group = [&](const uint64x2_t(&pairs)[kRows], int half) STAFFA_INLINED {
      STAFFA_UNROLL for (int block = 0; block < 2 * kVectors; ++block) {
        const uint8x16_t right = load_bytes(panel + 16 * block);
        STAFFA_UNROLL for (int r = 0; r < kRows; r += 2) {
          asm(STAFFA_NEWER_ARM "usmmla %0.4s, %1.16b, %2.16b"
              : "+w"(tile[r + block % 2][block / 2].raw)
              : "w"(pairs[r + half]), "w"(right));
        }
      }
      panel += 32 * kVectors;
    };
    uint64x2_t pairs[kRows];
    const auto pair_up = [&](int r, uint8x16_t first, uint8x16_t second) STAFFA_INLINED {
      pairs[r] = vzip1q_u64(vreinterpretq_u64_u8(first), vreinterpretq_u64_u8(second));
      pairs[r + 1] = vzip2q_u64(vreinterpretq_u64_u8(first), vreinterpretq_u64_u8(second));
    };
    for (const int64_t end = at + groups / 2 * 16; at < end; at += 16) {
      STAFFA_UNROLL for (int r = 0; r < kRows; r += 2)
          pair_up(r, load_bytes(rows[r] + at), load_bytes(rows[r + 1] + at));
      add_group(pairs, 0);
      add_group(pairs, 1);
    }
    if (groups % 2 == 0) return;
    STAFFA_UNROLL for (int r = 0; r < kRows; r += 2) {
      pair_up(r, load_low_bytes<8>(rows[r] + at), load_low_bytes<8>(rows[r + 1] + at));
    }
    add_group(pairs, 0);
  }
};

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
