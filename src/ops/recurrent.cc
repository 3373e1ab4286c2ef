// Recurrent(gates, weights, bias?, lengths?, hidden?, cell?, peepholes?) is one direction of ONNX's RNN, GRU
// or LSTM. `gates` is [steps, batch, gates * size]: the input's share of each gate, which a matrix product
// has made beforehand. It gives every step's hidden state, the last one, and the last cell state.
#include <algorithm>
#include <array>
#include <numeric>

#include "base/arithmetic.h"
#include "ops/families.h"
#include "ops/unary.h"

namespace staffa {
namespace {

enum RecurrentInput : uint8_t { kGates, kWeights, kBias, kSequenceLengths, kHidden, kCell, kPeepholes };
using Cell = RecurrentParameters::Cell;

float dot(const float* a, const float* b, int64_t count) {
  // Separate sums let the compiler use vectors.
  std::array<float, 16> sums{};
  int64_t i = 0;
  for (; i + std::ssize(sums) <= count; i += std::ssize(sums)) {
    for (size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  return std::inner_product(a + i, a + count, b + i, std::accumulate(sums.begin(), sums.end(), 0.0F));
}

class Recurrent {
 public:
  Recurrent(const Graph& graph, const Node& node)
      : p_(node.parameters.as<RecurrentParameters>()),
        clip_(p_.clip.value_or(std::numeric_limits<float>::infinity())) {
    for (size_t i = 0; i < p_.activations.size(); ++i)
      activations_.push_back({find_unary(p_.activations[i]), p_.alphas[i], p_.betas[i]});
    require_rank(graph.input(node, kGates), 3);
    require_rank(graph.input(node, kWeights), 2);
    steps_ = graph.input(node, kGates).shape[0];
    batch_ = graph.input(node, kGates).shape[1];
    size_ = graph.input(node, kWeights).shape[1];
    width_ = checked_mul(size_, static_cast<int64_t>(p_.cell));
    const std::array<Shape, 7> shapes = {{{steps_, batch_, width_},
                                          {width_, size_},
                                          {width_},
                                          {batch_},
                                          {batch_, size_},
                                          {batch_, size_},
                                          {3 * size_}}};
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (!node.has_input(i)) continue;
      require_type(graph.input(node, i), i == kSequenceLengths ? Type::kInt64 : Type::kFloat32);
      require_shape(graph.input(node, i), shapes[i]);
    }
    scratch_ = make_scratch<float>(width_ + size_);
  }

  std::vector<TensorInfo> outputs() const {
    return {{Type::kFloat32, {steps_, batch_, size_}},
            {Type::kFloat32, {batch_, size_}},
            {Type::kFloat32, {batch_, size_}}};
  }

  void operator()(const Operands& operands) const {
    std::fill_n(operands.out<float>(), steps_ * batch_ * size_, 0.0F);
    for (int64_t item = 0; item < batch_; ++item) {
      const int64_t length = operands.in<int64_t>(kSequenceLengths) != nullptr
                                 ? operands.in<int64_t>(kSequenceLengths)[item]
                                 : steps_;
      if (length < 0 || length > steps_) {
        fail(Status::kInvalidArgument, "the sequence length ", length, " is out of range: there are ", steps_,
             " steps");
      }
      float* hidden = start_state(operands, kHidden, 1, item, length);
      float* cell = start_state(operands, kCell, 2, item, length);
      for (int64_t i = 0; i < length; ++i) {
        const int64_t row = (p_.reverse ? length - 1 - i : i) * batch_ + item;
        std::copy_n(operands.in<float>(kGates) + row * width_, width_, gate(0));
        if (p_.cell == Cell::kRnn) step_rnn(operands, hidden);
        if (p_.cell == Cell::kGru) step_gru(operands, hidden);
        if (p_.cell == Cell::kLstm) step_lstm(operands, hidden, cell);
        std::copy_n(hidden, size_, operands.out<float>() + row * size_);
      }
    }
  }

 private:
  // An empty sequence ends in zeros, as it does in ONNX Runtime.
  float* start_state(const Operands& operands, RecurrentInput input, size_t output, int64_t item,
                     int64_t length) const {
    float* state = operands.out<float>(output) + item * size_;
    std::fill_n(state, size_, 0.0F);
    if (const auto* given = operands.in<float>(input); given != nullptr && length > 0) {
      std::copy_n(given + item * size_, size_, state);
    }
    return state;
  }

  float* gate(int64_t index) const { return scratch_->data() + index * size_; }

  float recurrence(const Operands& operands, int64_t row, const float* state) const {
    const auto* bias = operands.in<float>(kBias);
    return dot(operands.in<float>(kWeights) + row * size_, state, size_) + (bias != nullptr ? bias[row] : 0);
  }

  void add_recurrence(const Operands& operands, int64_t first_gate, int64_t end_gate,
                      const float* state) const {
    for (int64_t row = first_gate * size_; row < end_gate * size_; ++row) {
      gate(0)[row] += recurrence(operands, row, state);
    }
  }

  void activate(size_t function, float* values) const {
    for (float& x : std::span(values, size_)) x = std::min(std::max(x, -clip_), clip_);
    activations_[function](values, values, size_);
  }

  void step_rnn(const Operands& operands, float* hidden) const {
    add_recurrence(operands, 0, 1, hidden);
    activate(0, gate(0));
    std::copy_n(gate(0), size_, hidden);
  }

  void step_gru(const Operands& operands, float* hidden) const {
    const std::array gates = {gate(0), gate(1), gate(2), gate(3)};
    const auto [update, reset, fresh, spare] = gates;
    add_recurrence(operands, 0, 2, hidden);
    activate(0, update);
    activate(0, reset);
    if (p_.resets_last) {
      for (int64_t i = 0; i < size_; ++i) fresh[i] += reset[i] * recurrence(operands, 2 * size_ + i, hidden);
    } else {
      std::transform(reset, reset + size_, hidden, spare, std::multiplies());
      add_recurrence(operands, 2, 3, spare);
    }
    activate(1, fresh);
    for (int64_t i = 0; i < size_; ++i) hidden[i] = (1 - update[i]) * fresh[i] + update[i] * hidden[i];
  }

  void step_lstm(const Operands& operands, float* hidden, float* cell) const {
    const std::array gates = {gate(0), gate(1), gate(2), gate(3)};
    const auto [input, output, forget, fresh] = gates;
    const auto peep_and_activate = [&, peepholes = operands.in<float>(kPeepholes)](int64_t index) {
      for (int64_t i = 0; peepholes != nullptr && i < size_; ++i) {
        gate(index)[i] += peepholes[index * size_ + i] * cell[i];
      }
      activate(0, gate(index));
    };
    add_recurrence(operands, 0, 4, hidden);
    peep_and_activate(0);
    peep_and_activate(2);
    activate(1, fresh);
    for (int64_t i = 0; i < size_; ++i) {
      cell[i] = (p_.couples_gates ? 1 - input[i] : forget[i]) * cell[i] + input[i] * fresh[i];
    }
    peep_and_activate(1);
    activations_[2](cell, hidden, size_);
    std::transform(output, output + size_, hidden, hidden, std::multiplies());
  }

  RecurrentParameters p_;
  float clip_;
  int64_t steps_ = 0;
  int64_t batch_ = 0;
  int64_t size_ = 0;
  int64_t width_ = 0;
  std::vector<BoundUnary> activations_;
  std::shared_ptr<std::vector<float>> scratch_;  // The gates, and room for one more.
};

}  // namespace

std::vector<Operator> recurrent_operators() {
  return {
      {.op = Op::kRecurrent,
       .infer = [](const Graph& graph, const Node& node) { return Recurrent(graph, node).outputs(); },
       .prepare = [](const Graph& graph, const Node& node) -> Kernel { return Recurrent(graph, node); },
       .depth = [](const Graph& graph, const Node& node) { return graph.input(node, kWeights).shape[0]; }}};
}

}  // namespace staffa
