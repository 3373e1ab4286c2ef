// What the loops that work an element at a time take.
#pragma once

#include "backends/cpu/simd/products.h"
#include "ops/curve.h"

namespace staffa::cpu {

struct BlockOperand {
  RowsIn rows;
  int64_t element_bytes = 4;
  bool repeats = false;  // A row is one element, over and over.
};

// Rows of one operand or two. The output may lie over an operand whose elements are as large.
struct Block {
  BlockOperand a;
  BlockOperand b;
  RowsOut output;
  int64_t output_bytes = 4;
  int64_t rows = 1;
  int64_t columns = 0;
  int64_t first_channel = 0;  // For an operator that has a constant for each.
};

// The settings are the operator's own parameters, or one of the structs below.
using BlockKernel = void (*)(const Block&, const void* settings);

struct FloatSettings {
  float alpha = 0;
  float beta = 0;
  Clamp clamp;
};

// Of Quantize and Dequantize.
struct CodeSettings {
  float scale;
  OutputCodes codes;
};

// Any function of an 8-bit code.
struct ByteTable {
  std::array<uint16_t, 256> words;
  std::array<uint8_t, 256> bytes;  // These two are the same, byte by byte.
  std::array<uint8_t, 256> high_bytes;
};

struct CurveColumns {
  Curve curve;
  // Each segment's four terms, and then its base.
  std::array<std::array<uint16_t, Curve::kSegments>, 5> columns;
  int32_t longest_rise;  // Codes further than this from the last segment saturate.
};

// ScaleChannels' factors. They are repeated for a block whose rows have several pixels.
struct ChannelFactors {
  std::vector<int32_t> multipliers;
  std::vector<int32_t> offsets;
  std::vector<int32_t> shifts;
  OutputCodes output;
};

// Rows of `bytes` bytes.
using RowCopier = void (*)(RowsIn input, RowsOut output, int64_t rows, int64_t bytes);
// Element [row][column] goes to [column][row].
using Transposer = void (*)(RowsIn input, int64_t rows, int64_t columns, RowsOut output);

}  // namespace staffa::cpu
