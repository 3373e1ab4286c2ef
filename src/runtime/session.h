// Runs a model. It keeps a plan for each of the last few sets of input shapes. One thread at a time.
#pragma once

#include "image/prepare.h"
#include "runtime/binding.h"
#include "runtime/input_check.h"
#include "runtime/model.h"
#include "runtime/stream.h"

namespace staffa {

class Session {
 public:
  Session(Model model, const SessionOptions& options);

  const Model& model() const { return model_; }
  const RuntimeList& runtimes() const { return runtimes_; }
  BufferType buffer_type() const { return buffer_type_; }

  // The memory is read, or written, by every later run. A view without data gives only the type, and for
  // an input the shape. A float32 tensor may be bound as the codes of its `buffer_encoding`.
  void bind_input(size_t index, const TensorView& view);
  void bind_output(size_t index, const TensorView& view);
  // Reads the frame now. Returns the map from the input's coordinates to the frame's.
  Affine<float> set_frame(size_t index, const Frame& frame);
  void unbind_inputs();

  // The plan for the shapes that are bound, or else declared, as far as those decide it. It may not be
  // compiled yet.
  Plan& plan() { return stage()->plan(); }
  // Compiles it, and moves the states to where it uses them.
  void prepare();
  // The same, and it runs once on zeros. That is no step of the stream.
  void warm_up();

  void run();
  // Where sizes depend on data, these two describe the last run that had these input shapes.
  Report describe();
  Report profile();

  // Of the last run; the bytes are valid until the next.
  TensorView output(size_t index) const;
  // States are numbered as in the graph. Each run, and each profile, is one step of the stream.
  void reset_state() { stream_.state().reset(); }
  // What is read is valid until the next read. Both take the source model's type and layout.
  TensorView read_state(size_t index) { return stream_.state().read(checked_state(index)); }
  void write_state(size_t index, const TensorView& view) {
    stream_.state().write(checked_state(index), view);
  }
  // For a caller that lends the session to be bound, and then takes what was bound. The first counts the
  // resets and writes of a state. The second is dense, and valid until the input is next bound.
  uint64_t state_edits(size_t index) const { return stream_.state().edits(checked_state(index)); }
  TensorView input(size_t index);
  // How many plans it has made for the shapes of its inputs.
  int64_t plan_count() const { return stream_.plan_count(); }

  const Cost& last_cost() const { return last_cost_; }
  int64_t last_clipped_inputs() const { return clipped_inputs_; }

 private:
  const std::shared_ptr<Stage>& stage();
  void read_inputs(Stage& current);
  void check_output(size_t index, std::span<const int64_t> shape) const;
  size_t checked_state(size_t index) const;
  void execute(Run& run);

  Model model_;
  RuntimeList runtimes_;
  BufferType buffer_type_;
  std::chrono::milliseconds timeout_;
  CancelFlag cancel_;
  std::vector<InputCheck> input_checks_;
  Stream stream_;
  // The types of the ports' codes, where they can have any.
  std::vector<std::optional<Type>> input_codes_;
  std::vector<std::optional<Type>> output_codes_;
  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
  std::vector<bool> has_shape_;
  std::vector<bool> has_output_memory_;
  std::vector<FramePreparer> preparers_;
  std::vector<Shape> declared_shapes_;
  std::vector<TensorView> input_views_;
  std::vector<bool> coded_outputs_;
  // The last results lie in this stage's plan, or else in copies: a later stage may be dropped at any time.
  std::shared_ptr<Stage> finished_;
  Views results_;
  std::vector<OwnedTensor> copies_;
  std::vector<TensorView> copy_views_;
  uint64_t profiles_ = 0;
  Cost last_cost_;
  int64_t clipped_inputs_ = 0;
};

}  // namespace staffa
