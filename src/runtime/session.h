// Runs a model. It keeps a plan for each of the last few sets of input shapes. One thread at a time.
#pragma once

#include <list>

#include "image/prepare.h"
#include "runtime/binding.h"
#include "runtime/model.h"
#include "runtime/plan.h"

namespace staffa {

struct SessionOptions {
  static constexpr int kMaxThreads = 1024;

  std::string runtimes = "cpu";
  int threads = 0;  // 0 is every usable core.
};

class Session {
 public:
  Session(Model model, const SessionOptions& options);

  const Model& model() const { return model_; }
  const RuntimeList& runtimes() const { return runtimes_; }

  // The memory is read, or written, by every later run. A view without data gives only the type, and for
  // an input the shape. A tensor with an encoding may be bound as its codes.
  void bind_input(size_t index, const TensorView& view);
  void bind_output(size_t index, const TensorView& view);
  // Reads the frame now. Returns the map from the input's coordinates to the frame's.
  Affine<float> set_frame(size_t index, const Frame& frame);
  void unbind_inputs();

  // The plan for the shapes that are bound, or else declared. It may not be compiled yet.
  Plan& plan();
  // Compiles it, and runs it once on zeros.
  void warm_up();

  void run();
  std::vector<Cost> profile();

  // Of the last run; the bytes are valid until the next.
  TensorView output(size_t index) const;
  const Cost& last_cost() const { return last_cost_; }

 private:
  Plan& bound_plan();
  void finish_run(const Plan& plan);

  Model model_;
  RuntimeList runtimes_;
  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
  std::vector<bool> has_shape_;
  std::vector<bool> has_output_memory_;
  std::vector<FramePreparer> preparers_;
  Signature signature_;
  std::list<Plan> plans_;  // The most recently used comes first.
  const Plan* finished_ = nullptr;
  Cost last_cost_;
};

}  // namespace staffa
