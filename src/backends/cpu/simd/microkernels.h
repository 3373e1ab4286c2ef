// The loops that are compiled once for each vector unit. They know of pointers and counts, not of graphs.
#pragma once

#include "backends/cpu/simd/elementwise.h"
#include "backends/cpu/simd/lines.h"
#include "backends/cpu/simd/pixel_runs.h"

namespace staffa::cpu {

// Which instructions multiply bytes. On x86, kDot also adds the products of 16-bit words in one instruction.
enum class ByteProduct : uint8_t { kNone, kDot, kMatrix };

struct AttentionKernels;

// One kernel for each size of element: 8-bit codes, 16-bit codes and float32.
template <typename Kernel>
struct BySize {
  const Kernel& operator[](int64_t bytes) const { return kernels[bytes / 2]; }

  std::array<Kernel, 3> kernels{};
};

struct Microkernels {
  ByteProduct byte_product = ByteProduct::kNone;
  int64_t lanes = 0;
  int64_t panel_vectors = 0;
  Multiplier floats;
  Multiplier words;
  Multiplier bytes;  // It has no `multiply` with ByteProduct::kNone.
  BlockKernels (*find_block_kernels)(int64_t bits, bool has_zero_points) = nullptr;

  void (*convert)(const std::byte* codes, std::byte* operands, int64_t count, const Conversion&) = nullptr;
  // Each sum becomes (sum >> right) + (other << left). It may run on by kSpareChannels.
  void (*join_sums)(int32_t* sums, const int32_t* others, int64_t count, int32_t right,
                    int32_t left) = nullptr;
  void (*requantize)(const Requantization&, const OutputStage&) = nullptr;

  // The one for 16-bit codes counts them from their middle.
  BySize<DepthwiseKernels> depthwise;
  DepthwiseKernels depthwise_planes;  // For one byte of each 16-bit code.
  BySize<RunKernel> largest;
  // Adds rows to their columns' totals, which are double for float32, and int32 that wrap for codes.
  BySize<void (*)(RowsIn input, int64_t rows, int64_t columns, void* totals)> add_rows;

  WinogradScheme winograd_2;
  WinogradScheme winograd_4;
  WinogradScheme winograd_words;  // Exact. Its sums are four times the convolution's.

  // These give null for an operator that has no vector form.
  BlockKernel (*find_float_kernel)(Op op) = nullptr;
  BlockKernel (*find_code_arithmetic)(Op op) = nullptr;
  BlockKernel (*find_code_function)(Op op) = nullptr;

  LineKernel softmax = nullptr;
  LineKernel narrow_softmax = nullptr;
  LineKernel wide_softmax = nullptr;
  // These two take a single line.
  LineKernel normalize = nullptr;
  LineKernel normalize_codes = nullptr;
  // For these two, `length` counts the output's positions.
  LineKernel resample = nullptr;
  LineKernel resample_codes = nullptr;
  void (*dot_rows)(const float* vector, const float* matrix, int64_t depth, int64_t rows,
                   float* sums) = nullptr;

  RowCopier copy_rows = nullptr;
  BySize<Transposer> transpose;
  const AttentionKernels* attention = nullptr;
};

// Each fills its part of the table for one of Highway's targets, and for the table's `byte_product`.
void add_products(int64_t target, Microkernels& kernels);
void add_block_products(int64_t target, Microkernels& kernels);
void add_sums(int64_t target, Microkernels& kernels);
void add_depthwise(int64_t target, Microkernels& kernels);
void add_pools(int64_t target, Microkernels& kernels);
void add_winograd(int64_t target, Microkernels& kernels);
void add_elementwise(int64_t target, Microkernels& kernels);
void add_code_arithmetic(int64_t target, Microkernels& kernels);
void add_code_functions(int64_t target, Microkernels& kernels);
void add_lines(int64_t target, Microkernels& kernels);
void add_code_lines(int64_t target, Microkernels& kernels);
void add_copies(int64_t target, Microkernels& kernels);
void add_attention(int64_t target, Microkernels& kernels);

}  // namespace staffa::cpu
