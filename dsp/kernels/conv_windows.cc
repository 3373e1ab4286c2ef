// What a convolution needs before its multiplies: where each step and each window lies, and each window's
// sum. `vrmpy` takes only unsigned weight vectors, so the zero point times that sum is subtracted.
#include "kernels/hvx.h"

namespace staffa::dsp {
namespace {

constexpr int32_t kOnes = 0x01010101;

void list_steps(const Windows& windows, uint32_t* offsets) {
  for (uint32_t ky = 0; ky < windows.rows.kernel; ++ky) {
    for (uint32_t kx = 0; kx < windows.columns.kernel; ++kx) {
      const uint32_t tap = (ky * windows.rows.dilation * windows.columns.in + kx * windows.columns.dilation) *
                           windows.channels;
      for (uint32_t channel = 0; channel < windows.channels; channel += 4) *offsets++ = tap + channel;
    }
  }
}

// Each word becomes the sum of four bytes, over all the rows of the window.
void sum_down(const Windows& windows, const uint8_t* row, Vector* __restrict sums, uint32_t vectors) {
  for (uint32_t v = 0; v < vectors; ++v) sums[v] = Q6_Vuw_vrmpy_VubRub(load(row + v * kVectorBytes), kOnes);
  for (uint32_t ky = 1; ky < windows.rows.kernel; ++ky) {
    row += windows.rows.dilation * windows.row_bytes();
    for (uint32_t v = 0; v < vectors; ++v) {
      sums[v] = Q6_Vuw_vrmpyacc_VuwVubRub(sums[v], load(row + v * kVectorBytes), kOnes);
    }
  }
}

// Adds neighbouring words. Returns the vectors that remain.
uint32_t halve(Vector* sums, uint32_t vectors) {
  vectors = (vectors + 1) / 2;
  for (uint32_t v = 0; v < vectors; ++v) {
    const VectorPair dealt = Q6_W_vdeal_VVR(sums[2 * v + 1], sums[2 * v], -4);
    sums[v] = Q6_Vw_vadd_VwVw(Q6_V_lo_W(dealt), Q6_V_hi_W(dealt));
  }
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
void list_windows(const Windows& windows, uint32_t offset, const uint32_t* totals, uint32_t words,
                  Conv::WindowEntry* __restrict entries) {
  const WindowAxis columns = windows.columns;
  const uint32_t step = columns.stride * words;
  const uint32_t step_bytes = columns.stride * windows.channels;
  // Without dilation, a window's columns are one run.
  const uint32_t run = (columns.dilation == 1 ? columns.kernel : 1) * words;
  for (uint32_t x = 0; x < columns.out; ++x) {
    entries[x] = {offset + x * step_bytes, totals[x * step + run] - totals[x * step]};
  }
  if (columns.dilation == 1) return;
  for (uint32_t kx = 1; kx < columns.kernel; ++kx) {
    totals += columns.dilation * words;
    for (uint32_t x = 0; x < columns.out; ++x) entries[x].sum += totals[x * step + run] - totals[x * step];
  }
}

}  // namespace

void index_windows(const Conv& conv, const Worker& worker) {
  const Windows windows = conv.windows;
  // The last worker has the fewest rows.
  if (worker.index + 1 == worker.count) list_steps(windows, worker.at<uint32_t>(conv.step_offsets));

  const uint32_t row_vectors = vectors_for(windows.row_bytes());
  Vector* sums = worker.at<Vector>(conv.row_sums) + worker.index * (row_vectors + Conv::kExtraRowVectors) + 1;
  sums[-1] = Q6_V_vzero();
  for_each_window_row(worker, windows, [&](uint32_t row, uint32_t, uint32_t offset) {
    sum_down(windows, worker.at(windows.input) + offset, sums, row_vectors);
    uint32_t vectors = row_vectors;
    uint32_t words = windows.channels / 4;
    for (; words % 2 == 0; words /= 2) vectors = halve(sums, vectors);
    accumulate(sums, vectors);
    list_windows(windows, offset, reinterpret_cast<const uint32_t*>(sums) - 1, words,
                 worker.at<Conv::WindowEntry>(conv.window_entries) + row * windows.columns.out);
  });
}

}  // namespace staffa::dsp
