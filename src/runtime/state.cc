#include "runtime/state.h"

#include <algorithm>

#include "base/convert.h"
#include "base/strided.h"
#include "graph/uses.h"
#include "ops/fixed_point.h"
#include "passes/states.h"

namespace staffa {
namespace {

// Between the source model's order of elements and a growing state's own, which has its axis first.
Tensor with_rows_moved(const Tensor& tensor, const State& state, bool to_front) {
  if (state.kind != StateKind::kGrowing || tensor.count() == 0) return tensor;
  const AxisSplit split = AxisSplit::around(tensor.shape(), state.axis);
  const int64_t run = split.inner * size_of(tensor.type());
  const Shape sizes = {split.outer, split.length, run};
  const Shape source = dense_strides(sizes);
  const Shape own = {run, split.outer * run, 1};
  return Tensor::filled(tensor.type(), tensor.shape(), [&](std::byte* data) {
    StridedCopy(sizes, to_front ? source : own, to_front ? own : source, 1)(tensor.bytes().data(), data);
  });
}

void fill_with_zeros(std::span<std::byte> bytes, const std::optional<Encoding>& encoding) {
  const int32_t code = encoding ? encoding->zero_point() : 0;
  if (encoding && encoding->is_wide()) {
    std::fill_n(reinterpret_cast<uint16_t*>(bytes.data()), bytes.size() / 2, static_cast<uint16_t>(code));
  } else {
    std::ranges::fill(bytes, static_cast<std::byte>(code));
  }
}

}  // namespace

Graph with_state_ports(Graph graph, bool holds_codes, bool watches_sums) {
  for (size_t i = 0; i < graph.states.size(); ++i) {
    const State& state = graph.states[i];
    const bool is_carried = state.kind == StateKind::kCarried;
    Port& port = graph.inputs[graph.input_of_state(i)];
    port.state_part = is_carried ? StatePart::kCurrent : StatePart::kKept;
    std::optional<Encoding>& encoding = graph.values[port.value].encoding;
    if (!holds_codes || (encoding && !encoding->suits_activations())) encoding.reset();
    if (encoding && encoding->is_signed) {
      encoding->zero_points[0] -= static_cast<int32_t>(encoding->lowest());
      encoding->is_signed = false;
    }
    if (!is_carried) continue;
    Port& next = graph.outputs[graph.output_of_state(i)];
    next.state_part = StatePart::kNext;
    const ValueId result = next.value;
    const bool is_watched = watches_sums && encoding && only_adds_up(graph, port.value, result);
    next.value = graph.add_value({.type = graph.values[port.value].type, .encoding = encoding});
    graph.nodes.push_back({.name = state.input,
                           .op = Op::kIdentity,
                           .inputs = {result},
                           .outputs = {next.value},
                           .source_op = "State",
                           .is_conversion = is_watched});
  }
  return graph;
}

StreamState::StreamState(const Graph& graph) {
  const Uses uses(graph);
  for (size_t i = 0; i < graph.states.size(); ++i) {
    const State& state = graph.states[i];
    const Port& port = graph.inputs[graph.input_of_state(i)];
    const Value& value = graph.values[port.value];
    Entry& entry = entries_.emplace_back(Entry{state, port, value.type,
                                               value.encoding ? value.encoding->storage_type() : value.type,
                                               value.encoding, port.sizes(), port.sizes()});
    if (entry.is_carried()) {
      entry.is_watched =
          graph.nodes[uses.producer(graph.outputs[graph.output_of_state(i)].value)].is_conversion;
    }
    if (state.kind != StateKind::kGrowing) continue;
    entry.shape[state.axis] = 1;
    entry.planned_shape = {state.capacity, element_count(entry.shape)};
    entry.shape[state.axis] = 0;
  }
}

void StreamState::require_sized(const Entry& entry) const {
  if (std::ranges::count(entry.shape, Dimension::kUnknown) == 0) return;
  fail(Status::kInvalidArgument, "state ", quote(entry.state.input), " has the open shape ",
       entry.port.describe_shape(), "; write it first, or fix its shape (--input-shape NAME=1,6,1500,64)");
}

void StreamState::require_whole(const Entry& entry) const {
  if (entry.home != Home::kDevice || !device_->is_lost()) return;
  fail(Status::kDevice, "state ", quote(entry.state.input),
       " is lost: its device has restarted, or this process was forked. Reset the state to go on");
}

TensorView StreamState::outline(size_t index) const {
  const Entry& entry = entries_[index];
  require_sized(entry);
  return {entry.type, entry.planned_shape};
}

int64_t StreamState::length() const {
  const Entry* first = nullptr;
  const auto rows_of = [](const Entry* entry) { return entry->shape[entry->state.axis]; };
  for (const Entry& entry : entries_) {
    if (entry.state.kind != StateKind::kGrowing) continue;
    if (first == nullptr) first = &entry;
    if (rows_of(first) == rows_of(&entry)) continue;
    fail(Status::kInvalidArgument, "cache ", quote(first->state.input), " has length ", rows_of(first),
         ", but ", quote(entry.state.input), " has ", rows_of(&entry), "; write every cache with one length");
  }
  return first != nullptr ? rows_of(first) : 0;
}

bool StreamState::has_room(int64_t rows) const {
  return std::ranges::all_of(entries_, [&](const Entry& entry) { return entry.has_room(rows); });
}

void StreamState::require_room(const Entry& entry, int64_t rows) {
  if (entry.has_room(rows)) return;
  const State& state = entry.state;
  fail(Status::kInvalidArgument, "cache ", quote(state.input), " is full: it holds ", entry.shape[state.axis],
       " of its ", state.capacity, " rows, and this run adds ", rows,
       ". The state is as it was. Reset it, write a shorter one, or choose a larger --capacity");
}

void StreamState::require_room(int64_t rows) const {
  for (const Entry& entry : entries_) require_room(entry, rows);
}

void StreamState::require_fit(size_t index, std::span<const int64_t> shape) const {
  const Entry& entry = entries_[index];
  const State& state = entry.state;
  if (!entry.port.accepts(shape)) {
    fail(Status::kInvalidArgument, "state ", quote(state.input), " has shape ", entry.port.describe_shape(),
         ", but output ", quote(state.output), " has ", Shape(shape.begin(), shape.end()),
         ". Give the state its shape with --input-shape, with -1 for the one axis that grows, if any");
  }
  if (state.kind == StateKind::kGrowing) require_room(entry, shape[state.axis] - entry.shape[state.axis]);
}

void StreamState::require_unclipped(size_t index, const TensorView& next) const {
  const Entry& entry = entries_[index];
  if (!entry.is_watched || !entry.encoding) return;
  const Encoding& encoding = *entry.encoding;
  for (int64_t i = 0, count = element_count(next.shape); i < count; ++i) {
    const int32_t code = next.type == Type::kFloat32
                             ? encoding.quantize(reinterpret_cast<const float*>(next.data)[i])
                             : CodesIn{reinterpret_cast<const uint8_t*>(next.data), encoding.is_wide()}[i];
    if (code == encoding.zero_point() || (code > encoding.lowest() && code < encoding.highest())) continue;
    fail(Status::kInvalidArgument, "state ", quote(entry.state.input), " is a sum, and has reached ",
         static_cast<float>(code - encoding.zero_point()) * encoding.scale(),
         ", the end of the range that it was quantised for. Reset it sooner, calibrate on longer streams, or "
         "quantise with --precision ",
         quote(entry.state.input + "=float"),
         ". To have it clipped, turn the input check off (--no-input-check)");
  }
}

void StreamState::reset() {
  for (Entry& entry : entries_) {
    ++entry.edits;
    entry.home = Home::kAside;
    entry.aside = std::vector<std::byte>();
    if (entry.state.kind == StateKind::kGrowing) entry.shape[entry.state.axis] = 0;
  }
}

StateBinding StreamState::binding() const {
  const int64_t carried = layout_ ? layout_->bytes(StatePart::kCurrent) : 0;
  return {device_.get(), {is_swapped_ ? carried : 0, is_swapped_ ? 0 : carried, 2 * carried}};
}

int64_t StreamState::memory_bytes() const {
  return layout_ ? binding().start_of(StatePart::kKept) + layout_->bytes(StatePart::kKept) : 0;
}

int64_t StreamState::start_of(const Entry& entry, bool is_next) const {
  using enum StatePart;
  return binding().start_of(entry.is_carried() ? (is_next ? kNext : kCurrent) : kKept) + entry.offset;
}

void StreamState::access(Home home, const std::function<void(std::byte*)>& work) {
  home == Home::kDevice ? device_->access(work) : work(host_.data());
}

std::vector<std::byte> StreamState::bytes_of(const Entry& entry) {
  require_whole(entry);
  std::vector<std::byte> bytes = entry.aside;
  bytes.resize(entry.used_bytes());
  if (entry.home != Home::kAside) {
    access(entry.home,
           [&](std::byte* data) { std::copy_n(data + start_of(entry, false), bytes.size(), bytes.data()); });
  } else if (entry.aside.empty()) {
    fill_with_zeros(bytes, entry.encoding);
  }
  return bytes;
}

void StreamState::set_aside(Entry& entry) {
  if (entry.home == Home::kAside) return;
  entry.aside = bytes_of(entry);
  entry.home = Home::kAside;
}

void StreamState::forget_layout(const Entry& changing) {
  for (Entry& entry : entries_) {
    if (&entry != &changing) set_aside(entry);
  }
  layout_.reset();
  host_ = {};
  device_ = nullptr;
}

TensorView StreamState::read(size_t index) {
  const Entry& entry = entries_[index];
  require_sized(entry);
  Tensor tensor =
      with_rows_moved({entry.type, entry.shape, SharedBytes::copy_of(bytes_of(entry))}, entry.state, false);
  if (entry.encoding) tensor = dequantize(tensor, *entry.encoding);
  read_ = {tensor.type(), entry.shape, {tensor.bytes().begin(), tensor.bytes().end()}};
  return read_.view();
}

void StreamState::write(size_t index, const TensorView& view) {
  Entry& entry = entries_[index];
  const Shape shape(view.shape.begin(), view.shape.end());
  const bool grows = entry.state.kind == StateKind::kGrowing;
  Binding given;
  with_context([&] { return "state " + quote(entry.state.input); },
               [&] {
                 if (view.type != entry.real_type || !entry.port.accepts(shape)) {
                   fail(Status::kInvalidArgument, "it is ", entry.real_type, " ", entry.port.describe_shape(),
                        ", but ", view.type, " ", shape, " was given");
                 }
                 if (grows && shape[entry.state.axis] > entry.state.capacity) {
                   fail(Status::kInvalidArgument, "its capacity is ", entry.state.capacity, " rows, but ",
                        shape[entry.state.axis], " were given");
                 }
                 given.set(view);
                 if (!given.has_memory()) fail(Status::kInvalidArgument, "the tensor has no data");
               });
  Tensor tensor(view.type, shape, {nullptr, {given.read(false), static_cast<size_t>(given.dense_bytes())}});
  if (entry.encoding) tensor = quantize(tensor, *entry.encoding);
  tensor = with_rows_moved(tensor, entry.state, true);
  if (!grows && shape != entry.shape) {
    forget_layout(entry);
    entry.planned_shape = shape;
  }
  entry.aside.assign(tensor.bytes().begin(), tensor.bytes().end());
  entry.home = Home::kAside;
  entry.shape = shape;
  ++entry.edits;
}

void StreamState::hold_as_float(size_t index) {
  Entry& entry = entries_[index];
  const TensorView reals = read(index);
  forget_layout(entry);
  entry.encoding.reset();
  entry.type = entry.real_type;
  write(index, reals);
}

void StreamState::lay_out() {
  StateLayout& layout = layout_.emplace();
  for (Entry& entry : entries_) {
    entry.offset = layout
                       .add(entry.is_carried() ? StatePart::kCurrent : StatePart::kKept,
                            byte_count(entry.type, entry.planned_shape))
                       .offset;
  }
}

void StreamState::prepare(const Plan& plan) {
  if (entries_.empty()) return;
  for (const Entry& entry : entries_) require_whole(entry);
  if (device_ != nullptr && device_->is_lost()) device_ = nullptr;
  if (!layout_) lay_out();
  const int64_t bytes = memory_bytes();
  Backend* const keeper = plan.placed().keeper;
  for (size_t i = 0; i < entries_.size(); ++i) {
    Entry& entry = entries_[i];
    const Home home = plan.is_state_on_device(i) ? Home::kDevice : Home::kHost;
    if (entry.home == home) continue;
    if (home == Home::kDevice && device_ == nullptr) device_ = keeper->make_state(bytes);
    if (home == Home::kHost && host_.data() == nullptr) host_ = AlignedBuffer(bytes);
    const std::vector<std::byte> contents = bytes_of(entry);
    access(home, [&](std::byte* data) { std::ranges::copy(contents, data + start_of(entry, false)); });
    entry.home = home;
    entry.aside = std::vector<std::byte>();
  }
  if (keeper != nullptr) keeper->state = binding();
}

std::byte* StreamState::address(size_t index, bool is_next) const {
  const Entry& entry = entries_[index];
  return entry.home == Home::kHost ? host_.data() + start_of(entry, is_next) : nullptr;
}

void StreamState::advance(int64_t rows) {
  is_swapped_ = !is_swapped_;
  for (Entry& entry : entries_) {
    if (entry.state.kind == StateKind::kGrowing) entry.shape[entry.state.axis] += rows;
  }
}

}  // namespace staffa
