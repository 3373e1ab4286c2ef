#include "backends/hexagon/program.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/strided.h"
#include "passes/lifetimes.h"

namespace staffa::hexagon {
namespace {

using dsp::Region;

// Sends the axes that a command has no room for as separate commands.
void emit_copies(ProgramBuilder& builder, dsp::Copy copy, std::span<const StridedWalk<2>::Axis> axes) {
  if (axes.size() > dsp::Copy::kAxes) {
    for (int64_t i = 0; i < axes[0].size; ++i) {
      emit_copies(builder, copy, axes.subspan(1));
      copy.input = copy.input + narrow(axes[0].strides[0]);
      copy.output = copy.output + narrow(axes[0].strides[1]);
    }
    return;
  }
  std::ranges::fill(copy.axes, dsp::Copy::Axis{.size = 1});
  std::ranges::transform(axes, std::end(copy.axes) - axes.size(), [](const auto& axis) {
    return dsp::Copy::Axis{narrow(axis.size), narrow(axis.strides[0]), narrow(axis.strides[1])};
  });
  builder.emit({.opcode = dsp::Opcode::kCopy, .copy = copy});
}

}  // namespace

uint32_t narrow(int64_t value) {
  if (value < 0 || value > dsp::kMaxRegionBytes) {
    fail(Status::kUnsupported, "it needs a buffer of ", value, " bytes, and the DSP's hold at most ",
         dsp::kMaxRegionBytes, "; use a smaller input, or --runtime cpu");
  }
  return static_cast<uint32_t>(value);
}

ProgramBuilder::ProgramBuilder(const Subgraph& subgraph, uint32_t workers)
    : graph_(subgraph.graph),
      workers_(workers),
      last_uses_(last_uses(graph_, subgraph.nodes)),
      places_(graph_.values.size()) {
  program_.inputs = lay_out(subgraph.inputs, Region::kInput);
  program_.outputs = lay_out(subgraph.outputs, Region::kOutput);
  for (const Program::Slot& slot : program_.inputs) places_[slot.value] = {Region::kInput, slot.offset};
}

std::vector<Program::Slot> ProgramBuilder::lay_out(const std::vector<ValueId>& values, Region region) {
  std::vector<Program::Slot> slots;
  int64_t end = 0;
  for (const ValueId id : values) {
    slots.push_back({id, narrow(end), narrow(graph_.values[id].bytes())});
    end += round_up(slots.back().bytes, dsp::kVectorBytes);
  }
  size_region(region, end);
  return slots;
}

void ProgramBuilder::size_region(Region region, int64_t bytes) {
  program_.region_bytes[static_cast<size_t>(region)] = narrow(bytes + dsp::kSlackBytes);
}

dsp::Ref ProgramBuilder::place_of(ValueId id) {
  std::optional<dsp::Ref>& place = places_[id];
  const Value& value = graph_.values[id];
  if (!place && value.constant) place = add_constant(value.constant->bytes());
  if (!place) fail(Status::kInternal, "tensor ", quote(value.name), " has no place on the DSP");
  return *place;
}

dsp::Ref ProgramBuilder::place_output(const Node& node) {
  const ValueId id = node.outputs[0];
  return places_[id].emplace(in_arena(graph_.values[id].bytes(), last_uses_[id]));
}

dsp::Ref ProgramBuilder::in_arena(int64_t bytes, int64_t last_step) {
  const int64_t offset = arena_.add(bytes, step(), last_step);
  size_region(Region::kArena, arena_.size());
  return {Region::kArena, narrow(offset)};
}

dsp::Ref ProgramBuilder::grow_constants(int64_t bytes) {
  const int64_t offset = std::ssize(program_.constants);
  program_.constants.resize(narrow(offset + round_up(std::max<int64_t>(bytes, 1), dsp::kVectorBytes)));
  return {Region::kConstants, narrow(offset)};
}

dsp::Ref ProgramBuilder::add_constant(std::span<const std::byte> bytes) {
  dsp::Ref place{};
  std::ranges::copy(bytes, add_constant<std::byte>(std::ssize(bytes), place).begin());
  return place;
}

void ProgramBuilder::emit_copy(dsp::Ref from, const Shape& from_strides, dsp::Ref to, const Shape& to_strides,
                               const Shape& shape) {
  if (element_count(shape) == 0) return;
  const StridedWalk<2> walk(shape, {from_strides, to_strides});
  const bool has_runs = walk.row().strides == StridedWalk<2>::Offsets{1, 1};
  const auto axes = walk.axes();
  emit_copies(*this, {.input = from, .output = to, .run = has_runs ? narrow(walk.row().size) : 1},
              axes.first(axes.size() - (has_runs ? 1 : 0)));
}

// Later commands may read a result, and the output region cannot be read, so results are copied there.
void ProgramBuilder::end_node(const Node& node) {
  const auto slot = std::ranges::find(program_.outputs, node.outputs[0], &Program::Slot::value);
  if (slot != program_.outputs.end()) {
    emit_copy(place_of(slot->value), {1}, {Region::kOutput, slot->offset}, {1}, {slot->bytes});
  }
  program_.node_ends.push_back(narrow(std::ssize(program_.commands)));
}

Program ProgramBuilder::finish() && {
  size_region(Region::kConstants, std::ssize(program_.constants));
  size_region(Region::kArena, arena_.size());
  return std::move(program_);
}

}  // namespace staffa::hexagon
