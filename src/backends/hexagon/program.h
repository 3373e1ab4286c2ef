// A subgraph as the DSP gets it: commands, constants, and the places of its tensors.
#pragma once

#include "backends/backend.h"
#include "base/arena_layout.h"
#include "protocol/commands.h"

namespace staffa::hexagon {

struct Program {
  // Where one of the subgraph's inputs or outputs lies in its region.
  struct Slot {
    ValueId value;
    uint32_t offset;
    uint32_t bytes;
  };

  std::vector<dsp::Command> commands;
  std::vector<uint32_t> node_ends;  // For each node, the index after its last command.
  std::vector<std::byte> constants;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  uint32_t region_bytes[dsp::kRegionCount] = {};
};

// What the rule for one node uses to write its commands.
class ProgramBuilder {
 public:
  ProgramBuilder(const Subgraph& subgraph, uint32_t workers);

  const Graph& graph() const { return graph_; }
  uint32_t workers() const { return workers_; }

  dsp::Ref place_of(ValueId id);
  // Makes room for the node's output.
  dsp::Ref place_output(const Node& node);
  void alias_output(const Node& node) { places_[node.outputs[0]] = place_of(node.inputs[0]); }
  // Memory that lasts until the node ends.
  dsp::Ref scratch(int64_t bytes) { return in_arena(bytes, step()); }

  // Zeroed. The span is valid until the next constant is added.
  template <typename T>
  std::span<T> add_constant(int64_t count, dsp::Ref& place) {
    place = grow_constants(count * int64_t{sizeof(T)});
    return {reinterpret_cast<T*>(&program_.constants[place.offset]), static_cast<size_t>(count)};
  }
  dsp::Ref add_constant(std::span<const std::byte> bytes);

  void emit(const dsp::Command& command) { program_.commands.push_back(command); }
  // Strides are in bytes.
  void emit_copy(dsp::Ref from, const Shape& from_strides, dsp::Ref to, const Shape& to_strides,
                 const Shape& shape);

  void end_node(const Node& node);
  Program finish() &&;

 private:
  int64_t step() const { return std::ssize(program_.node_ends); }
  dsp::Ref in_arena(int64_t bytes, int64_t last_step);
  dsp::Ref grow_constants(int64_t bytes);
  std::vector<Program::Slot> lay_out(const std::vector<ValueId>& values, dsp::Region region);
  void size_region(dsp::Region region, int64_t bytes);

  const Graph& graph_;
  uint32_t workers_;
  std::vector<int64_t> last_uses_;
  std::vector<std::optional<dsp::Ref>> places_;
  ArenaLayout arena_;
  Program program_;
};

// Fails when `value` is beyond what the DSP can address.
uint32_t narrow(int64_t value);

}  // namespace staffa::hexagon
