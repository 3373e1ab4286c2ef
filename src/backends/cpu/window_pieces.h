// A convolution's windows as lists of pointers into its input.
//
// A window is read in pieces: a row of the kernel where that is contiguous, and otherwise a tap. Only a piece
// that crosses the border, or whose codes must be converted, is copied. Where pieces are short and rows are
// long, listing them would cost as much as their products. The input's rows are then copied with their
// padding.
#pragma once

#include "backends/cpu/layer.h"

namespace staffa::cpu {

class WindowPieces {
 public:
  // `conversion` leaves floats as they are. `padding` is the code that lies around the input.
  WindowPieces(const ConvShape& shape, const Microkernels& kernels, const Multiplier& multiplier,
               const Conversion& conversion, int32_t padding);

  int64_t count() const { return shape_.window.taps() / taps_; }
  int64_t taps() const { return taps_; }
  // Within a piece the order is tap, then channel.
  int64_t depth() const { return taps_ * shape_.group_inputs(); }
  // If so, each window is just its own pixel. A range must then not go round the end of a ring.
  bool is_pointwise() const { return is_pointwise_; }
  // If so, a range must lie in one row of the output.
  bool copies_rows() const { return copies_rows_; }
  int64_t scratch_bytes(int64_t pixels) const;

  // A product that has its rows, for some output pixels of one group.
  Product list(PixelSource input, int64_t group, int64_t first, int64_t pixels, std::byte* scratch) const;

 private:
  struct InputRow;

  bool converts() const { return conversion_.code_bytes == 2 || conversion_.operand_bytes == 2; }
  int64_t pointer_bytes(int64_t pixels) const;
  Product copy_rows(PixelSource input, int64_t row, int64_t left, int64_t pixels, std::byte* scratch) const;
  void list_in_row(const InputRow& row, int64_t x, int64_t pixels, const std::byte** pointers,
                   std::byte*& copies) const;
  void copy(const InputRow& row, int64_t x, int64_t width, std::byte* to) const;

  ConvShape shape_;
  const Microkernels& kernels_;
  Conversion conversion_;
  int64_t taps_;
  bool is_pointwise_;
  bool copies_rows_;
  std::vector<std::byte> padding_;  // A whole piece, to the end of its last group of depth.
};

}  // namespace staffa::cpu
