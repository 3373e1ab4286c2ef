#include "quantize/player.h"

namespace staffa {
namespace {

std::map<size_t, size_t> place_state_outputs(const Graph& graph, size_t first) {
  std::map<size_t, size_t> outputs;
  for (size_t state = 0; state < graph.states.size(); ++state) {
    if (graph.states[state].has_output()) outputs[state] = first++;
  }
  return outputs;
}

Model showing(ModelFile file, const Values& tensors, Loop loop) {
  Graph& graph = file.graph;
  std::vector<Port> outputs;
  for (const ValueId id : tensors) outputs.push_back({.name = std::to_string(outputs.size()), .value = id});
  outputs.insert(outputs.end(), graph.outputs.begin() + std::ssize(graph.caller_outputs()),
                 graph.outputs.end());
  graph.outputs = std::move(outputs);
  if (loop == Loop::kFedBack) graph.states.clear();
  return Model(std::move(file));
}

}  // namespace

Player::Player(ModelFile file, const Values& tensors, Loop loop, const SessionOptions& options)
    : first_state_input_(file.graph.caller_inputs().size()),
      state_outputs_(place_state_outputs(file.graph, tensors.size())),
      loop_(loop),
      session_(showing(std::move(file), tensors, loop), options) {}

void Player::step(const StateValues& written) {
  if (loop_ == Loop::kInSession) {
    for (const auto& [state, tensor] : written) session_.write_state(state, view_of(tensor));
    return session_.run();
  }
  for (const auto& [state, tensor] : next_) states_.insert_or_assign(state, tensor);
  for (const auto& [state, tensor] : written) states_.insert_or_assign(state, tensor);
  for (const auto& [state, tensor] : states_)
    session_.bind_input(first_state_input_ + state, view_of(tensor));
  session_.run();
  for (const auto& [state, output] : state_outputs_)
    next_.insert_or_assign(state, copy_of(session_.output(output)));
}

}  // namespace staffa
