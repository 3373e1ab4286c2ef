// Drives a Loop node. Its body is a program, so carried tensors may change shape from turn to turn.
#pragma once

#include "runtime/program.h"

namespace staffa {

class LoopRunner {
 public:
  LoopRunner(const Node& node, std::span<const Runtime> runtimes);

  void run(Views inputs, Run& run);
  TensorView result(size_t index) { return results_[index].view(); }
  const Program& body() const { return body_; }

 private:
  void iterate(Views inputs, Run& run);
  void stack(size_t index, const TensorView& slice, int64_t turn);

  std::string description_;
  Program body_;
  size_t carried_;
  std::vector<bool> no_codes_;
  std::vector<TensorView> body_inputs_;
  std::vector<OwnedTensor> results_;
};

}  // namespace staffa
