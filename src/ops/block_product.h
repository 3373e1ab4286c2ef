// BlockMatMul(x, codes, scales, zero_points, bias?) multiplies float32 rows by the transpose of a matrix of
// weights that are quantised in blocks, as ONNX Runtime's MatMulNBits has them. A weight is
// scale * (code - zero point).
//
// It is the one form that such weights have in a graph. The backend that gets the node packs them its own
// way.
#pragma once

#include "ops/operator.h"
#include "ops/packed_matrix.h"

namespace staffa {

constexpr size_t kBlockBiasInput = 4;

class BlockWeights {
 public:
  // Fails unless they are constants whose sizes fit together.
  BlockWeights(const Graph& graph, const Node& node);

  // Whether weights of these sizes can be packed.
  static bool suits(int64_t depth, int64_t block_size);

  int64_t bits() const { return bits_; }
  // These two are of a row.
  int64_t blocks() const { return blocks_; }
  int64_t row_bytes() const { return blocks_ * block_size_ / 8 * bits_; }
  std::span<const uint8_t> codes() const { return codes_; }
  std::span<const float> scales() const { return scales_; }
  bool has_zero_points() const { return zero_points_ != nullptr; }
  // One for each block.
  void list_zero_points(int64_t row, float* zero_points) const;

  void widen_row(int64_t row, float* reals) const;
  Tensor widened() const;
  PackedLayout layout() const;
  // Writes `layout().bytes()` bytes.
  void pack(std::byte* packed) const;

 private:
  int32_t code(int64_t row, int64_t index) const;
  float scale(int64_t row, int64_t index) const { return scales_[row * blocks_ + index / block_size_]; }
  float zero_point(int64_t row, int64_t index) const;

  int64_t rows_;
  int64_t depth_;
  int64_t bits_;
  int64_t block_size_;
  int64_t blocks_ = 0;
  std::span<const uint8_t> codes_;
  std::span<const float> scales_;
  const Tensor* zero_points_;  // Floats, or packed like the codes. Null: half the codes' range.
};

}  // namespace staffa
