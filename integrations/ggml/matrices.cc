#include "matrices.h"

#include <algorithm>
#include <cstring>

#define GGML_COMMON_DECL_CPP
#include <ggml-common.h>

namespace staffa::ggml {
namespace {

constexpr int kBlock = 32;
static_assert(QK4_0 == kBlock && QK8_0 == kBlock);

// A block's first one or two halves.
template <typename Block>
float factor_of(const Block& block, size_t index) {
  ggml_fp16_t half = 0;
  std::memcpy(&half, reinterpret_cast<const std::byte*>(&block) + index * sizeof(half), sizeof(half));
  return ggml_fp16_to_fp32(half);
}

// Q4_0, Q4_1, Q5_0 and Q5_1. The first 16 codes have the low halves of the bytes. In the two kinds with a
// second factor, that is the weight of the lowest code.
template <typename Block>
  requires(sizeof(Block::qs) == kBlock / 2)
void read_block(const Block& block, int64_t index, const staffa_weights_row& row) {
  constexpr bool kHasFifthBits = requires { block.qh; };
  constexpr int kCentre = kHasFifthBits ? 16 : 8;
  row.scales[index] = factor_of(block, 0);
  if constexpr (std::is_same_v<Block, block_q4_1> || std::is_same_v<Block, block_q5_1>)
    row.offsets[index] = factor_of(block, 1) + kCentre * row.scales[index];
  for (int i = 0; i < kBlock; ++i) {
    int code = block.qs[i % 16] >> (i / 16 * 4) & 0xF;
    if constexpr (kHasFifthBits) code |= (block.qh[i / 8] >> (i % 8) & 1) << 4;
    row.codes[index * kBlock + i] = static_cast<int8_t>(code - kCentre);
  }
}

void read_block(const block_q8_0& block, int64_t index, const staffa_weights_row& row) {
  row.scales[index] = ggml_fp16_to_fp32(block.d);
  std::ranges::copy(block.qs, row.codes + index * kBlock);
}

// Q4_K and Q5_K have eight of our blocks. Each has a scale and a minimum of 6 bits, which the two factors
// multiply. The first four of each kind have a byte, whose two spare bits are the top ones of the other four.
template <typename Block>
  requires(sizeof(Block::scales) == K_SCALE_SIZE)
void read_block(const Block& block, int64_t index, const staffa_weights_row& row) {
  constexpr int kParts = QK_K / kBlock;
  constexpr bool kHasFifthBits = requires { block.qh; };
  constexpr int kCentre = kHasFifthBits ? 16 : 8;
  for (int part = 0; part < kParts; ++part) {
    const auto term = [&](int kind) {
      const int head = block.scales[4 * kind + part % 4];
      const int tail = block.scales[8 + part % 4] >> (4 * kind) & 0xF;
      return factor_of(block, kind) * static_cast<float>(part < 4 ? head & 0x3F : (head >> 6 << 4 | tail));
    };
    const int64_t place = index * kParts + part;
    row.scales[place] = term(0);
    row.offsets[place] = kCentre * term(0) - term(1);
    for (int i = 0; i < kBlock; ++i) {
      int code = block.qs[part / 2 * kBlock + i] >> (part % 2 * 4) & 0xF;
      if constexpr (kHasFifthBits) code |= (block.qh[i] >> part & 1) << 4;
      row.codes[place * kBlock + i] = static_cast<int8_t>(code - kCentre);
    }
  }
}

// Each 16 weights have a scale. Each 128 have 64 bytes of low bits, and 32 bytes with two high bits for each.
void read_block(const block_q6_K& block, int64_t index, const staffa_weights_row& row) {
  const float factor = ggml_fp16_to_fp32(block.d);
  for (int part = 0; part < QK_K / 16; ++part)
    row.scales[index * (QK_K / 16) + part] = factor * static_cast<float>(block.scales[part]);
  for (int i = 0; i < QK_K; ++i) {
    const int low = block.ql[i / 128 * 64 + i % 64] >> (i / 64 % 2 * 4) & 0xF;
    const int high = block.qh[i / 128 * 32 + i % 32] >> (i / 32 % 4 * 2) & 3;
    row.codes[index * QK_K + i] = static_cast<int8_t>((high << 4 | low) - 32);
  }
}

void read_block(ggml_fp16_t half, int64_t index, const staffa_weights_row& row) {
  row.reals[index] = ggml_fp16_to_fp32(half);
}
void read_block(float real, int64_t index, const staffa_weights_row& row) { row.reals[index] = real; }

template <typename Block>
staffa_status read_row(void* tensor, int64_t index, const staffa_weights_row* row) {
  const auto& matrix = *static_cast<const ggml_tensor*>(tensor);
  const auto count = static_cast<int64_t>(ggml_row_size(matrix.type, matrix.ne[0]) / sizeof(Block));
  const Block* blocks = static_cast<const Block*>(matrix.data) + index * count;
  for (int64_t i = 0; i < count; ++i) read_block(blocks[i], i, *row);
  return STAFFA_OK;
}

}  // namespace

std::optional<staffa_weights_source> source_of(const ggml_tensor& matrix) {
  if (matrix.ne[2] != 1 || matrix.ne[3] != 1 || !ggml_is_contiguous(&matrix)) return std::nullopt;
  const auto source = [&](int32_t bits, bool has_offsets, auto* reader) {
    return staffa_weights_source{
        sizeof(staffa_weights_source),     matrix.ne[1], matrix.ne[0], bits, has_offsets, reader,
        const_cast<ggml_tensor*>(&matrix), bits != 16};
  };
  switch (matrix.type) {
    case GGML_TYPE_Q4_0:
      return source(4, false, read_row<block_q4_0>);
    case GGML_TYPE_Q4_1:
      return source(4, true, read_row<block_q4_1>);
    case GGML_TYPE_Q5_0:
      return source(5, false, read_row<block_q5_0>);
    case GGML_TYPE_Q5_1:
      return source(5, true, read_row<block_q5_1>);
    case GGML_TYPE_Q8_0:
      return source(8, false, read_row<block_q8_0>);
    case GGML_TYPE_Q4_K:
      return source(4, true, read_row<block_q4_K>);
    case GGML_TYPE_Q5_K:
      return source(5, true, read_row<block_q5_K>);
    case GGML_TYPE_Q6_K:
      return source(6, false, read_row<block_q6_K>);
    case GGML_TYPE_F16:
      return source(16, false, read_row<ggml_fp16_t>);
    case GGML_TYPE_F32:
      return source(16, false, read_row<float>);
    default:
      return std::nullopt;
  }
}

size_t packed_bytes(const ggml_tensor& matrix) {
  const std::optional<staffa_weights_source> source = source_of(matrix);
  size_t bytes = 0;
  return source && staffa_weights_measure(&*source, &bytes) == STAFFA_OK ? bytes : 0;
}

}  // namespace staffa::ggml
