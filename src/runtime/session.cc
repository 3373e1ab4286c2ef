#include "runtime/session.h"

#include <algorithm>

#include "base/system.h"
#include "ops/movement.h"

namespace staffa {
namespace {

constexpr size_t kMaxPlans = 4;

int thread_count(int wanted) {
  if (wanted < 0 || wanted > SessionOptions::kMaxThreads) {
    fail(Status::kInvalidArgument, "the number of threads is 0 to ", SessionOptions::kMaxThreads, ", not ",
         wanted);
  }
  return wanted > 0 ? wanted : usable_cores();
}

const Port& port_at(const std::vector<Port>& ports, size_t index, std::string_view kind) {
  if (index >= ports.size()) {
    fail(Status::kInvalidArgument, "there is no ", kind, " ", index, "; the model has ", ports.size());
  }
  return ports[index];
}

// Whether `type` is that of the tensor's codes, as opposed to its own.
bool binds_codes(const Value& value, Type type) {
  if (type == value.real_type()) return false;
  if (value.encoding && type == value.encoding->storage_type()) return true;
  fail(Status::kInvalidArgument, "its type must be ", value.real_type(),
       value.encoding ? concat(" (or ", value.encoding->storage_type(), " codes)") : "", ", but ", type,
       " was given");
}

void check_shape(const Port& port, std::span<const int64_t> given) {
  if (port.accepts(given)) return;
  const Shape shape(given.begin(), given.end());
  Shape batched = shape;
  batched.insert(batched.begin(), 1);
  std::string hint;
  if (shape.size() == 4 && port.accepts(permuted(shape, {0, 3, 1, 2}))) {
    hint = ". That looks like NHWC: transpose it with (0, 3, 1, 2)";
  } else if (shape.size() == 4 && port.accepts(permuted(shape, {0, 2, 3, 1}))) {
    hint = ". That looks like NCHW: transpose it with (0, 2, 3, 1)";
  } else if (port.accepts(batched)) {
    hint = ". Add the batch axis";
  }
  fail(Status::kInvalidArgument, "its shape must be ", port.describe_shape(), ", but ", shape, " was given",
       hint);
}

}  // namespace

Session::Session(Model model, const SessionOptions& options)
    : model_(std::move(model)),
      runtimes_(RuntimeList::open(options.runtimes, thread_count(options.threads))) {
  const Graph& graph = model_.graph();
  preparers_.resize(graph.inputs.size());
  outputs_.resize(graph.outputs.size());
  has_output_memory_.resize(graph.outputs.size());
  signature_.coded_outputs.resize(graph.outputs.size());
  unbind_inputs();
}

void Session::unbind_inputs() {
  const std::vector<Port>& ports = model_.graph().inputs;
  inputs_ = std::vector<Binding>(ports.size());
  signature_.coded_inputs.assign(ports.size(), false);
  signature_.input_shapes.clear();
  has_shape_.clear();
  for (const Port& port : ports) {
    signature_.input_shapes.push_back(port.sizes());
    has_shape_.push_back(port.is_fixed());
  }
}

void Session::bind_input(size_t index, const TensorView& view) {
  const Port& port = port_at(model_.graph().inputs, index, "input");
  with_context([&] { return "input " + quote(port.name); },
               [&] {
                 const bool coded = binds_codes(model_.graph().values[port.value], view.type);
                 check_shape(port, view.shape);
                 inputs_[index].set(view);
                 signature_.coded_inputs[index] = coded;
               });
  signature_.input_shapes[index] = inputs_[index].shape();
  has_shape_[index] = true;
}

void Session::bind_output(size_t index, const TensorView& view) {
  const Port& port = port_at(model_.graph().outputs, index, "output");
  with_context([&] { return "output " + quote(port.name); },
               [&] {
                 const bool coded = binds_codes(model_.graph().values[port.value], view.type);
                 outputs_[index].set(view);
                 signature_.coded_outputs[index] = coded;
               });
  has_output_memory_[index] = view.data != nullptr;
}

Affine<float> Session::set_frame(size_t index, const Frame& frame) {
  const Port& port = port_at(model_.graph().inputs, index, "input");
  const auto stored = model_.contents().preparations.find(port.name);
  if (stored == model_.contents().preparations.end()) {
    fail(Status::kInvalidArgument, "input ", quote(port.name),
         " has no image preparation; set one on the model");
  }
  FramePreparer& preparer = preparers_[index];
  with_context([&] { return "input " + quote(port.name); },
               [&] {
                 std::array<int64_t, 4> declared{};
                 if (port.dimensions) {
                   std::ranges::transform(*port.dimensions, declared.begin(), &Dimension::size);
                 }
                 preparer.prepare(frame, stored->second, declared);
               });
  const auto bytes = std::as_bytes(preparer.tensor());
  bind_input(index, {Type::kFloat32, preparer.shape(), const_cast<std::byte*>(bytes.data()), bytes.size()});
  return preparer.to_frame();
}

Plan& Session::plan() {
  for (size_t i = 0; i < has_shape_.size(); ++i) {
    const Port& port = model_.graph().inputs[i];
    if (!has_shape_[i]) {
      fail(Status::kInvalidArgument, "input ", quote(port.name), " has the open shape ",
           port.describe_shape(), "; give it data, or fix its shape (--input-shape NAME=1,3,224,224)");
    }
  }
  const auto known = std::ranges::find(plans_, signature_, &Plan::signature);
  if (known != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, known);
    return plans_.front();
  }
  plans_.emplace_front(signature_, PlacedGraph::make(model_.graph(), signature_, runtimes_.runtimes));
  if (plans_.size() > kMaxPlans) {
    // The plan that holds the last results stays.
    const auto oldest = std::prev(plans_.end());
    plans_.erase(&*oldest == finished_ ? std::prev(oldest) : oldest);
  }
  return plans_.front();
}

void Session::warm_up() {
  Plan& current = plan();
  current.compile();
  const Graph& graph = current.placed().graph;
  std::vector<AlignedBuffer> zeros;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    current.bind_input(i, zeros.emplace_back(graph.values[graph.inputs[i].value].bytes()).data());
  }
  for (size_t i = 0; i < outputs_.size(); ++i) current.bind_output(i, nullptr);
  finished_ = nullptr;
  current.run();
}

Plan& Session::bound_plan() {
  const Graph& graph = model_.graph();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!inputs_[i].has_memory()) {
      fail(Status::kInvalidArgument, "input ", quote(graph.inputs[i].name), " has no data");
    }
  }
  Plan& current = plan();
  current.compile();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (has_output_memory_[i] && outputs_[i].shape() != current.output(i).shape) {
      fail(Status::kInvalidArgument, "output ", quote(graph.outputs[i].name), " has shape ",
           current.output(i).shape, ", but its buffer has ", outputs_[i].shape());
    }
  }
  finished_ = nullptr;
  for (size_t i = 0; i < outputs_.size(); ++i) current.bind_output(i, outputs_[i].direct());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    // An input that the run would overwrite, such as a result fed back, is copied first.
    Binding& input = inputs_[i];
    const bool at_risk =
        input.overlaps(current.arena()) ||
        std::ranges::any_of(outputs_, [&](const Binding& output) { return input.overlaps(output.extent()); });
    current.bind_input(i, input.read(at_risk));
  }
  return current;
}

void Session::finish_run(const Plan& plan) {
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i].write(plan.output_data(i));
  finished_ = &plan;
}

void Session::run() {
  Plan& current = bound_plan();
  last_cost_ = current.run();
  finish_run(current);
}

std::vector<Cost> Session::profile() {
  Plan& current = bound_plan();
  std::vector<Cost> costs = current.profile();
  finish_run(current);
  return costs;
}

TensorView Session::output(size_t index) const {
  port_at(model_.graph().outputs, index, "output");
  if (finished_ == nullptr) fail(Status::kInvalidArgument, "the session has no results: run it first");
  const Value& value = finished_->output(index);
  return {value.type, value.shape, const_cast<std::byte*>(finished_->output_data(index)),
          static_cast<size_t>(value.bytes())};
}

}  // namespace staffa
