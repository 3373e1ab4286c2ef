// Runs a stream whose caches cannot stay in place. Every state is then an ordinary input and output, and each
// length has a plan of its own.
#pragma once

#include "runtime/program.h"
#include "runtime/state.h"

namespace staffa {

class CopiedStates {
 public:
  // `graph` is the model's. `runtimes` outlive this.
  CopiedStates(const Graph& graph, std::span<const Runtime> runtimes, BufferType buffer_type);

  Program& program() { return program_; }
  // Sets the inputs that stand for the states.
  void give(StreamState& state, std::span<TensorView> inputs);
  // From the outputs after the caller's. Fails, and changes nothing, unless all of them fit.
  void take(Views outputs, StreamState& state);

 private:
  struct Copy {
    OwnedTensor tensor;
    std::optional<uint64_t> edits;  // Of the state, when this was the same.
  };

  Program program_;
  std::vector<Copy> copies_;
};

}  // namespace staffa
