#include "backends/hexagon/loaded_program.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <utility>

#include "backends/hexagon/listed_buffer.h"
#include "backends/hexagon/residents.h"
#include "backends/hexagon/rules.h"
#include "backends/hexagon/state_buffer.h"
#include "backends/hexagon/user_library.h"
#include "base/arithmetic.h"
#include "base/pages.h"
#include "base/stopwatch.h"
#include "ops/float_rows.h"
#include "ops/half_cache.h"
#include "ops/recurrent.h"

namespace staffa::hexagon {
namespace {

using dsp::Region;

// The input regions or the output regions. Each is an argument of the call: memory of
// our own, or the caller's where a port's region can lie there.
class Edge {
 public:
  Edge(Connection& connection, const Program& program, Region first)
      : connection_(connection),
        first_(first),
        slots_(first == Region::kInput ? program.inputs : program.outputs),
        sizes_(std::span(program.region_bytes).subspan(dsp::index_of(first), dsp::kEdgeRegions)),
        count_(std::ranges::find(sizes_, 0U) - sizes_.begin()) {
    std::erase_if(slots_, [](const Program::Slot& slot) { return dsp::is_state(slot.place.region); });
    // Each starts a page, which every driver passes rightly.
    int64_t end = 0;
    for (size_t i = 0; i < count_; ++i)
      starts_[i] = std::exchange(end, end + round_up(sizes_[i], page_bytes()));
    own_ = std::make_unique<SharedBuffer>(connection_.rpc(), narrow(end));
  }

  std::span<const RemoteBuffer> arguments() const { return std::span(arguments_).first(count_); }

  void choose_memory(Addresses addresses) {
    is_foreign_ = {};
    for (const Program::Slot& slot : slots_) {
      const size_t i = argument_of(slot);
      if (i == 0) continue;
      arguments_[i] = {addresses[slot.value], sizes_[i]};
      is_foreign_[i] =
          ListedBuffer::is_argument(connection_, arguments_[i]) && arrives_in_place(arguments_[i]);
    }
    for (size_t i = 0; i < count_; ++i) {
      if (!is_foreign_[i]) arguments_[i] = {own_->data() + starts_[i], sizes_[i]};
    }
  }

  // Into the input regions, or out of the output regions.
  void copy(Addresses addresses, Cost& cost) const {
    for (const Program::Slot& slot : slots_) {
      if (is_foreign_[argument_of(slot)]) continue;
      std::byte* tensor = addresses[slot.value];
      std::byte* shared = own_->data() + starts_[argument_of(slot)] + slot.place.offset;
      first_ == Region::kInput ? std::copy_n(tensor, slot.bytes, shared)
                               : std::copy_n(shared, slot.bytes, tensor);
      cost.dsp_copied_bytes += slot.bytes;
    }
  }

  int64_t memory_bytes() const { return own_->bytes(); }

 private:
  template <typename T>
  using ForEachRegion = std::array<T, dsp::kEdgeRegions>;

  size_t argument_of(const Program::Slot& slot) const {
    return dsp::index_of(slot.place.region) - dsp::index_of(first_);
  }

  bool arrives_in_place(const RemoteBuffer& region) {
    if (reinterpret_cast<uintptr_t>(region.data) % page_bytes() == 0) return true;
    if (!passes_offsets_) passes_offsets_ = passes_offsets_in_pages(connection_);
    return *passes_offsets_;
  }

  Connection& connection_;
  Region first_;
  std::vector<Program::Slot> slots_;
  std::span<const uint32_t> sizes_;
  size_t count_;
  std::unique_ptr<SharedBuffer> own_;
  std::optional<bool> passes_offsets_;
  ForEachRegion<int64_t> starts_{};  // In `own_`.
  ForEachRegion<bool> is_foreign_{};
  ForEachRegion<RemoteBuffer> arguments_{};
};

// The DSP's threads start at 192, where 1 is the most urgent.
int32_t thread_priority_change(Priority priority) {
  constexpr int32_t kStep = 32;
  return kStep * (static_cast<int32_t>(Priority::kNormal) - static_cast<int32_t>(priority));
}

class LoadedProgram : public Executable {
 public:
  LoadedProgram(Connection& connection, const Subgraph& subgraph, Program program, RunSettings settings,
                const Backend& backend)
      : connection_(connection),
        graph_(subgraph.graph),
        nodes_(subgraph.nodes),
        settings_(settings),
        deadline_(backend.deadline),
        state_(subgraph.states.empty() ? nullptr : &backend.state),
        program_(std::move(program)),
        constants_(connection.rpc(), dsp::constants_buffer_bytes(program_.region_bytes)),
        arena_(connection.rpc(), dsp::arena_buffer_bytes(program_.region_bytes)),
        inputs_(connection, program_, Region::kInput),
        outputs_(connection, program_, Region::kOutput),
        residents_(connection, program_.residents) {
    constants_.access([&](std::byte* data) {
      std::ranges::copy(std::vector(std::move(program_.constants)), data);
      write_stop_word(data);
    });
    dsp::LoadRequest request{mapped_constants_.emplace(connection, constants_).for_skel(),
                             mapped_arena_.emplace(connection, arena_).for_skel()};
    program_.weights.upload(connection.rpc());
    for (uint32_t i = 0; i < program_.weights.buffers().size(); ++i) {
      WeightBuffer* buffer = program_.weights.buffers()[i].get();
      if (buffer == nullptr) continue;
      program_.region_bytes[dsp::index_of(dsp::weight_region(i))] = buffer->bytes();
      request.weights[i] = mapped_weights_.emplace_back(*buffer, connection).for_skel();
    }
    std::ranges::copy(program_.region_bytes, request.region_bytes);
    request.vtcm = program_.vtcm;
    request.fast_start = program_.fast_start;
    const auto commands = std::as_bytes(std::span(program_.commands));
    const dsp::Reply reply =
        connection.call(dsp::Method::kLoad, {residents_.after(request), {commands.data(), commands.size()}});
    check(reply);
    number_ = reply.value;
  }

  ~LoadedProgram() override { connection_.give_back(dsp::Method::kUnload, number_); }
  LoadedProgram(const LoadedProgram&) = delete;
  LoadedProgram& operator=(const LoadedProgram&) = delete;

  void run(Addresses addresses, Cost& cost) override {
    residents_.find(addresses, deadline_, cost);
    inputs_.choose_memory(addresses);
    outputs_.choose_memory(addresses);
    inputs_.copy(addresses, cost);
    run_commands(program_.overlapped_nodes.empty() ? 0 : program_.node_ends.back(),
                 narrow(std::ssize(program_.commands)), cost);
    residents_.finish(addresses, cost);
    outputs_.copy(addresses, cost);
  }

  // A call may not preserve what earlier ones left in the output region, so a whole run gives the results.
  void profile(Addresses addresses, std::span<Cost> node_costs) override {
    Cost whole;
    run(addresses, whole);
    uint32_t first = 0;
    for (size_t i = 0; i < node_costs.size(); first = program_.node_ends[i++]) {
      if (first == program_.node_ends[i]) continue;
      // The memory model then has each layer find the caches as the one before it left them.
      if (first > 0 && connection_.rpc().continue_inference != nullptr)
        connection_.rpc().continue_inference();
      node_costs[i].milliseconds +=
          milliseconds_of([&] { run_commands(first, program_.node_ends[i], node_costs[i]); });
    }
  }

  int64_t memory_bytes() const override {
    return program_.weights.bytes() + constants_.bytes() + arena_.bytes() + inputs_.memory_bytes() +
           outputs_.memory_bytes() + residents_.memory_bytes();
  }

 private:
  void run_commands(uint32_t first, uint32_t end, Cost& cost) {
    dsp::RunRequest request{number_,        first, end - first,
                            settings_.vote, {},    thread_priority_change(settings_.priority)};
    if (state_ != nullptr)
      request.state = dynamic_cast<StateBuffer&>(*state_->memory).request(*state_, deadline_);
    if (deadline_.may_pass()) request.stop_token = stop_word_ + 1;
    residents_.lend([&] {
      check(connection_.run(
          residents_.after(request), inputs_.arguments(), outputs_.arguments(), settings_.priority, deadline_,
          [this] { ask_to_stop(); }, cost));
    });
  }

  void write_stop_word(std::byte* constants) const {
    std::memcpy(constants + dsp::stop_word_offset(program_.region_bytes), &stop_word_, sizeof(stop_word_));
  }

  // If this fails, the watchdog goes on to end the DSP's process.
  void ask_to_stop() noexcept try {
    ++stop_word_;
    constants_.access([this](std::byte* data) { write_stop_word(data); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }

  size_t node_of(uint32_t command) const {
    const uint32_t overlapped = command - program_.node_ends.back();
    if (overlapped < program_.overlapped_nodes.size()) return program_.overlapped_nodes[overlapped];
    return std::ranges::upper_bound(program_.node_ends, command) - program_.node_ends.begin();
  }

  void fail_on_index(const Node& node, int64_t index) const {
    if (node.op == Op::kFixedRecurrent) Recurrence::of(graph_, node).checked_length(index);
    if (const std::optional<int64_t> rows = indexed_rows(graph_, node)) checked_row(index, *rows);
    if (is_one_of(node.op, Op::kGatherND, Op::kScatterND)) {
      fail(Status::kInvalidArgument, "the index ", index, " is out of range for a tensor of shape ",
           graph_.input(node, 0).shape);
    }
    const size_t axis = axis_of(graph_, node);
    checked_index(index, graph_.input(node, 0).shape[axis], axis);
  }

  void check(const dsp::Reply& reply) const {
    if (lacks_matrix_unit(reply)) throw MatrixUnitRefused();
    const size_t culprit = node_of(reply.value);
    if (reply.status == dsp::Status::kBadIndex && culprit < nodes_.size()) {
      const Node& node = nodes_[culprit];
      with_context([&] { return describe(node); }, [&] { fail_on_index(node, reply.bad_index); });
    }
    if (reply.status == dsp::Status::kUserFault && culprit < nodes_.size() &&
        nodes_[culprit].op == Op::kUdoCall) {
      const Node& node = nodes_[culprit];
      with_context([&] { return describe(node) + ": " + udo::call_of(node)->label(); },
                   [&] { fail_for(reply.user_fault, *udo::call_of(node)); });
    }
    require_ok(reply);
  }

  Connection& connection_;
  const Graph& graph_;
  std::span<const Node> nodes_;
  RunSettings settings_;
  const Deadline& deadline_;
  const StateBinding* state_;
  Program program_;
  SharedBuffer constants_;
  SharedBuffer arena_;
  std::optional<Mapping> mapped_constants_;
  std::optional<Mapping> mapped_arena_;
  std::deque<WeightBuffer::Reader> mapped_weights_;
  Edge inputs_;
  Edge outputs_;
  Residents residents_;
  uint32_t number_ = 0;
  uint32_t stop_word_ = 0;  // It counts the runs that were asked to stop.
};

}  // namespace

std::unique_ptr<Executable> load_program(Connection& connection, const Subgraph& subgraph, Program program,
                                         RunSettings settings, const Backend& backend) {
  return std::make_unique<LoadedProgram>(connection, subgraph, std::move(program), settings, backend);
}

}  // namespace staffa::hexagon
