#include "backends/cpu/panels.h"

namespace staffa::cpu {

void Panels::multiply(Product product, int64_t panel, const std::byte* packed) const {
  constexpr int64_t kBlockBytes = 144 << 10;
  const int64_t row_bytes = multiplier_.group * multiplier_.element_bytes;
  const int64_t group_bytes = width(panel) * row_bytes;
  const int64_t groups = padded_depth_ / multiplier_.group;
  product.piece_count = pieces_;
  product.groups = groups;
  product.panel = packed;
  if (pieces_ * groups * group_bytes <= kBlockBytes) return multiplier_.multiply(product);

  // A block is several whole pieces, or part of one.
  const int64_t blocks_in_piece = ceil_div(groups * group_bytes, kBlockBytes);
  const int64_t most_groups = ceil_div(groups, blocks_in_piece);
  const int64_t most_pieces = std::max<int64_t>(kBlockBytes / (groups * group_bytes), 1);
  Product block = product;
  for (int64_t piece = 0; piece < pieces_; piece += most_pieces) {
    for (int64_t group = 0; group < groups; group += most_groups) {
      if (product.pieces != nullptr) block.pieces = product.pieces + piece * product.row_count;
      block.piece_count = std::min(most_pieces, pieces_ - piece);
      block.offset = product.offset + piece * product.piece_pitch + group * row_bytes;
      block.groups = std::min(most_groups, groups - group);
      const bool is_last = piece + block.piece_count == pieces_ && group + block.groups == groups;
      const std::byte* end = block.panel + block.piece_count * block.groups * group_bytes;
      block.clamp = is_last ? product.clamp : Clamp();
      block.residual = is_last ? product.residual : RowsIn();
      block.next = is_last ? product.next : end;
      multiplier_.multiply(block);
      block.panel = end;
      block.start = product.sums.to_read();
    }
  }
}

}  // namespace staffa::cpu
