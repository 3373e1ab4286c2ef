// RNN, GRU and LSTM: for each direction, one matrix product for all steps, then the recurrence.
#include <algorithm>
#include <cctype>

#include "formats/onnx/rules/rules.h"
#include "ops/unary.h"

namespace staffa::onnx {
namespace {

enum Input : uint8_t { kX, kInputWeights, kRecurrentWeights, kBias, kLengths, kHidden, kCell, kPeepholes };

// Hands out the node's activations in order, each with the settings that it consumes.
class Activations {
 public:
  explicit Activations(const NodeLowering& n)
      : n_(n),
        alphas_(n.attributes().get<Floats>("activation_alpha", {})),
        betas_(n.attributes().get<Floats>("activation_beta", {})) {
    const std::string usual =
        n.op() == "LSTM" ? "Sigmoid,Tanh,Tanh" : (n.op() == "GRU" ? "Sigmoid,Tanh" : "Tanh");
    per_direction_ = split(usual, ',').size();
    names_ = split(n.text_attribute("activations", usual + "," + usual), ',');
  }

  void describe_next_direction(RecurrentParameters& parameters) {
    // How many settings each takes.
    static const std::map<std::string, int> kKnown = {
        {"Relu", 0},     {"Tanh", 0},       {"Sigmoid", 0},         {"Softsign", 0},
        {"Softplus", 0}, {"LeakyRelu", 1},  {"ThresholdedRelu", 1}, {"Elu", 1},
        {"Affine", 2},   {"ScaledTanh", 2}, {"HardSigmoid", 2}};
    require(names_.size() >= per_direction_, "it names too few activations");

    for (size_t i = 0; i < per_direction_; ++i) {
      const std::string given = take(names_, "");
      const auto lower = [](unsigned char c) { return std::tolower(c); };
      const auto known = std::ranges::find_if(kKnown, [&](const auto& entry) {
        return std::ranges::equal(entry.first, given, {}, lower, lower);
      });
      if (known == kKnown.end()) n_.refuse("the activation ", quote(given), " is not supported");
      const UnaryFunction& function =
          *find_unary(parameters.activations.emplace_back(operator_named(known->first)));
      parameters.alphas.push_back(known->second >= 1 ? take(alphas_, function.default_alpha) : 0);
      parameters.betas.push_back(known->second >= 2 ? take(betas_, function.default_beta) : 0);
    }
  }

 private:
  template <typename T>
  static T take(std::vector<T>& list, std::type_identity_t<T> fallback) {
    if (list.empty()) return fallback;
    T first = list.front();
    list.erase(list.begin());
    return first;
  }

  const NodeLowering& n_;
  Floats alphas_;
  Floats betas_;
  std::vector<std::string> names_;
  size_t per_direction_ = 1;
};

Values lower_recurrent(NodeLowering& n) {
  const std::string direction = n.text_attribute("direction", "forward");
  require(direction == "forward" || direction == "reverse" || direction == "bidirectional", "'direction' is ",
          quote(direction));
  const int64_t batch_first = n.attributes().flag("layout") ? 1 : 0;
  const ValueId x = n.move_axis(n.input(kX), batch_first, 0);
  const ValueId lengths = n.has_input(kLengths) ? n.cast(n.input(kLengths), Type::kInt64) : kNoValue;
  Activations activations(n);
  std::array<Values, 3> parts;
  for (int64_t side = 0; side < (direction == "bidirectional" ? 2 : 1); ++side) {
    const auto own = [&](Input input, int64_t axis = 0) {
      return n.has_input(input) ? n.gather(n.input(input), n.integer(side), axis) : kNoValue;
    };
    const ValueId weights = n.transpose(n.gather(n.input(kInputWeights), n.integer(side)), {1, 0});
    const Values biases = n.has_input(kBias) ? n.split_evenly(own(kBias), 0, 2) : Values(2, kNoValue);
    using enum RecurrentParameters::Cell;
    RecurrentParameters parameters{.cell = n.op() == "LSTM" ? kLstm : (n.op() == "GRU" ? kGru : kRnn),
                                   .reverse = side == 1 || direction == "reverse",
                                   .resets_last = n.attributes().flag("linear_before_reset"),
                                   .couples_gates = n.attributes().flag("input_forget")};
    if (n.attributes().has("clip")) parameters.clip = n.attributes().get<float>("clip");
    activations.describe_next_direction(parameters);
    const Values inputs = {n.plus(n.matmul(x, weights), biases[0]),
                           own(kRecurrentWeights),
                           biases[1],
                           lengths,
                           own(kHidden, batch_first),
                           own(kCell, batch_first),
                           own(kPeepholes)};
    const Values results = n.emit_node({.op = Op::kRecurrent, .inputs = inputs, .parameters = parameters},
                                       std::vector(3, n.type(x)));
    for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(n.unsqueeze(results[i], {-3}));
  }
  Values outputs;
  for (const Values& sides : parts) {
    const ValueId joined = sides.size() == 1 ? sides[0] : n.concat(sides, -3);
    outputs.push_back(batch_first != 0 ? n.move_axis(joined, -2, 0) : joined);
  }
  return outputs;
}

}  // namespace

std::vector<Rule> recurrent_rules() {
  return {
      {"RNN", lower_recurrent, 6,
       "activation_alpha activation_beta activations clip direction hidden_size layout"},
      {"GRU", lower_recurrent, 6,
       "activation_alpha activation_beta activations clip direction hidden_size layout linear_before_reset"},
      {"LSTM", lower_recurrent, 8,
       "activation_alpha activation_beta activations clip direction hidden_size input_forget layout"}};
}

}  // namespace staffa::onnx
