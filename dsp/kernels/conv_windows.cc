// What a convolution needs before its multiplies: where each step and each window lies, and each window's
// sum. `vrmpy` takes only unsigned weight vectors, so the zero point times that sum is subtracted.
#include "kernels/conv_loops.h"
#include "kernels/run_copier.h"

namespace staffa::dsp {
namespace {

// Each word becomes the sum of four bytes, over all the rows of the window.
void sum_down(const Windows& windows, const uint8_t* row, int32_t factors, Vector* __restrict sums,
              uint32_t vectors) {
  for (uint32_t v = 0; v < vectors; ++v) sums[v] = Q6_Vuw_vrmpy_VubRub(load(row + v * kVectorBytes), factors);
  for (uint32_t ky = 1; ky < windows.rows.kernel; ++ky) {
    row += windows.rows.dilation * windows.row_bytes();
    for (uint32_t v = 0; v < vectors; ++v) {
      sums[v] = Q6_Vuw_vrmpyacc_VuwVubRub(sums[v], load(row + v * kVectorBytes), factors);
    }
  }
}

Vector add_neighbours(Vector first, Vector second) {
  const VectorPair dealt = Q6_W_vdeal_VVR(second, first, -4);
  return Q6_Vw_vadd_VwVw(Q6_V_lo_W(dealt), Q6_V_hi_W(dealt));
}

// The same for 16 bytes, which saves two passes.
template <bool kIsFirstRow>
void sum_sixteens(const uint8_t* row, int32_t factors, Vector* __restrict sums, uint32_t vectors) {
  for (uint32_t v = 0; v < vectors; ++v, row += 4 * kVectorBytes) {
    const auto words = [&](uint32_t i) { return Q6_Vuw_vrmpy_VubRub(load(row + i * kVectorBytes), factors); };
    const Vector sum = add_neighbours(add_neighbours(words(0), words(1)), add_neighbours(words(2), words(3)));
    sums[v] = kIsFirstRow ? sum : Q6_Vw_vadd_VwVw(sums[v], sum);
  }
}

// Adds neighbouring words. Returns the vectors that remain.
uint32_t halve(Vector* sums, uint32_t vectors) {
  vectors = (vectors + 1) / 2;
  for (uint32_t v = 0; v < vectors; ++v) sums[v] = add_neighbours(sums[2 * v], sums[2 * v + 1]);
  return vectors;
}

// Each word becomes the sum of itself and all before it.
void accumulate(Vector* sums, uint32_t vectors) {
  constexpr int kLevels = 5;
  Vector before[kLevels]{};
  Vector total = Q6_V_vzero();
  for (uint32_t v = 0; v < vectors; ++v) {
    // After level n, a lane holds the sum of the 2^(n+1) words that end with it.
    Vector run = sums[v];
#pragma unroll
    for (int level = 0; level < kLevels; ++level) {
      const Vector earlier = Q6_V_vlalign_VVR(run, before[level], 4 << level);
      before[level] = run;
      run = Q6_Vw_vadd_VwVw(run, earlier);
    }
    sums[v] = total = Q6_Vw_vadd_VwVw(total, run);
  }
}

// `totals[x * words]` is the sum of all pixels before x.
void list_sums(const WindowAxis& columns, const uint32_t* totals, uint32_t words, uint32_t* __restrict sums) {
  const uint32_t count = columns.out;
  const uint32_t step = columns.stride * words;
  // Without dilation, a window's columns are one run.
  const uint32_t run = (columns.dilation == 1 ? columns.kernel : 1) * words;
  if (step <= 2 && columns.dilation == 1) {
    const auto differences = [&](uint32_t word) {
      return Q6_Vw_vsub_VwVw(load(reinterpret_cast<const uint8_t*>(totals + word + run)),
                             load(reinterpret_cast<const uint8_t*>(totals + word)));
    };
    for (uint32_t x = 0; x < count; x += kWordLanes) {
      Vector found = differences(x * step);
      if (step == 2) found = Q6_V_lo_W(Q6_W_vdeal_VVR(differences(2 * x + kWordLanes), found, -4));
      store_first(reinterpret_cast<uint8_t*>(sums + x), found, 4 * (count - x));
    }
    return;
  }
  if (run == step) {
    uint32_t before = 0;
    for (uint32_t x = 0; x < count; ++x) {
      const uint32_t total = totals[(x + 1) * step];
      sums[x] = total - before;
      before = total;
    }
  } else {
    for (uint32_t x = 0; x < count; ++x) sums[x] = totals[x * step + run] - totals[x * step];
  }
  for (uint32_t kx = 1; columns.dilation != 1 && kx < columns.kernel; ++kx) {
    totals += columns.dilation * words;
    for (uint32_t x = 0; x < count; ++x) sums[x] += totals[x * step + run] - totals[x * step];
  }
}

// Lane l holds l times `step`.
Vector multiples_of(uint32_t step) {
  alignas(kVectorBytes) static constexpr uint32_t kLanes[kWordLanes] = {
      0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
      16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
  return Q6_Vw_vmpyie_VwVuh(Q6_V_vsplat_R(static_cast<int32_t>(step)),
                            *reinterpret_cast<const Vector*>(kLanes));
}

// A step fetches for the one this far ahead, which for the last ones is in the next tile.
void list_steps(const Conv& conv, Step* table) {
  constexpr uint32_t kAhead = 8;
  // The four windows take turns, in an order that has them all at the even steps too.
  alignas(kVectorBytes) static constexpr uint32_t kTurns[kWordLanes] = {
      0, 1, 2, 3, 1, 2, 3, 0, 0, 1, 2, 3, 1, 2, 3, 0, 0, 1, 2, 3, 1, 2, 3, 0, 0, 1, 2, 3, 1, 2, 3, 0};
  const Windows& windows = conv.windows;
  const uint32_t steps = conv.steps();
  const uint32_t vectors = steps / kWordLanes + 1;
  auto* const pairs = reinterpret_cast<Vector*>(table);
  auto* const offsets = reinterpret_cast<uint8_t*>(pairs + 2 * vectors);
  const Vector channels = multiples_of(4);
  uint8_t* next = offsets;
  for (uint32_t ky = 0; ky < windows.rows.kernel; ++ky) {
    for (uint32_t kx = 0; kx < windows.columns.kernel; ++kx, next += windows.channels) {
      const uint32_t tap = (ky * windows.rows.dilation * windows.columns.in + kx * windows.columns.dilation) *
                           windows.channels;
#pragma nounroll
      for (uint32_t at = 0; at < windows.channels; at += kVectorBytes)
        store(next + at, Q6_Vw_vadd_VwVw(channels, Q6_V_vsplat_R(static_cast<int32_t>(tap + at))));
    }
  }
  const uint32_t pixel_step = windows.columns.stride * windows.channels;
  const bool has_long_tiles = conv.planes == 1 && least(conv.vectors(), conv.widest_block) <= 2;
  auto* const words = reinterpret_cast<uint32_t*>(offsets);
#pragma nounroll
  for (uint32_t i = 0; i <= kAhead; ++i) words[steps + i] = words[i] + (has_long_tiles ? 8 : 4) * pixel_step;
  const Vector turns = Q6_Vw_vmpyie_VwVuh(Q6_V_vsplat_R(static_cast<int32_t>(pixel_step)),
                                          *reinterpret_cast<const Vector*>(kTurns));
#pragma nounroll
  for (uint32_t v = 0; v < vectors; ++v) {
    const Vector ahead = Q6_Vw_vadd_VwVw(load(offsets + v * kVectorBytes + 4 * kAhead), turns);
    const VectorPair both = Q6_W_vshuff_VVR(ahead, reinterpret_cast<const Vector*>(offsets)[v], -4);
    pairs[2 * v] = Q6_V_lo_W(both);
    pairs[2 * v + 1] = Q6_V_hi_W(both);
  }
  table[steps].offset = 0;
}

// This worker's rows of the input, unless they are so many that the first would leave L2 before their turn.
void fetch_rows(const Windows& windows, const Worker& worker) {
  constexpr uint32_t kMostBytes = 192 * 1024;
  const Share rows = worker.share(windows.batch * windows.rows.in);
  if (windows.rows.stride > windows.rows.kernel) return;
  worker.fetch(windows.input, rows.begin * windows.row_bytes(),
               least((rows.end - rows.begin) * windows.row_bytes(), kMostBytes));
}

}  // namespace

void prepare(const Conv& conv, const Worker& worker) {
  const Windows windows = conv.windows;
  fetch_rows(windows, worker);
  // The last worker has the fewest rows.
  if (worker.index + 1 == worker.count) list_steps(conv, worker.at<Step>(conv.step_table));

  const uint32_t count = windows.columns.out;
  const uint32_t step = windows.columns.stride * windows.channels;
  const Vector first_offsets = multiples_of(step);
  // One zero point for all channels goes into the sums here, for nothing.
  const uint32_t factor =
      conv.uniform != 0 ? worker.at<ChannelVectors>(conv.channel_vectors)->weight_zero_point[0] : 1;
  const int32_t factors = Q6_R_vsplatb_R(factor);
  const uint32_t row_vectors = vectors_for(windows.row_bytes());
  Vector* sums = worker.at<Vector>(conv.row_sums) + worker.index * (row_vectors + Conv::kExtraRowVectors) + 1;
  sums[-1] = Q6_V_vzero();
  for_each_window_row(worker, windows, [&](uint32_t row, uint32_t, uint32_t offset) {
    const uint8_t* input = worker.at(windows.input) + offset;
    uint32_t vectors = row_vectors;
    uint32_t words = windows.channels / 4;
    if (words % 4 == 0) {
      vectors = (vectors + 3) / 4;
      words /= 4;
      sum_sixteens<true>(input, factors, sums, vectors);
      for (uint32_t ky = 1; ky < windows.rows.kernel; ++ky) {
        sum_sixteens<false>(input + ky * windows.rows.dilation * windows.row_bytes(), factors, sums, vectors);
      }
    } else {
      sum_down(windows, input, factors, sums, vectors);
    }
    for (; words % 2 == 0; words /= 2) vectors = halve(sums, vectors);
    uint32_t* window_sums = worker.at<uint32_t>(conv.window_sums) + row * count;
    if (words == 1 && windows.columns.kernel == 1 && windows.columns.stride == 1) {
      copy_bytes(reinterpret_cast<uint8_t*>(window_sums), reinterpret_cast<const uint8_t*>(sums), 4 * count);
    } else {
      accumulate(sums, vectors);
      list_sums(windows.columns, reinterpret_cast<const uint32_t*>(sums) - 1, words, window_sums);
    }
    uint8_t* starts = worker.at(conv.window_starts) + 4 * row * count;
    for (uint32_t x = 0; x < count; x += kWordLanes) {
      store_first(
          starts + 4 * x,
          Q6_Vw_vadd_VwVw(first_offsets,
                          Q6_V_vsplat_R(static_cast<int32_t>(reinterpret_cast<uintptr_t>(input) + x * step))),
          4 * (count - x));
    }
  });
  // The last block runs first, and all workers start on it at once.
  const uint32_t last_block = (conv.vectors() - 1) & ~(conv.widest_block - 1);
  fetch(worker.at<Vector>(conv.weights) + last_block * conv.steps(),
        conv.block_vectors(last_block) * conv.steps() * kVectorBytes);
}

}  // namespace staffa::dsp
