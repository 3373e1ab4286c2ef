#include "backends/hexagon/program.h"

#include <algorithm>
#include <numeric>

#include "backends/hexagon/rules.h"
#include "base/arithmetic.h"
#include "ops/half_cache.h"
#include "ops/movement.h"
#include "passes/lifetimes.h"
#include "protocol/footprint.h"

namespace staffa::hexagon {
using dsp::Region;

uint32_t narrow(int64_t value) {
  if (value < 0 || value > dsp::kMaxRegionBytes) {
    fail(Status::kUnsupported, "it needs a buffer of ", value == dsp::Size::kTooLarge ? "at least " : "",
         value, " bytes, and the DSP's hold at most ", dsp::kMaxRegionBytes,
         "; use a smaller input, or --runtime cpu");
  }
  return static_cast<uint32_t>(value);
}

std::optional<int64_t> offset_as_view(const Graph& graph, const Node& node) {
  const Operator& op = operator_of(node);
  if (op.is_alias) return 0;
  if (op.source == nullptr || graph.output(node).bytes() == 0) return std::nullopt;
  const StridedSource source = op.source(graph, node);
  const int64_t offset = source.offset * size_of(graph.output(node).type);
  const bool is_view = source.strides == dense_strides(source.sizes) && offset % dsp::kVectorBytes == 0;
  return is_view ? std::optional(offset) : std::nullopt;
}

ProgramBuilder::ProgramBuilder(const Subgraph& subgraph, const Target& target, WeightStore& store)
    : graph_(subgraph.graph),
      nodes_(subgraph.nodes),
      target_(target),
      matcher_(graph_, nodes_),
      last_uses_(last_uses(graph_, subgraph.nodes)),
      program_{ProgramWeights(store)} {
  for (int64_t index = std::ssize(nodes_); index-- > 0;) {
    const Node& node = nodes_[index];

    int64_t& last = last_uses_[node.inputs[0]];
    if (offset_as_view(graph_, node)) last = std::max(last, last_uses_[node.outputs[0]]);
  }
  std::vector<ValueId> passed;
  for (const ValueId id : subgraph.inputs) {
    if (subgraph.states.contains(id) || !make_resident(id)) passed.push_back(id);
  }
  program_.inputs = lay_out(passed, graph_.inputs, Region::kInput, subgraph.states);
  program_.outputs = lay_out(subgraph.outputs, graph_.outputs, Region::kOutput, subgraph.states);
  for (const Program::Slot& slot : program_.inputs) record(slot.value, {Format::kDense, slot.place});
}

// False for an input that is neither packed weights nor a cache.
bool ProgramBuilder::make_resident(ValueId id) {
  bool is_resident = false;
  bool is_written = false;
  for (const int64_t index : matcher_.uses().readers(id)) {
    const Node& reader = graph_.nodes[index];
    const auto is_at = [&](Op op, size_t input) { return reader.op == op && reader.inputs[input] == id; };
    is_written = is_written || is_at(Op::kStoreHalves, kStoredCacheInput);
    is_resident = is_resident || is_written || is_at(Op::kPackedMatMul, 1) || is_at(Op::kHalfMatMul, 1) ||
                  is_at(Op::kHalfAttention, kHalfKeysInput) || is_at(Op::kHalfAttention, kHalfValuesInput);
  }
  if (!is_resident) return false;
  const auto region = static_cast<Region>(dsp::kRegionCount + program_.residents.size());
  const uint32_t bytes = narrow(graph_.values[id].bytes());
  program_.residents.push_back({id, bytes, is_written});
  record(id, {Format::kDense, add_block(region, 0, bytes)});
  return true;
}

std::vector<Program::Slot> ProgramBuilder::lay_out(const std::vector<ValueId>& values,
                                                   const std::vector<Port>& ports, Region first,
                                                   const std::map<ValueId, StatePlace>& states) {
  std::vector<Program::Slot> slots;
  int64_t end = 0;
  uint32_t regions = 1;
  for (const ValueId id : values) {
    const uint32_t bytes = narrow(graph_.values[id].bytes());
    if (const auto state = states.find(id); state != states.end()) {
      const auto [part, offset] = state->second;
      const Region region = dsp::state_region(static_cast<uint32_t>(part));
      slots.push_back({id, add_block(region, offset, bytes), bytes});
      if (offset + bytes + dsp::kSlackBytes > program_.region_bytes[dsp::index_of(region)])
        size_region(region, offset + bytes);
    } else if (regions < dsp::kEdgeRegions && bytes > 0 && std::ranges::count(ports, id, &Port::value) > 0) {
      const auto own = static_cast<Region>(dsp::index_of(first) + regions++);
      slots.push_back({id, add_block(own, 0, bytes), bytes});
      size_region(own, bytes);
    } else {
      slots.push_back({id, add_block(first, end, bytes), bytes});
      end += round_up(bytes, dsp::kVectorBytes);
    }
  }
  size_region(first, end);
  return slots;
}

void ProgramBuilder::size_region(Region region, int64_t bytes) {
  program_.region_bytes[dsp::index_of(region)] = narrow(bytes + dsp::kSlackBytes);
}

const PlacedTensor* ProgramBuilder::find(ValueId id, Format format) const {
  const auto found = placed_.find({id, format});
  return found != placed_.end() ? &found->second : nullptr;
}

const PlacedTensor& ProgramBuilder::record(ValueId id, const PlacedTensor& tensor) {
  return placed_[{id, tensor.format}] = tensor;
}

dsp::Ref ProgramBuilder::place_of(ValueId id) {
  if (const PlacedTensor* placed = find(id, Format::kDense)) return placed->start;
  const Value& value = graph_.values[id];
  if (!value.constant) fail(Status::kInternal, "tensor ", quote(value.name), " has no place on the DSP");
  // A small one is more likely a factor or an index than weights, and is not worth a shared buffer.
  constexpr int64_t kLeastWeights = 4096;
  return record(id, {Format::kDense, value.bytes() >= kLeastWeights ? add_weights(*value.constant)
                                                                    : add_constant(value.constant->bytes())})
      .start;
}

dsp::Ref ProgramBuilder::place_in_arena(ValueId id, Format format, int64_t bytes) {
  return record(id, {format, in_arena(bytes, std::max(last_uses_[id], step()))}).start;
}

bool ProgramBuilder::is_read_here(ValueId id) const {
  return std::ranges::any_of(matcher_.uses().readers(id),
                             [&](int64_t reader) { return matcher_.covers(graph_.nodes[reader]); });
}

PlacedTensor ProgramBuilder::place_rows(const Node& node, int64_t row_bytes) {
  const ValueId id = node.outputs[0];
  for (const Format format : {Format::kDense, Format::kInConcat}) {
    if (const PlacedTensor* placed = find(id, format)) return *placed;
  }
  if (const Node* reader = matcher_.sole_reader(id); reader != nullptr && reader->op == Op::kConcat &&
                                                     !matcher_.is_taken(*reader) && row_bytes > 0 &&
                                                     graph_.values[id].holds_codes()) {
    const ConcatRows concat = ConcatRows::of(graph_, *reader);
    const auto own =
        concat.row_bytes.begin() + (std::ranges::find(reader->inputs, id) - reader->inputs.begin());
    if (concat.rows == 1 || *own == row_bytes) {
      const PlacedTensor whole =
          place_rows(*reader, std::reduce(concat.row_bytes.begin(), concat.row_bytes.end()));
      return record(id, {Format::kInConcat, whole.start + narrow(std::reduce(concat.row_bytes.begin(), own)),
                         concat.rows == 1 ? row_bytes : whole.pitch});
    }
  }
  return record(id, {Format::kDense, in_arena(graph_.values[id].bytes(), last_uses_[id]), row_bytes});
}

PlacedTensor ProgramBuilder::place_result_rows(const Node& node, int64_t row_bytes) {
  const ValueId id = node.outputs[0];
  const auto slot = std::ranges::find(program_.outputs, id, &Program::Slot::value);
  return slot == program_.outputs.end() || is_read_here(id)
             ? place_rows(node, row_bytes)
             : record(id, {Format::kDense, slot->place, row_bytes});
}

Fusion ProgramBuilder::fuse_readers(const Node& node) {
  Chain chain(matcher_, node);
  dsp::Epilogue epilogue{};
  if (chain.extend_if([](const Node& next) { return next.op == Op::kLookup; })) {
    epilogue = {.looks_up = 1,
                .table = add_constant(std::as_bytes(std::span(chain.last().parameters.as<Lookup>().table)))};
  }
  const auto is_ready = [&](ValueId id) {
    if (id == chain.last().outputs[0]) return true;
    // A Concat has its place before it has all of its parts.
    const int64_t index = matcher_.uses().producer(id);
    const Node* writer = index >= 0 ? &graph_.nodes[index] : nullptr;
    return find(id, Format::kDense) != nullptr &&
           (writer == nullptr || writer < &node || matcher_.is_taken(*writer));
  };
  if (chain.extend_if([&](const Node& next) {
        return next.op == Op::kFixedAdd && graph_.input(next, 0).shape == graph_.input(next, 1).shape &&
               std::ranges::all_of(next.inputs, is_ready);
      })) {
    epilogue.adds = 1;
    epilogue.residual = place_of(chain.last().inputs[chain.other_input()]);
    epilogue.sum = to_dsp(chain.last().parameters.as<FixedAdd>());
    if (chain.other_input() == 0) std::swap(epilogue.sum.a_multiplier, epilogue.sum.b_multiplier);
  }
  matcher_.take(chain.nodes());
  return {&chain.last(), epilogue};
}

void ProgramBuilder::emit(dsp::Command command) {
  int64_t fast_end = 0;
  for (const dsp::Access& access : dsp::footprint(command, target_.hvx_units)) {
    const uint32_t bytes = narrow(access.bytes);
    if (access.use == dsp::Use::kWorksFast) {
      const int64_t offset = round_up(fast_end, dsp::kVectorBytes);
      dsp::relocate(command, access, {Region::kFast, narrow(offset)});
      fast_end = offset + bytes;
      uint32_t& size = program_.region_bytes[dsp::index_of(Region::kFast)];
      size = std::max(size, narrow(fast_end + dsp::kSlackBytes));
    } else if (access.use == dsp::Use::kWorks) {
      const auto [entry, is_new] = working_memory_.try_emplace({access.field, bytes});
      if (is_new) entry->second = scratch(bytes);
      dsp::relocate(command, access, entry->second);
    } else if (!lies_in_a_block(access.start, bytes)) {
      fail(Status::kInternal, "a DSP command with opcode ", static_cast<uint32_t>(command.opcode),
           " reaches outside its tensor, with ", bytes, " bytes at ", access.start.offset, " in region ",
           dsp::index_of(access.start.region));
    }
  }
  program_.commands.push_back(command);
}

int64_t ProgramBuilder::bytes_at(const dsp::Command& command, int64_t field) const {
  for (const dsp::Access& access : dsp::footprint(command, target_.hvx_units)) {
    if (access.field == field) return narrow(access.bytes);
  }
  fail(Status::kInternal, "a DSP command has a constant that it does not read");
}

// A block ends on a whole vector, and takes the place of those that began within it.
dsp::Ref ProgramBuilder::add_block(Region memory, int64_t offset, int64_t bytes, int64_t last_step) {
  const int64_t end = offset + round_up(bytes, dsp::kVectorBytes);
  blocks_.erase(blocks_.lower_bound({memory, offset}), blocks_.lower_bound({memory, end}));
  blocks_[{memory, offset}] = {end, last_step};
  return {memory, narrow(offset)};
}

// The skel knows only the regions, so it cannot tell one tensor from its neighbour.
bool ProgramBuilder::lies_in_a_block(dsp::Ref start, int64_t bytes) const {
  const auto after = blocks_.upper_bound({start.region, start.offset});
  if (after == blocks_.begin()) return false;
  const auto& [key, block] = *std::prev(after);
  return key.first == start.region && start.offset + bytes <= block.end && block.last_step >= step();
}

int64_t ProgramBuilder::fast_memory_limit() const {
  const int64_t usable = target_.vtcm_bytes - vtcm_for_tensors_ - 2 * int64_t{dsp::kSlackBytes};
  return usable > 0 ? usable / target_.hvx_units : INT64_MAX;
}

dsp::Ref ProgramBuilder::in_arena(int64_t bytes, int64_t last_step) {
  const int64_t offset = arena_.add(bytes, step(), last_step);
  size_region(Region::kArena, arena_.size());
  return add_block(Region::kArena, offset, bytes, std::max(last_step, step()));
}

dsp::Ref ProgramBuilder::for_vectors(int64_t bytes, int64_t last_step) {
  const int64_t whole = round_up(bytes, dsp::kVectorBytes);
  const std::optional<int64_t> offset = in_vtcm_.add_within(vtcm_for_tensors_, whole, step(), last_step);
  return offset ? add_block(Region::kFast, *offset, bytes, last_step) : in_arena(bytes, last_step);
}

void ProgramBuilder::move_tensors_behind_working_memory() {
  uint32_t& size = program_.region_bytes[dsp::index_of(Region::kFast)];
  const uint32_t start = narrow(round_up(size, dsp::kVectorBytes));
  for (dsp::Command& command : program_.commands) {
    for (const dsp::Access& access : dsp::footprint(command, target_.hvx_units)) {
      if (access.start.region == Region::kFast && access.use != dsp::Use::kWorksFast)
        dsp::relocate(command, access, access.start + start);
    }
  }
  size = narrow(start + in_vtcm_.size() + dsp::kSlackBytes);
}

dsp::Ref ProgramBuilder::grow_constants(int64_t bytes) {
  const int64_t offset = std::ssize(program_.constants);
  program_.constants.resize(narrow(offset + round_up(std::max<int64_t>(bytes, 1), dsp::kVectorBytes)));
  return add_block(Region::kConstants, offset, bytes);
}

dsp::Ref ProgramBuilder::add_constant(std::span<const std::byte> bytes) {
  dsp::Ref place{};
  std::ranges::copy(bytes, add_constant<std::byte>(std::ssize(bytes), place).begin());
  return place;
}

dsp::Ref ProgramBuilder::add_weights(const WeightStore::Key& key, int64_t bytes,
                                     const std::function<void(std::span<std::byte>)>& pack) {
  const dsp::Ref start = program_.weights.place(key, bytes, pack);
  return add_block(start.region, start.offset, bytes);
}

dsp::Ref ProgramBuilder::add_weights(const Node& layer, const Ints& layout, int64_t bytes,
                                     const std::function<void(std::span<std::byte>)>& pack) {
  return add_weights(program_.weights.store().key_of(graph_, layer, layout), bytes, pack);
}

bool ProgramBuilder::has_weights(const Node& layer, const Ints& layout) const {
  WeightStore& store = program_.weights.store();
  return store.find<void>(store.key_of(graph_, layer, layout)) != nullptr;
}

dsp::Ref ProgramBuilder::add_weights(const Tensor& weights) {
  return add_weights(program_.weights.store().key_of(weights), std::ssize(weights.bytes()),
                     [&](std::span<std::byte> bytes) { std::ranges::copy(weights.bytes(), bytes.begin()); });
}

// Later commands may read a result, and the output region cannot be read, so results are copied there.
void ProgramBuilder::end_node(const Node& node) {
  for (const ValueId id : node.outputs) {
    const auto slot = std::ranges::find(program_.outputs, id, &Program::Slot::value);
    if (slot != program_.outputs.end() && place_of(id) != slot->place)
      emit_copy(place_of(id), {1}, slot->place, {1}, {slot->bytes});
  }
  working_memory_.clear();
  program_.node_ends.push_back(narrow(std::ssize(program_.commands)));
}

Program ProgramBuilder::finish() && {
  if (in_vtcm_.size() > 0) move_tensors_behind_working_memory();
  size_region(Region::kConstants, std::ssize(program_.constants));
  size_region(Region::kArena, arena_.size());
  narrow(int64_t{dsp::arena_buffer_bytes(program_.region_bytes)});
  narrow(int64_t{dsp::constants_buffer_bytes(program_.region_bytes)});
  return std::move(program_);
}

}  // namespace staffa::hexagon
