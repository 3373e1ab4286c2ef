// A layer's weights as steps from their zero point, and the ways in which they are rearranged for the matrix
// unit. Nothing is copied: each form reads the one that it was made from.
#pragma once

#include "backends/hexagon/matrix/tiles.h"

namespace staffa::hexagon {

// The same window, over an input and an output that are folded. See `folds.h`.
Window folded_window(Window window, int64_t input_fold, int64_t output_fold);

// Of two, the low digit is from -128 to 127.
inline int32_t digit_of(int32_t steps, int64_t digit, int64_t digits) {
  if (digits == 1) return steps;
  return digit == 0 ? static_cast<int8_t>(steps) : (steps + 128) >> 8;
}

struct LayerWeights {
  int64_t group_outputs() const { return outputs / groups; }
  bool is_diagonal() const { return inputs == 1 && groups == outputs; }

  // For `folded_window`. They have one group.
  LayerWeights folded(const Window& window, int64_t input_fold, int64_t output_fold) const;
  // The taps of each row become more inputs of one tap.
  LayerWeights with_joined_columns(int64_t columns) const;
  // Each tap becomes two: one with its high digit, and one with its low digit.
  LayerWeights with_digits_as_taps() const;

  int64_t outputs;
  int64_t groups;
  int64_t inputs;  // Of each group.
  int64_t taps;
  int64_t digits;
  // Gives one output's steps, [input][tap].
  std::function<void(int64_t output, std::span<int32_t> steps)> read;
};

}  // namespace staffa::hexagon
