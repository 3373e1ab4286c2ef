// Work on whole lines of a tensor: softmax, normalisation, dot products, resampling and transposition.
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

void softmax(const float* input, float* output, int64_t count) {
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

void normalize(const float* input, float* output, int64_t count, const Normalization& given) {
  const FloatTag d;
  const Normalization norm = given;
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

void mix_floats(const float* input, const int64_t* places, const float* weights, int64_t taps, float* output,
                int64_t count) {
  const FloatTag d;
  for_each_vector(count, [&](int64_t i, int64_t lanes) STAFFA_INLINED {
    FloatVector sum = hn::Zero(d);
    for (int64_t tap = 0; tap < taps; ++tap) {
      if (weights[tap] == 0) continue;
      sum = hn::MulAdd(hn::Set(d, weights[tap]), load_first(d, input + places[tap] * count + i, lanes), sum);
    }
    store_first(sum, d, output + i, lanes);
  });
}

void transpose(const uint32_t* input, int64_t input_stride, int64_t rows, int64_t columns, uint32_t* output,
               int64_t output_stride) {
  const hn::FixedTag<uint32_t, 4> d;
  const auto copy_plainly = [&](int64_t first_row, int64_t end_row, int64_t first_column) {
    for (int64_t r = first_row; r < end_row; ++r) {
      for (int64_t c = first_column; c < columns; ++c) {
        output[c * output_stride + r] = input[r * input_stride + c];
      }
    }
  };
  // Sixteen rows fill the cache lines that they start.
  for (int64_t first = 0; first < rows / 4 * 4; first += 16) {
    const int64_t end = std::min(first + 16, rows / 4 * 4);
    for (int64_t c = 0; c + 4 <= columns; c += 4) {
      for (int64_t r = first; r < end; r += 4) {
        const auto row = [&](int64_t i)
                             STAFFA_INLINED { return hn::LoadU(d, input + (r + i) * input_stride + c); };
        const auto even_lower = hn::InterleaveLower(d, row(0), row(2));
        const auto odd_lower = hn::InterleaveLower(d, row(1), row(3));
        const auto even_upper = hn::InterleaveUpper(d, row(0), row(2));
        const auto odd_upper = hn::InterleaveUpper(d, row(1), row(3));
        uint32_t* to = output + c * output_stride + r;
        hn::StoreU(hn::InterleaveLower(d, even_lower, odd_lower), d, to);
        hn::StoreU(hn::InterleaveUpper(d, even_lower, odd_lower), d, to + output_stride);
        hn::StoreU(hn::InterleaveLower(d, even_upper, odd_upper), d, to + 2 * output_stride);
        hn::StoreU(hn::InterleaveUpper(d, even_upper, odd_upper), d, to + 3 * output_stride);
      }
    }
    copy_plainly(first, end, columns / 4 * 4);
  }
  copy_plainly(rows / 4 * 4, rows, 0);
}

void add_lines(Microkernels& kernels) {
  kernels.softmax = softmax;
  kernels.normalize = normalize;
  kernels.dot_rows = dot_rows;
  kernels.mix_floats = mix_floats;
  kernels.transpose = transpose;
}

}  // namespace staffa::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
void staffa::cpu::add_lines(int64_t target, Microkernels& kernels) {
  STAFFA_FOR_TARGET(target, add_lines)(kernels);
}
#endif
