// Convolution with pixels in the lanes. See the command for the terms. A tile's inner loop issues two `vrmpy`
// in every packet. The four vectors of a quad have every fourth byte of the strip: four sets of pixels, or
// the low and the high bytes of two.
#include "kernels/planar.h"

namespace staffa::dsp {
namespace {

// Four vectors of sums, one for each vector of a quad.
struct QuadSums {
  Vector of[4];
};

// Writes a quad, and subtracts its bytes from `negated`.
[[gnu::always_inline]] inline void interleave(Vector a, Vector b, Vector c, Vector d, Vector* quad,
                                              QuadSums& negated) {
  const VectorPair first = Q6_Wb_vshuffoe_VbVb(b, a);
  const VectorPair second = Q6_Wb_vshuffoe_VbVb(d, c);
  const VectorPair even = Q6_Wh_vshuffoe_VhVh(Q6_V_lo_W(second), Q6_V_lo_W(first));
  const VectorPair odd = Q6_Wh_vshuffoe_VhVh(Q6_V_hi_W(second), Q6_V_hi_W(first));
  const Vector own[] = {Q6_V_lo_W(even), Q6_V_lo_W(odd), Q6_V_hi_W(even), Q6_V_hi_W(odd)};
#pragma unroll
  for (uint32_t j = 0; j < 4; ++j) {
    quad[j] = own[j];
    negated.of[j] = Q6_Vw_vrmpyacc_VwVubRb(negated.of[j], own[j], -1);
  }
}

// These two leave the negated sums of each window in `window_sums` if kSums is set.
template <bool kSums>
[[gnu::noinline]] void gather_planes(const PlanarConv& conv, const uint8_t* __restrict strip, const uint32_t*,
                                     Vector* __restrict quads, QuadSums* __restrict window_sums) {
  const uint32_t step = conv.input.plane_bytes / kVectorBytes;
  const uint32_t rest = conv.sources % 4;
  const auto* from = reinterpret_cast<const Vector*>(strip);
  QuadSums negated{};
#pragma nounroll
  for (uint32_t left = conv.sources / 4; left > 0; --left, from += 4 * step, quads += 4)
    interleave(from[0], from[step], from[2 * step], from[3 * step], quads, negated);
  if (rest > 0)
    interleave(from[0], from[rest > 1 ? step : 0], from[(rest - 1) * step], from[0], quads, negated);
  if constexpr (kSums) *window_sums = negated;
}

// The host may still write the offsets, so each is held to the reach that was checked.
template <bool kSums>
[[gnu::noinline]] void gather_taps(const PlanarConv& conv, const uint8_t* __restrict strip,
                                   const uint32_t* __restrict offsets, Vector* __restrict quads,
                                   QuadSums* __restrict window_sums) {
  const uint32_t reach = conv.reach;
  const auto* pairs = reinterpret_cast<const uint64_t*>(offsets);
  const auto source = [&](uint64_t offset) {
    return load(strip + least(static_cast<uint32_t>(offset), reach));
  };
  QuadSums negated{};
#pragma nounroll
  for (uint32_t left = conv.quads(); left > 0; --left, pairs += 2, quads += 4) {
    interleave(source(pairs[0]), source(pairs[0] >> 32), source(pairs[1]), source(pairs[1] >> 32), quads,
               negated);
  }
  if constexpr (kSums) *window_sums = negated;
}

// The loop fetches two lines, since it passes over the next tile's terms.
constexpr uint32_t kFetchAhead = kL1LineBytes;

// The products of a quad's vector with the weights of two rows.
#define STAFFA_TWO(j, a, b, pair)                                                               \
  "{ %[s" #a #j "].w += vrmpy(%[q" #j "].ub, %L[" #pair "].b); %[s" #b #j "].w += vrmpy(%[q" #j \
  "].ub, %H[" #pair "].b);"
#define STAFFA_QUAD(j) "%[q" #j "] = vmem(%[quads]++#1) }\n"
#define STAFFA_ROW(r)                                                                          \
  [s##r##0] "+v"(sums[r].of[0]), [s##r##1] "+v"(sums[r].of[1]), [s##r##2] "+v"(sums[r].of[2]), \
      [s##r##3] "+v"(sums[r].of[3])

// It is in assembly for the reason that `conv_loops.h` gives. It loads a little beyond both operands.
[[gnu::always_inline]] inline void multiply(const Vector* quads, uint32_t count, const uint64_t* weights,
                                            QuadSums (&sums)[kChannelsTogether]) {
  Vector q[] = {quads[0], quads[1], quads[2], {}};
  uint64_t first = weights[0];
  uint64_t second = weights[1];
  quads += 3;
  weights += 2;
  // clang-format off
  asm("loop0(1f, %[count])\n.falign\n1:\n"
      STAFFA_TWO(0, 0, 1, first) STAFFA_QUAD(3)
      STAFFA_TWO(0, 2, 3, second) STAFFA_QUAD(0)
      STAFFA_TWO(1, 0, 1, first) "dcfetch(%[weights] + #%[ahead]) }\n"
      STAFFA_TWO(1, 2, 3, second) STAFFA_QUAD(1)
      STAFFA_TWO(2, 0, 1, first) "dcfetch(%[weights] + #%[ahead] + 64) }\n"
      STAFFA_TWO(2, 2, 3, second) STAFFA_QUAD(2)
      STAFFA_TWO(3, 0, 1, first) "%[first] = memd(%[weights]++#8) }\n"
      STAFFA_TWO(3, 2, 3, second) "%[second] = memd(%[weights]++#8) }:endloop0"
      : STAFFA_ROW(0), STAFFA_ROW(1), STAFFA_ROW(2), STAFFA_ROW(3), [q0] "+&v"(q[0]), [q1] "+&v"(q[1]),
        [q2] "+&v"(q[2]), [q3] "=&v"(q[3]), [first] "+&r"(first), [second] "+&r"(second), [quads] "+&r"(quads),
        [weights] "+&r"(weights)
      : [count] "r"(count), [ahead] "i"(kFetchAhead)
      : "lc0", "sa0");
  // clang-format on
}

#undef STAFFA_TWO
#undef STAFFA_QUAD
#undef STAFFA_ROW

enum class Form : uint8_t { kQuick, kAny, kWideWeights };

template <bool kWideInput, bool kWide, Form kForm>
class Tiles {
 public:
  static constexpr uint32_t kBytes = kForm == Form::kWideWeights ? 2 : 1;  // Of a weight.
  static constexpr uint32_t kOutputs = kChannelsTogether / kBytes;
  static constexpr uint32_t kSums = kWideInput ? 2 : 4;
  static constexpr uint32_t kStripBytes = kSums * kWordLanes * code_bytes(kWide);  // Of the output.

  explicit Tiles(const PlanarRescale& rescale)
      : finish_(rescale.codes),
        drop_(static_cast<int32_t>(rescale.drop)),
        lowest_mask_(rescale.skips_low_bytes != 0 ? 0 : -1) {}

  [[gnu::always_inline]] static void start(QuadSums (&sums)[kChannelsTogether], const PlanarTerms* terms) {
#pragma unroll
    for (uint32_t i = 0; i < 4 * kChannelsTogether; ++i)
      sums[i / 4].of[i % 4] = Q6_V_vsplat_R(terms[i / 4].starts[kWideInput ? i % 2 : 0]);
  }

  // For the output whose sums and terms these are the first of.
  [[gnu::always_inline]] auto codes(const QuadSums* sums, const PlanarTerms& terms) const {
    Vector joined[kSums];
#pragma unroll
    for (uint32_t j = 0; j < kSums; ++j) {
      const uint32_t first = kWideInput ? 2 * j : j;
      const Vector low[] = {sums[0].of[first], sums[kBytes - 1].of[first]};
      const Vector high[] = {sums[0].of[first + kWideInput], sums[kBytes - 1].of[first + kWideInput]};
      joined[j] = kForm == Form::kQuick && kWideInput
                      ? Q6_Vw_vasracc_VwVwR(high[0], low[0], 8)
                      : join_products<kWideInput, kBytes == 2>(low, high, drop_, lowest_mask_);
    }
    return finish_(joined, terms);
  }

 private:
  PlanarFinisher<kSums, kWideInput, kWide, kForm == Form::kQuick> finish_;
  int32_t drop_;
  int32_t lowest_mask_;
};

// Some of the tiles of one strip.
struct Strip {
  const Vector* quads;
  const QuadSums* window_sums;  // Null without zero points.
  const uint8_t* weights;
  uint8_t* output;
  uint8_t* last_output;  // In the last plane.
  uint32_t tiles;
};

template <bool kWideInput, bool kWide, Form kForm>
[[gnu::noinline]] void run_tiles(const PlanarConv& conv, const Strip& given) {
  using Own = Tiles<kWideInput, kWide, kForm>;
  const Strip strip = given;
  const Own tiles(conv.rescale);
  const uint32_t quads = conv.quads();
  const uint32_t tile_bytes = conv.tile_bytes();
  const uint32_t plane_bytes = conv.output.plane_bytes;
  const uint8_t* __restrict weights = strip.weights;
  uint32_t output = reinterpret_cast<uintptr_t>(strip.output);
  const auto last_output = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(strip.last_output));
  const HVX_VectorPred half =
      Q6_Q_xor_QQ(first_bytes(output % kVectorBytes + kHalfLanes), Q6_Q_vsetq_R(output));
#pragma nounroll
  for (uint32_t left = strip.tiles; left > 0; --left, weights += tile_bytes) {
    const auto* terms = reinterpret_cast<const PlanarTerms*>(weights);
    QuadSums sums[kChannelsTogether];
    Own::start(sums, terms);
    if (strip.window_sums != nullptr) [[unlikely]] {
#pragma unroll
      for (uint32_t i = 0; i < 4 * kChannelsTogether; ++i) {
        Vector& sum = sums[i / 4].of[i % 4];
        sum =
            Q6_Vw_vmpyiacc_VwVwRb(sum, strip.window_sums->of[i % 4], Q6_R_vsplatb_R(terms[i / 4].zero_point));
      }
    }
    multiply(strip.quads, quads, reinterpret_cast<const uint64_t*>(terms + kChannelsTogether), sums);
    // A store would hold back the work after it, so all come last.
    decltype(tiles.codes(sums, *terms)) codes[Own::kOutputs];
#pragma unroll
    for (uint32_t i = 0; i < Own::kOutputs; ++i)
      codes[i] = tiles.codes(sums + i * Own::kBytes, terms[i * Own::kBytes]);
    // A short tile repeats its last output.
#pragma unroll
    for (uint32_t i = 0; i < Own::kOutputs; ++i, output += plane_bytes) {
      auto* const to = reinterpret_cast<uint8_t*>(least(output, last_output));
      if constexpr (Own::kStripBytes < kVectorBytes) {
        Q6_vmem_QRIV(half, to, codes[i]);
      } else {
        Way<true>::write(to, codes[i]);
      }
    }
  }
}

auto kernel_for(const PlanarConv& conv) {
  void (*kernel)(const PlanarConv&, const Strip&) = nullptr;
  with_flags(
      [&]<bool kWideInput, bool kWide> {
        kernel = conv.rescale.is_quick != 0 ? run_tiles<kWideInput, kWide, Form::kQuick>
                                            : run_tiles<kWideInput, kWide, Form::kAny>;
        if (conv.rescale.wide_weights != 0) kernel = run_tiles<kWideInput, kWide, Form::kWideWeights>;
      },
      conv.input.is_wide != 0, conv.rescale.codes.is_wide != 0);
  return kernel;
}

auto gatherer_for(const PlanarConv& conv) {
  if (conv.reach > 0) return conv.has_zero_points != 0 ? gather_taps<true> : gather_taps<false>;
  return conv.has_zero_points != 0 ? gather_planes<true> : gather_planes<false>;
}

}  // namespace

void run(const PlanarConv& given, const Worker& worker) {
  const PlanarConv conv = given;
  const auto kernel = kernel_for(conv);
  const auto gather = gatherer_for(conv);
  const uint32_t tile_planes = conv.rescale.wide_weights != 0 ? kChannelsTogether / 2 : kChannelsTogether;
  const uint32_t strip_bytes =
      (conv.input.is_wide != 0 ? kHalfLanes : kVectorBytes) * code_bytes(conv.rescale.codes.is_wide);
  const uint8_t* const input = worker.at(conv.input.start);
  const uint32_t* const offsets = conv.reach > 0 ? worker.at<uint32_t>(conv.offsets) : nullptr;
  const uint8_t* const weights = worker.at(conv.weights);
  uint8_t* const output = worker.at(conv.output.start);
  Vector* const quads = worker.at<Vector>(conv.strip_quads) + worker.index * 4 * conv.quads();
  // The windows of a strip reach this far into their planes.
  const uint32_t ahead = conv.reach > 0 ? conv.input.plane_bytes - (conv.strips + 1) * kVectorBytes : 0;
  const uint32_t last_fetched = conv.input.plane_bytes - kVectorBytes;
  QuadSums window_sums;
  bool is_first = true;
  for_each_run(worker, conv.strips, conv.tiles(), [&](uint32_t index, uint32_t first, uint32_t count) {
    const uint32_t place = index * kVectorBytes;
    if (is_first)
      fetch_planes(conv.input, input + place, kVectorBytes + least(ahead, last_fetched), conv.input.channels);
    is_first = false;
    uint8_t* const first_output = output + index * strip_bytes;
    const Strip strip{quads,
                      conv.has_zero_points != 0 ? &window_sums : nullptr,
                      weights + first * conv.tile_bytes(),
                      first_output + first * tile_planes * conv.output.plane_bytes,
                      first_output + (conv.output.channels - 1) * conv.output.plane_bytes,
                      count};
    fetch_to_l1(strip.weights);
    fetch_to_l1(strip.weights + kL1LineBytes);
    fetch_to_l1(strip.weights + 2 * kL1LineBytes);
    gather(conv, input + place, offsets, quads, &window_sums);
    fetch_planes(conv.input, input + least(place + kVectorBytes + ahead, last_fetched), kVectorBytes,
                 conv.input.channels);
    kernel(conv, strip);
  });
}

}  // namespace staffa::dsp
