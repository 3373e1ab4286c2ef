#include "runtime/stream.h"

#include <algorithm>

#include "runtime/cache_steps.h"
#include "runtime/copied_states.h"

namespace staffa {

Stream::Stream(const Graph& graph, RuntimeList& runtimes, const SessionOptions& options)
    : graph_(graph),
      runtimes_(runtimes),
      buffer_type_(options.buffer_type),
      program_(with_state_ports(graph, !runtimes.runtimes[0].float_only, options.checks_inputs),
               std::vector<bool>(graph.inputs.size()), runtimes.runtimes, buffer_type_),
      state_(program_.graph()),
      views_(graph.inputs.size()) {
  if (std::ranges::count(graph.states, StateKind::kGrowing, &State::kind) > 0)
    caches_ = std::make_unique<CacheSteps>(program_.graph(), runtimes.runtimes, buffer_type_);
}

Stream::~Stream() = default;

const std::shared_ptr<Stage>& Stream::stage_for(Views inputs, const std::vector<bool>& coded_outputs) {
  std::ranges::copy(inputs, views_.begin());
  // This fails on a held state that has no shape yet.
  for (size_t i = 0; i < state_.size(); ++i) state_.outline(i);
  if (copied_ != nullptr) return stage_of(copied_->program(), coded_outputs);
  return caches_ != nullptr ? stage_with_caches(coded_outputs) : stage_of(program_, coded_outputs);
}

const std::shared_ptr<Stage>& Stream::stage_with_caches(const std::vector<bool>& coded_outputs) {
  const int64_t length = state_.length();
  std::string obstacle;
  try {
    step_ = &caches_->step_for(Views(views_).first(views_.size() - state_.size()), length, state_);
    const std::shared_ptr<Stage>& found = stage_of(step_->program(), coded_outputs);
    if (found->is_last()) return found;
    obstacle = "some of the model's sizes depend on its data";
  } catch (const Error& error) {
    if (error.status() != Status::kUnsupported && error.status() != Status::kInvalidModel) throw;
    obstacle = error.what();
  }
  step_ = nullptr;
  copied_ = std::make_unique<CopiedStates>(graph_, runtimes_.runtimes, buffer_type_);
  try {
    const std::shared_ptr<Stage>& found = stage_of(copied_->program(), coded_outputs);
    runtimes_.notes.push_back("the caches are copied in each run, and each length has its own plan, since " +
                              obstacle);
    return found;
  } catch (const Error& error) {
    // These inputs are at fault, so the next may do better.
    copied_ = nullptr;
    if (error.status() != Status::kInvalidModel) throw;
    fail(Status::kInvalidArgument, "the inputs do not fit caches of length ", length,
         ". A mask must cover those rows and the new ones: ", error.what());
  }
}

const std::shared_ptr<Stage>& Stream::stage_of(Program& program, const std::vector<bool>& coded_outputs) {
  coded_outputs_ = coded_outputs;
  if (copied_ != nullptr) {
    copied_->give(state_, state_views());
    coded_outputs_.resize(graph_.outputs.size());
  }
  for (size_t i = 0; copied_ == nullptr && i < state_.size(); ++i) {
    state_views()[i] = state_.outline(i);
    if (graph_.states[i].kind == StateKind::kCarried) coded_outputs_.push_back(state_.holds_codes(i));
  }
  const int64_t known = program.stages_made();
  const std::shared_ptr<Stage>& found = program.stage_for(program_inputs(), coded_outputs_);
  plan_count_ += program.stages_made() - known;
  return found;
}

Views Stream::program_inputs() { return step_ != nullptr ? step_->arrange(views_) : views_; }

void Stream::bind_states(Stage& stage) {
  Plan& plan = stage.plan();
  state_.prepare(plan);
  for (size_t i = 0, output = graph_.caller_outputs().size(); i < state_.size(); ++i) {
    TensorView& view = state_views()[i];
    view.data = state_.address(i, false);
    view.capacity = element_count(view.shape) * size_of(view.type);
    if (!stage.is_last() || graph_.states[i].kind != StateKind::kCarried) continue;
    state_.require_fit(i, plan.output(output).shape);
    plan.bind_output(output++, state_.address(i, true));
  }
}

Views Stream::begin_step(Stage& stage, Views inputs) {
  std::ranges::copy(inputs, views_.begin());
  if (step_ != nullptr) {
    state_.require_room(step_->rows());
    step_->make_feeds(inputs, state_.length());
  }
  if (copied_ == nullptr) bind_states(stage);
  return program_inputs();
}

void Stream::end_step(const Stage& stage, Views results) {
  const Views outputs = results.subspan(graph_.caller_outputs().size());
  for (size_t i = 0, output = 0; i < state_.size(); ++i) {
    const bool is_carried = graph_.states[i].kind == StateKind::kCarried;
    if (is_carried) state_.require_unclipped(i, outputs[output]);
    output += is_carried || (copied_ != nullptr && graph_.states[i].has_output()) ? 1 : 0;
  }
  if (copied_ != nullptr) return copied_->take(outputs, state_);
  for (size_t i = 0, output = 0; !stage.is_last() && i < state_.size(); ++i) {
    if (graph_.states[i].kind != StateKind::kCarried) continue;
    state_.require_fit(i, outputs[output].shape);
    std::ranges::copy(outputs[output++].bytes(), state_.address(i, true));
  }
  state_.advance(step_ != nullptr ? step_->rows() : 0);
}

// What such a run adds to the caches lies beyond their length.
bool Stream::begin_trial(Stage& stage) {
  if (copied_ != nullptr) return true;
  if (step_ != nullptr && !state_.has_room(step_->rows())) return false;
  if (step_ != nullptr) step_->set_length(state_.length());
  bind_states(stage);
  const Views inputs = program_inputs();
  for (size_t i = graph_.caller_inputs().size(); i < inputs.size(); ++i)
    stage.plan().bind_input(i, inputs[i].data);
  return true;
}

}  // namespace staffa
