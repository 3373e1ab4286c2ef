// The loops that are compiled once for each vector unit. They know of pointers and counts, not of graphs.
#pragma once

#include <cstddef>
#include <string_view>

#include "ops/elementwise.h"

namespace staffa::cpu {

// The most float32 lanes of any vector unit. Tables for each channel are padded by this many.
constexpr int64_t kMostLanes = 16;
constexpr int64_t kTileRows = 6;

// Rows times one panel of the right-hand matrix, whose layout is [depth / group][column][group].
// Sums are float32 or int32, and strides count them.
struct Product {
  const std::byte* const* rows;  // [tap][row]: each row comes in `taps` pieces.
  int64_t row_count;
  int64_t taps;
  int64_t offset;  // In bytes, added to every piece's address.
  int64_t groups;  // Of depth, in each piece.
  const std::byte* panel;
  int64_t columns;
  const void* start;  // What the sums start from; null for zeros.
  int64_t start_stride;
  void* sums;
  int64_t sums_stride;
  Clamp clamp;            // For float32, as is the next.
  const float* residual;  // Null, or laid out as the sums and added before the clamp. It needs whole vectors.
  const std::byte* next;  // Memory to fetch meanwhile, as large as this panel.
};

// One arithmetic of the matrix product. Integer sums wrap, and no product saturates.
struct Multiplier {
  void (*multiply)(const Product&) = nullptr;
  int64_t group = 1;
  int64_t element_bytes = 4;  // Of either operand: float32, int16, or a code and an int8 weight.
  int32_t code_offset = 0;    // What it subtracts from each code.
};

// How the sums of each channel become outputs.
struct OutputStage {
  const void* bias = nullptr;
  Clamp clamp;
  const int32_t* multipliers = nullptr;
  // What is done to the sums before they are multiplied, in this order. Each is null where it would change
  // nothing, except that a stage with any shifts has masks too.
  const int32_t* masks = nullptr;
  const int32_t* shifts = nullptr;
  const int32_t* right_shifts = nullptr;
  const int32_t* low_bias = nullptr;  // For wide sums, as in FixedConv; or null.
  OutputCodes codes{};
};

// The sums of some channels, whose bias is already in.
struct Requantization {
  const int32_t* sums;
  int64_t sums_stride;
  int64_t rows;
  int64_t first_channel;
  int64_t channels;
  uint8_t* output;
  int64_t output_stride;
};

// Neighbouring output pixels of a window that keeps channels apart. It needs 4 channels or more.
struct PixelRun {
  const std::byte* const* taps;  // The first pixel's.
  int64_t tap_count;
  int64_t pixels;
  int64_t step;  // In elements, from one pixel's taps to the next's.
  int64_t channels;
  const void* weights;  // [tap][channel], float32 or int16.
  std::byte* output;
};
using RunKernel = void (*)(const PixelRun&, const OutputStage&);

// Winograd's F(m x m, 3 x 3). Each transform writes or reads `side * side` planes that lie `stride` apart.
struct WinogradScheme {
  int64_t side() const { return outputs + 2; }

  int64_t outputs = 0;
  // From 9 planes of `count` elements.
  void (*weights)(const std::byte* taps, int64_t count, std::byte* planes, int64_t stride) = nullptr;
  // It needs 2 * kMostLanes channels or more.
  void (*input)(const std::byte* const* pixels, int64_t channels, std::byte* planes,
                int64_t stride) = nullptr;
  // A null pixel is left out.
  void (*output)(const std::byte* planes, int64_t stride, int64_t first_channel, int64_t channels,
                 const OutputStage&, std::byte* const* pixels) = nullptr;
};

// All of these may write over an input. Steps are 0 or 1.
using Map = void (*)(const float* input, float* output, int64_t count, float alpha, float beta);
template <typename T>
struct Pairs {
  const T* a;
  int64_t a_step;
  const T* b;
  int64_t b_step;
  T* output;
  int64_t count;
};
using Combine = void (*)(const Pairs<float>&, Clamp);

// Element [row][column] goes to [column][row].
template <typename T>
using Transposer = void (*)(const T* input, int64_t input_stride, int64_t rows, int64_t columns, T* output,
                            int64_t output_stride);

struct Normalization {
  const float* scale;  // These two may be null.
  const float* bias;
  float epsilon;
  bool centers;
};

// One row of sums of 16-bit codes, to be joined as (high << left) + (low >> right), and made codes.
struct WideSums {
  const int32_t* low;
  const int32_t* high;  // It may be null.
  int32_t left;
  int32_t right;
  int64_t first_channel;
  int64_t channels;
  CodesOut output;
};

struct ChannelScaling {
  const uint16_t* input;
  uint8_t* output;
  int64_t positions;
  int64_t channels;
  const int32_t* multipliers;
  const int32_t* offsets;
  const int32_t* shifts;
  OutputCodes codes;
};

// Which instructions multiply bytes.
enum class ByteProduct : uint8_t { kNone, kDot, kMatrix };

struct AttentionKernels;

struct Microkernels {
  int64_t lanes = 0;
  int64_t panel_vectors = 0;
  Multiplier floats;
  Multiplier words;
  Multiplier bytes;  // It has no `multiply` with ByteProduct::kNone.
  void (*requantize)(const Requantization&, const OutputStage&) = nullptr;
  void (*requantize_wide)(const WideSums&, const OutputStage&) = nullptr;
  // `ScaleChannels` on whole positions. Its three arrays each have kMostLanes to spare.
  void (*scale_channels)(const ChannelScaling&) = nullptr;
  // Adds each code times its weight to its sum. Only the bits in `mask` count, of a code and its zero point.
  void (*multiply_wide)(CodesIn codes, int32_t zero_point, int32_t mask, const int16_t* weights,
                        int32_t* sums, int64_t count) = nullptr;

  RunKernel depthwise_floats = nullptr;
  RunKernel depthwise_codes = nullptr;
  RunKernel max_floats = nullptr;
  RunKernel max_codes = nullptr;

  WinogradScheme winograd_2;
  WinogradScheme winograd_4;
  WinogradScheme winograd_words;  // Exact. Its sums are four times the convolution's.

  // These two give null for an operator that has no vector form.
  Map (*find_map)(Op op) = nullptr;
  Combine (*find_combine)(Op op) = nullptr;
  void (*add_codes)(const Pairs<uint8_t>&, const FixedAdd&) = nullptr;
  void (*multiply_codes)(const Pairs<uint8_t>&, const FixedMul&) = nullptr;
  void (*widen_codes)(const uint8_t* codes, int16_t* words, int64_t count, int32_t zero_point) = nullptr;
  void (*quantize)(const float*, uint8_t*, int64_t count, float scale, int32_t zero_point) = nullptr;
  void (*dequantize)(const uint8_t*, float*, int64_t count, float scale, int32_t zero_point) = nullptr;

  void (*softmax)(const float* input, float* output, int64_t count) = nullptr;
  void (*normalize)(const float* input, float* output, int64_t count, const Normalization&) = nullptr;
  void (*dot_rows)(const float* vector, const float* matrix, int64_t depth, int64_t rows,
                   float* sums) = nullptr;
  // Weighted sums of `taps` rows, which lie `count` elements times their places from `input`.
  void (*mix_floats)(const float* input, const int64_t* places, const float* weights, int64_t taps,
                     float* output, int64_t count) = nullptr;
  Transposer<uint32_t> transpose = nullptr;
  const AttentionKernels* attention = nullptr;
};

// Each fills its part of the table for one of Highway's targets.
void add_products(int64_t target, ByteProduct product, Microkernels& kernels);
void add_pixel_runs(int64_t target, Microkernels& kernels);
void add_winograd(int64_t target, Microkernels& kernels);
void add_elementwise(int64_t target, Microkernels& kernels);
void add_lines(int64_t target, Microkernels& kernels);
void add_attention(int64_t target, Microkernels& kernels);

}  // namespace staffa::cpu
