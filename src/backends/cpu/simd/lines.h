// What the loops over whole lines of a tensor take.
#pragma once

#include "backends/cpu/simd/products.h"
#include "ops/normalization.h"
#include "ops/resize.h"

namespace staffa::cpu {

struct Normalization {
  const float* scale;  // These two may be null.
  const float* bias;
  float epsilon;
  bool centers;
};

// Lines that lie side by side: each row holds one element of each of `count` lines. With no pitch it is a
// single line, whose elements follow each other.
struct Lines {
  RowsIn input;
  RowsOut output;
  int64_t length;
  int64_t count;
  int64_t input_bytes;  // Of an element.
  int64_t output_bytes;
  int32_t* scratch;  // For a softmax of codes: kSpareChannels words for each element of a line.
};
// The settings are the operator's own parameters.
using LineKernel = void (*)(const Lines&, const void* settings);

// Some positions of a Resample or FixedResample, of which each is a weighted sum of the input's rows.
struct Resampling {
  const int64_t* places;
  const void* weights;  // Floats, or int16 for codes.
  int64_t taps;
  int32_t zero_point;
  Rescale rescale;
  OutputCodes output;
};

}  // namespace staffa::cpu
