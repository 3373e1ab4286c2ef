// The tensors whose range holds for any data, whatever calibration saw: rows of a table, the sines and
// cosines of positions, and what only selects from those or scales them by a number.
#pragma once

#include "quantize/statistics.h"

namespace staffa {

// It leaves out the constants themselves.
std::map<ValueId, Range> find_bounds(const Graph& graph, const std::vector<bool>& is_signal);

}  // namespace staffa
