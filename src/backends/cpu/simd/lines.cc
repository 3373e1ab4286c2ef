// Work on whole lines of a float32 tensor: softmax, normalisation, dot products and resampling.
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/lines.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/vectors-inl.h"

#ifdef STAFFA_HAS_VECTORS
#include "backends/cpu/simd/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace staffa::cpu::HWY_NAMESPACE {

// Of `term(first, lanes in use)`. Blocks are added in double, so a line of millions loses nothing.
template <typename Term>
HWY_INLINE double total(int64_t count, const Term& term) {
  constexpr int64_t kBlock = 64 * kLanes;
  const FloatTag d;
  double all = 0;
  for (int64_t first = 0; first < count; first += kBlock) {
    FloatVector sums = hn::Zero(d);
    for_each_vector(std::min(kBlock, count - first), [&](int64_t i, int64_t lanes) STAFFA_INLINED {
      const FloatVector terms = term(first + i, lanes);
      sums = sums + (lanes < kLanes ? hn::IfThenElseZero(hn::FirstN(d, lanes), terms) : terms);
    });
    all += hn::GetLane(hn::SumOfLanes(d, sums));
  }
  return all;
}

HWY_INLINE void softmax_of_line(const float* input, float* output, int64_t count) {
  const FloatTag d;
  FloatVector largest = hn::Set(d, input[0]);
  for_each_vector(count, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
    const FloatVector x = load_first(d, input + i, lanes);
    largest = hn::Max(lanes < kLanes ? hn::IfThenElse(hn::FirstN(d, lanes), x, largest) : x, largest);
  });
  largest = hn::MaxOfLanes(d, largest);
  const double sum = total(count, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
    const FloatVector power = exponential(load_first(d, input + i, lanes) - largest);
    store_first(power, d, output + i, lanes);
    return power;
  });
  const FloatVector factor = hn::Set(d, static_cast<float>(1 / sum));
  for_each_vector(count, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
    store_first(load_first(d, output + i, lanes) * factor, d, output + i, lanes);
  });
}

void softmax(const Lines& given, const void*) {
  const Lines lines = given;
  if (lines.input.pitch == 0)
    return softmax_of_line(lines.input.row<float>(0), lines.output.row<float>(0), lines.length);
  const FloatTag d;
  for_each_vector(lines.count, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
    const auto input = [&](int64_t row)
                           STAFFA_INLINED { return load_first(d, lines.input.row<float>(row) + i, lanes); };
    FloatVector largest = input(0);
    for (int64_t row = 1; row < lines.length; ++row) largest = hn::Max(input(row), largest);
    // Kahan's sum, so that a long line loses nothing.
    FloatVector sum = hn::Zero(d);
    FloatVector excess = hn::Zero(d);
    for (int64_t row = 0; row < lines.length; ++row) {
      const FloatVector power = exponential(input(row) - largest);
      store_first(power, d, lines.output.row<float>(row) + i, lanes);
      const FloatVector next = sum + (power - excess);
      excess = (next - sum) - (power - excess);
      sum = next;
    }
    const FloatVector factor = hn::Set(d, 1) / sum;
    for (int64_t row = 0; row < lines.length; ++row) {
      float* output = lines.output.row<float>(row) + i;
      store_first(load_first(d, output, lanes) * factor, d, output, lanes);
    }
  });
}

void normalize(const Lines& line, const void* settings) {
  const FloatTag d;
  const Normalization norm = *static_cast<const Normalization*>(settings);
  const float* input = line.input.row<float>(0);
  float* output = line.output.row<float>(0);
  const int64_t count = line.length;
  const auto length = static_cast<double>(count);
  // The mean is taken twice, so that a line far from zero keeps its digits.
  FloatVector mean = hn::Zero(d);
  FloatVector rest = hn::Zero(d);
  const auto centered = [&](int64_t i, int64_t lanes)
                            STAFFA_INLINED { return load_first(d, input + i, lanes) - mean - rest; };
  if (norm.centers) {
    mean = hn::Set(d, static_cast<float>(total(count, centered) / length));
    rest = hn::Set(d, static_cast<float>(total(count, centered) / length));
  }
  const double squares = total(count, [&](int64_t i, int64_t lanes)
                                          STAFFA_INLINED { return centered(i, lanes) * centered(i, lanes); });
  const FloatVector factor = hn::Set(d, static_cast<float>(1 / std::sqrt(squares / length + norm.epsilon)));
  for_each_vector(count, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
    FloatVector y = centered(i, lanes) * factor;
    if (norm.scale != nullptr) y = y * load_first(d, norm.scale + i, lanes);
    if (norm.bias != nullptr) y = y + load_first(d, norm.bias + i, lanes);
    store_first(y, d, output + i, lanes);
  });
}

template <int kRows>
HWY_INLINE void dot_some_rows(const float* vector, const float* matrix, int64_t depth, int64_t row_step,
                              float* sums) {
  const FloatTag d;
  FloatVector totals[kRows];
  STAFFA_UNROLL for (FloatVector& sum : totals) sum = hn::Zero(d);
  for_each_vector(depth, [&](int64_t k, int64_t lanes) STAFFA_INLINED {
    const FloatVector x = load_first(d, vector + k, lanes);
    STAFFA_UNROLL for (int r = 0; r < kRows; ++r) {
      totals[r] = hn::MulAdd(x, load_first(d, matrix + r * row_step * depth + k, lanes), totals[r]);
    }
  });
  STAFFA_UNROLL for (int r = 0; r < kRows; ++r) sums[r * row_step] =
      hn::GetLane(hn::SumOfLanes(d, totals[r]));
}

// The rows in hand lie far apart, so that each is one long stream for the prefetcher.
void dot_rows(const float* vector, const float* matrix, int64_t depth, int64_t rows, float* sums) {
  constexpr int kStreams = 4;
  const int64_t share = rows / kStreams;
  for (int64_t row = 0; row < share; ++row) {
    dot_some_rows<kStreams>(vector, matrix + row * depth, depth, share, sums + row);
  }
  for (int64_t row = share * kStreams; row < rows; ++row) {
    dot_some_rows<1>(vector, matrix + row * depth, depth, 0, sums + row);
  }
}

void resample(const Lines& given, const void* settings) {
  const Lines lines = given;
  const Resampling mix = *static_cast<const Resampling*>(settings);
  const FloatTag d;
  for (int64_t row = 0; row < lines.length; ++row) {
    for_each_vector(lines.count, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
      FloatVector sum = hn::Zero(d);
      for (int64_t tap = row * mix.taps; tap < (row + 1) * mix.taps; ++tap) {
        const float weight = static_cast<const float*>(mix.weights)[tap];
        if (weight == 0) continue;
        sum = hn::MulAdd(hn::Set(d, weight),
                         load_first(d, lines.input.row<float>(mix.places[tap]) + i, lanes), sum);
      }
      store_first(sum, d, lines.output.row<float>(row) + i, lanes);
    });
  }
}

void add_lines(Microkernels& kernels) {
  kernels.softmax = softmax;
  kernels.normalize = normalize;
  kernels.dot_rows = dot_rows;
  kernels.resample = resample;
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_lines(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_lines)(kernels);
}
#endif
