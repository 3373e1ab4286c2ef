// Recurrent(gates, weights, bias?, lengths?, hidden?, cell?, peepholes?) is one direction of ONNX's RNN, GRU
// or LSTM. `gates` is [steps, batch, gates * size]: the input's share of each gate, which a matrix product
// has made beforehand. It gives every step's hidden state, the last one, and the last cell state.
#pragma once

#include "ops/operator.h"

namespace staffa {

// The sizes and the order of the steps, in float32 and in fixed point alike.
struct Recurrence {
  enum Input : uint8_t { kGates, kWeights, kBias, kLengths, kHidden, kCell, kPeepholes };
  using Cell = RecurrentParameters::Cell;

  // From the node's outputs, which must have their shapes.
  static Recurrence of(const Graph& graph, const Node& node);

  int64_t gates() const { return static_cast<int64_t>(cell); }
  int64_t width() const { return gates() * size; }
  // The gates whose weights multiply the hidden state itself. A GRU may reset that before its last gate.
  int64_t plain_gates() const { return cell == Cell::kGru && !resets_last ? 2 : gates(); }
  // Of one item of the batch. `lengths` may be null. Fails on one that is out of range.
  int64_t length(const int64_t* lengths, int64_t item) const {
    return lengths != nullptr ? checked_length(lengths[item]) : steps;
  }
  int64_t checked_length(int64_t given) const;
  // Which row of the gates an item reads, and of the hidden states it writes, in its turn'th step.
  int64_t row(int64_t item, int64_t its_length, int64_t turn) const {
    return (reverse ? its_length - 1 - turn : turn) * batch + item;
  }

  Cell cell;
  int64_t steps;
  int64_t batch;
  int64_t size;
  bool reverse;
  bool resets_last;
  bool couples_gates;
};

}  // namespace staffa
