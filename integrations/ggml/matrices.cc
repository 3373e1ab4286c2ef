#include "matrices.h"

#include <algorithm>
#include <cstring>

#define GGML_COMMON_DECL_CPP
#include <ggml-common.h>

namespace staffa::ggml {
namespace {

constexpr int kBlock = 32;
static_assert(QK4_0 == kBlock && QK8_0 == kBlock);

void read_block(const block_q4_0& block, int64_t index, const staffa_weights_row& row) {
  row.scales[index] = ggml_fp16_to_fp32(block.d);
  int8_t* codes = row.codes + index * kBlock;
  for (int i = 0; i < kBlock / 2; ++i) {
    codes[i] = static_cast<int8_t>((block.qs[i] & 0xF) - 8);
    codes[i + kBlock / 2] = static_cast<int8_t>((block.qs[i] >> 4) - 8);
  }
}

void read_block(const block_q8_0& block, int64_t index, const staffa_weights_row& row) {
  row.scales[index] = ggml_fp16_to_fp32(block.d);
  std::ranges::copy(block.qs, row.codes + index * kBlock);
}

// It has eight of our blocks. Each has a scale and a minimum of 6 bits, which its two halves multiply. The
// first four of each kind have a byte, whose two spare bits are the top ones of the other four.
void read_block(const block_q4_K& block, int64_t index, const staffa_weights_row& row) {
  constexpr int kParts = QK_K / kBlock;
  std::array<ggml_fp16_t, 2> factors{};
  std::memcpy(factors.data(), &block, sizeof(factors));
  for (int part = 0; part < kParts; ++part) {
    const auto term = [&](int kind) {
      const int head = block.scales[4 * kind + part % 4];
      const int tail = block.scales[8 + part % 4] >> (4 * kind) & 0xF;
      return ggml_fp16_to_fp32(factors[kind]) *
             static_cast<float>(part < 4 ? head & 0x3F : (head >> 6 << 4 | tail));
    };
    const int64_t place = index * kParts + part;
    row.scales[place] = term(0);
    row.offsets[place] = 8 * term(0) - term(1);
    for (int i = 0; i < kBlock; ++i) {
      row.codes[place * kBlock + i] =
          static_cast<int8_t>((block.qs[part / 2 * kBlock + i] >> (part % 2 * 4) & 0xF) - 8);
    }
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
        sizeof(staffa_weights_source),    matrix.ne[1], matrix.ne[0], bits, has_offsets, reader,
        const_cast<ggml_tensor*>(&matrix)};
  };
  switch (matrix.type) {
    case GGML_TYPE_Q4_0:
      return source(4, false, read_row<block_q4_0>);
    case GGML_TYPE_Q8_0:
      return source(8, false, read_row<block_q8_0>);
    case GGML_TYPE_Q4_K:
      return source(4, true, read_row<block_q4_K>);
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
