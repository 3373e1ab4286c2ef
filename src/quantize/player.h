// Runs a model on one sample after another, and shows some of its tensors. With states, those are the steps
// of a stream.
#pragma once

#include "runtime/session.h"

namespace staffa {

inline TensorView view_of(const Tensor& tensor) {
  return {tensor.type(), tensor.shape(), const_cast<std::byte*>(tensor.bytes().data()),
          tensor.bytes().size()};
}
inline Tensor copy_of(const TensorView& dense) {
  return {dense.type, {dense.shape.begin(), dense.shape.end()}, SharedBytes::copy_of(dense.bytes())};
}

// By the number of the state.
using StateValues = std::map<size_t, Tensor>;

enum class Loop : uint8_t {
  kInSession,  // As a user's session runs it.
  kFedBack,    // The states are ordinary ports, so no attention is fused, and every tensor can be shown.
};

class Player {
 public:
  Player(ModelFile file, const Values& tensors, Loop loop, const SessionOptions& options);

  // The caller's inputs come first in it.
  Session& session() { return session_; }
  // Sets those states, and takes a step with what is bound. The first step must set them all.
  void step(const StateValues& written);
  TensorView shown(size_t index) const { return session_.output(index); }
  // With Loop::kFedBack: what the last step started from.
  const StateValues& states() const { return states_; }

 private:
  size_t first_state_input_;
  std::map<size_t, size_t> state_outputs_;
  Loop loop_;
  Session session_;
  StateValues states_;
  StateValues next_;
};

}  // namespace staffa
