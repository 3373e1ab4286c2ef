#include "runtime/copied_states.h"

namespace staffa {

CopiedStates::CopiedStates(const Graph& graph, std::span<const Runtime> runtimes, BufferType buffer_type)
    : program_(graph, std::vector<bool>(graph.inputs.size()), runtimes, buffer_type),
      copies_(graph.states.size()) {}

void CopiedStates::give(StreamState& state, std::span<TensorView> inputs) {
  for (size_t i = 0; i < copies_.size(); ++i) {
    Copy& copy = copies_[i];
    if (copy.edits != state.edits(i)) copy.tensor.assign(state.read(i));
    copy.edits = state.edits(i);
    inputs[i] = copy.tensor.view();
  }
}

void CopiedStates::take(Views outputs, StreamState& state) {
  const auto for_each_output = [&](const auto& visit) {
    const std::vector<State>& states = program_.graph().states;
    for (size_t i = 0, output = 0; i < states.size(); ++i) {
      if (states[i].has_output()) visit(i, outputs[output++]);
    }
  };
  for_each_output([&](size_t i, const TensorView& next) { state.require_fit(i, next.shape); });
  for_each_output([&](size_t i, const TensorView& next) { state.write(i, next); });
}

}  // namespace staffa
