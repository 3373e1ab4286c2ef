// A convolution's windows as lists of pointers into its input.
//
// A window is read in pieces: a row of the kernel where that is contiguous, and otherwise a tap. Only a piece
// that crosses the border, or whose codes must be widened, is copied.
#pragma once

#include "backends/cpu/conv_layer.h"

namespace staffa::cpu {

class WindowPieces {
 public:
  WindowPieces(const ConvSpec& spec, const Microkernels& kernels, const Multiplier& multiplier);

  int64_t count() const { return shape_.window.taps() / taps_; }
  int64_t taps() const { return taps_; }
  // Within a piece the order is tap, then channel.
  int64_t depth() const { return taps_ * shape_.group_inputs(); }

  // Fills `pointers`, [piece][pixel], for some output pixels of one group. `copies` has room for every piece.
  void list(PixelSource input, int64_t group, int64_t first, int64_t pixels, const std::byte** pointers,
            std::byte* copies) const;

 private:
  struct InputRow;

  bool widens() const { return operand_bytes_ == 2; }
  void list_in_row(const InputRow& row, int64_t x, int64_t pixels, const std::byte** pointers,
                   std::byte*& copies) const;
  void copy(const InputRow& row, int64_t x, int64_t width, std::byte* to) const;

  ConvShape shape_;
  const Microkernels& kernels_;
  int64_t element_bytes_;
  int64_t operand_bytes_;
  int64_t taps_;
  std::vector<std::byte> padding_;  // A whole piece, to the end of its last group of depth.
};

}  // namespace staffa::cpu
