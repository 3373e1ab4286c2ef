#include "runtime/session.h"

#include <algorithm>

#include "ops/movement.h"

namespace staffa {
namespace {

// A tensor within a subgraph, or one that planning added, cannot be asked for.
Report with_own_tensors(const Graph& graph, Report report) {
  std::set<std::string_view> names;
  for (const Value& value : graph.values) names.insert(value.name);
  const auto is_foreign = [&](const std::string& name) { return name.empty() || !names.contains(name); };
  for (NodeReport& node : report.nodes) {
    if (is_foreign(node.output)) node.output.clear();
    std::erase_if(node.inputs, is_foreign);
  }
  return report;
}

// Gives the backends a deadline, and holds the caller on the big cores, for as long as it lives.
class TimedRun {
 public:
  TimedRun(const RuntimeList& list, const Deadline& deadline) : list_(list), held_(list.cores) {
    set(deadline);
  }
  ~TimedRun() { set({}); }
  TimedRun(const TimedRun&) = delete;
  TimedRun& operator=(const TimedRun&) = delete;

 private:
  void set(const Deadline& deadline) const {
    for (const Runtime& runtime : list_.runtimes)
      runtime.backend->deadline = runtime.host().deadline = deadline;
  }

  const RuntimeList& list_;
  HeldOnCores held_;
};

const Port& port_at(std::span<const Port> ports, size_t index, std::string_view kind) {
  if (index >= ports.size()) {
    fail(Status::kInvalidArgument, "there is no ", kind, " ", index, "; the model has ", ports.size());
  }
  return ports[index];
}

std::vector<std::optional<Type>> code_types(const Graph& graph, std::span<const Port> ports,
                                            BufferType type) {
  std::vector<std::optional<Type>> types;
  for (const Port& port : ports) {
    const std::optional<Encoding> encoding = buffer_encoding(type, graph.values[port.value]);
    types.push_back(encoding ? std::optional(encoding->storage_type()) : std::nullopt);
  }
  return types;
}

// Whether `type` is that of the tensor's codes, as opposed to its own.
bool binds_codes(const Value& value, std::optional<Type> codes, Type type) {
  if (type == value.real_type() || type == codes) return type == codes;
  fail(Status::kInvalidArgument, "its type must be ", value.real_type(),
       codes ? concat(" (or ", *codes, " codes)") : "", ", but ", type, " was given");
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
      runtimes_(RuntimeList::open(options, model_.weight_stores())),
      buffer_type_(options.buffer_type),
      timeout_(options.timeout),
      cancel_(options.cancel),
      input_checks_(InputCheck::for_inputs(model_.graph(), buffer_type_, options.checks_inputs)),
      stream_(model_.graph(), runtimes_, options),
      input_codes_(code_types(model_.graph(), model_.graph().caller_inputs(), buffer_type_)),
      output_codes_(code_types(model_.graph(), model_.graph().caller_outputs(), buffer_type_)) {
  const Graph& graph = model_.graph();
  std::ranges::copy(udo::notes_on(graph), std::back_inserter(runtimes_.notes));
  preparers_.resize(input_codes_.size());
  outputs_.resize(output_codes_.size());
  has_output_memory_.resize(outputs_.size());
  for (const std::optional<Type>& codes : output_codes_)
    coded_outputs_.push_back(codes && buffer_type_ != BufferType::kFloat);
  copies_.resize(outputs_.size());
  copy_views_.resize(outputs_.size());
  for (const Port& port : graph.inputs) declared_shapes_.push_back(port.sizes());
  unbind_inputs();
}

void Session::unbind_inputs() {
  const std::span<const Port> ports = model_.graph().caller_inputs();
  inputs_ = std::vector<Binding>(ports.size());
  input_views_.clear();
  has_shape_.clear();
  for (size_t i = 0; i < ports.size(); ++i) {
    const Type own = model_.graph().values[ports[i].value].type;
    input_views_.push_back(
        {buffer_type_ == BufferType::kFloat ? own : input_codes_[i].value_or(own), declared_shapes_[i]});
    has_shape_.push_back(ports[i].is_fixed());
  }
}

void Session::bind_input(size_t index, const TensorView& view) {
  const Port& port = port_at(model_.graph().caller_inputs(), index, "input");
  with_context([&] { return "input " + quote(port.name); },
               [&] {
                 binds_codes(model_.graph().values[port.value], input_codes_[index], view.type);
                 check_shape(port, view.shape);
                 inputs_[index].set(view);
               });
  input_views_[index] = {view.type, inputs_[index].shape()};
  has_shape_[index] = true;
}

void Session::bind_output(size_t index, const TensorView& view) {
  const Port& port = port_at(model_.graph().caller_outputs(), index, "output");
  with_context([&] { return "output " + quote(port.name); },
               [&] {
                 const bool coded =
                     binds_codes(model_.graph().values[port.value], output_codes_[index], view.type);
                 outputs_[index].set(view);
                 coded_outputs_[index] = coded;
               });
  has_output_memory_[index] = view.data != nullptr;
}

Affine<float> Session::set_frame(size_t index, const Frame& frame) {
  const Port& port = port_at(model_.graph().caller_inputs(), index, "input");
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
  const Type type = model_.graph().values[port.value].type;
  const std::span<const std::byte> bytes = preparer.as(type);
  bind_input(index, {type, preparer.shape(), const_cast<std::byte*>(bytes.data()), bytes.size()});
  return preparer.to_frame();
}

const std::shared_ptr<Stage>& Session::stage() {
  for (size_t i = 0; i < has_shape_.size(); ++i) {
    const Port& port = model_.graph().inputs[i];
    if (!has_shape_[i]) {
      fail(Status::kInvalidArgument, "input ", quote(port.name), " has the open shape ",
           port.describe_shape(), "; give it data, or fix its shape (--input-shape NAME=1,3,224,224)");
    }
  }
  return stream_.stage_for(input_views_, coded_outputs_);
}

void Session::prepare() {
  Plan& current = plan();
  current.compile();
  stream_.state().prepare(current);
}

TensorView Session::input(size_t index) {
  const Port& port = port_at(model_.graph().caller_inputs(), index, "input");
  Binding& bound = inputs_[index];
  if (!bound.has_memory()) fail(Status::kInvalidArgument, "input ", quote(port.name), " has no data");
  return {input_views_[index].type, bound.shape(), const_cast<std::byte*>(bound.read(false)),
          static_cast<size_t>(bound.dense_bytes())};
}

size_t Session::checked_state(size_t index) const {
  if (index >= stream_.state().size())
    fail(Status::kInvalidArgument, "there is no state ", index, "; the model has ", stream_.state().size());
  return index;
}

void Session::warm_up() {
  const std::shared_ptr<Stage> first = stage();
  Plan& current = first->plan();
  current.compile();
  const Graph& graph = current.placed().graph;
  std::vector<AlignedBuffer> zeros;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    current.bind_input(i, zeros.emplace_back(graph.values[graph.inputs[i].value].bytes()).data());
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) current.bind_output(i, nullptr);
  if (!stream_.begin_trial(*first)) return;
  results_ = {};
  try {
    const TimedRun timed(runtimes_, Deadline(timeout_, cancel_));
    Cost unused;
    current.run(unused);
  } catch (const Error& error) {
    // Zeros need not be valid data, as for a divisor.
    if (error.status() != Status::kInvalidArgument) throw;
  }
}

// An input that the run would overwrite, such as a result fed back, is copied first.
void Session::read_inputs(Stage& current) {
  clipped_inputs_ = 0;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    Binding& input = inputs_[i];
    const bool at_risk =
        input.overlaps(current.plan().arena()) ||
        std::ranges::any_of(outputs_, [&](const Binding& output) { return input.overlaps(output.extent()); });
    input_views_[i].data = const_cast<std::byte*>(input.read(at_risk));
    input_views_[i].capacity = input.dense_bytes();
    clipped_inputs_ += input_checks_[i](input_views_[i]);
  }
}

void Session::check_output(size_t index, std::span<const int64_t> shape) const {
  if (has_output_memory_[index] && !std::ranges::equal(outputs_[index].shape(), shape)) {
    fail(Status::kInvalidArgument, "output ", quote(model_.graph().outputs[index].name), " has shape ",
         Shape(shape.begin(), shape.end()), ", but its buffer has ", outputs_[index].shape());
  }
}

void Session::execute(Run& run) {
  results_ = {};
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!inputs_[i].has_memory()) {
      fail(Status::kInvalidArgument, "input ", quote(model_.graph().inputs[i].name), " has no data");
    }
  }
  const std::shared_ptr<Stage> current = stage();
  Plan& first = current->plan();
  first.compile();
  for (size_t i = 0; current->is_last() && i < outputs_.size(); ++i) {
    check_output(i, first.output(i).shape);
    first.bind_output(i, outputs_[i].direct());
  }
  read_inputs(*current);
  const Views inputs = stream_.begin_step(*current, input_views_);
  const TimedRun timed(runtimes_, Deadline(timeout_, cancel_));
  const Views all = current->run(inputs, run);
  Views results = all;
  if (!current->is_last()) {
    for (size_t i = 0; i < outputs_.size(); ++i) check_output(i, results[i].shape);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      copies_[i].assign(results[i]);
      copy_views_[i] = copies_[i].view();
    }
    results = copy_views_;
  }
  for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i].write(results[i].data);
  stream_.end_step(*current, all);
  results_ = results;
  finished_ = current;
}

void Session::run() {
  Run run;
  execute(run);
  last_cost_ = run.cost;
}

Report Session::describe() {
  Report report{.memory_bytes = stream_.state().memory_bytes()};
  // A mask that fitted the last run is too short for the next, so its shape can no longer choose the plan.
  const bool has_outgrown = stream_.has_caches() && !results_.empty();
  (has_outgrown ? finished_ : stage())->report(0, report);
  return with_own_tensors(model_.graph(), std::move(report));
}

Report Session::profile() {
  Run run{.profile = ++profiles_};
  execute(run);
  Report report{.memory_bytes = stream_.state().memory_bytes()};
  finished_->report(run.profile, report);
  return with_own_tensors(model_.graph(), std::move(report));
}

TensorView Session::output(size_t index) const {
  port_at(model_.graph().caller_outputs(), index, "output");
  if (results_.empty()) fail(Status::kInvalidArgument, "the session has no results: run it first");
  return results_[index];
}

}  // namespace staffa
