// A subgraph as the DSP gets it: commands, constants, and the places of its tensors.
#pragma once

#include "backends/backend.h"
#include "backends/hexagon/target.h"
#include "backends/hexagon/weights.h"
#include "base/arena_layout.h"
#include "passes/matcher.h"
#include "protocol/calls.h"

namespace staffa::hexagon {

struct Program {
  // Where one of the subgraph's inputs or outputs lies. The first region on each side holds many. Each of the
  // others holds one of the whole graph's ports, so that it can be the caller's own memory.
  struct Slot {
    ValueId value;
    dsp::Ref place;
    uint32_t bytes;
  };
  // An input that is packed weights or a cache. Each has a resident region.
  struct Resident {
    ValueId value;
    uint32_t bytes;
    bool is_written;
  };

  ProgramWeights weights;
  std::vector<dsp::Command> commands;
  std::vector<uint32_t> node_ends;  // For each node, the index after its last command.
  // Unless this is empty, an inference runs the commands after those. They are the same in another order, in
  // which nodes overlap, and this has the node of each. The first ones serve a profile.
  std::vector<uint32_t> overlapped_nodes;
  std::vector<std::byte> constants;  // Biases, tables and the like, which are its own.
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::vector<Resident> residents;
  uint32_t region_bytes[dsp::kRegionCount] = {};
  dsp::VtcmRequest vtcm{};  // These two are for a program that uses the matrix unit.
  uint32_t fast_start = 0;
};

enum class Format : uint8_t {
  kDense,
  kInConcat,    // Its rows are parts of the rows of the Concat that alone reads it.
  kBlocks,      // The dsp::BlockRows of a float32 tensor, beside its dense form.
  kWideBlocks,  // The same, with wide codes.
  kFixedMask,   // The terms of a dsp::FixedMask, and then its bits.
};

// One form of a tensor. Its memory is the region of `start`.
struct PlacedTensor {
  Format format;
  dsp::Ref start;
  int64_t pitch = 0;  // From one row to the next, for those from `place_rows`.
};

// The nodes after a convolution that its own command does.
struct Fusion {
  const Node* last;
  dsp::Epilogue epilogue;
};

// What the rule for one node uses to write its commands.
class ProgramBuilder {
 public:
  ProgramBuilder(const Subgraph& subgraph, const Target& target, WeightStore& store);

  const Graph& graph() const { return graph_; }
  const Target& target() const { return target_; }

  // Null unless the value has a place in that format.
  const PlacedTensor* find(ValueId id, Format format) const;
  // Of its dense form.
  dsp::Ref place_of(ValueId id);
  // Makes room for the node's output. Where it only goes into a Concat, that may be its place there.
  dsp::Ref place_output(const Node& node) { return place_rows(node, graph_.output(node).bytes()).start; }
  // The same, for a kernel that can write rows of `row_bytes` at any pitch.
  PlacedTensor place_rows(const Node& node, int64_t row_bytes);
  // As `place_output`, but a result that no later command reads goes straight to the output region.
  dsp::Ref place_result(const Node& node) {
    return place_result_rows(node, graph_.output(node).bytes()).start;
  }
  PlacedTensor place_result_rows(const Node& node, int64_t row_bytes);
  // Makes room for any of the node's outputs, in a block of its own.
  dsp::Ref place_apart(ValueId id) { return place_in_arena(id, Format::kDense, graph_.values[id].bytes()); }
  // Makes room for one form of a value, which all its readers share.
  dsp::Ref place_in_arena(ValueId id, Format format, int64_t bytes);
  void alias_output(const Node& node, int64_t offset = 0) {
    record(node.outputs[0], {Format::kDense, place_of(node.inputs[0]) + static_cast<uint32_t>(offset)});
  }
  // Takes over a table and a sum that alone read the node's output. They then need no rule of their own.
  Fusion fuse_readers(const Node& node);
  // A rule may `take` later nodes, which then need no rule of their own.
  Matcher& matcher() { return matcher_; }
  // The most for each worker that fits VTCM, which a program gets whole or not at all.
  int64_t fast_memory_limit() const;
  // Memory that lasts until the node ends.
  dsp::Ref scratch(int64_t bytes) { return in_arena(bytes, step()); }
  // The index of the node in hand.
  int64_t step() const { return std::ssize(program_.node_ends); }
  dsp::Ref in_arena(int64_t bytes, int64_t last_step);
  // The same for a tensor that only vectors read, which may then be in VTCM. Scalar loads are slow there.
  dsp::Ref for_vectors(int64_t bytes, int64_t last_step);
  void keep_tensors_in_vtcm() { vtcm_for_tensors_ = vtcm_for_tensors(target_); }
  // Lets commands reach memory that the caller lays out.
  dsp::Ref add_block(dsp::Region memory, int64_t offset, int64_t bytes, int64_t last_step = INT64_MAX);

  // Zeroed. The span is valid until the next constant is added.
  template <typename T>
  std::span<T> add_constant(int64_t count, dsp::Ref& place) {
    place = grow_constants(count * int64_t{sizeof(T)});
    return {reinterpret_cast<T*>(&program_.constants[place.offset]), static_cast<size_t>(count)};
  }
  dsp::Ref add_constant(std::span<const std::byte> bytes);
  // The size that `command` reads at `field`, which is one of its members.
  int64_t bytes_for(const auto& command, const dsp::Ref& field) const {
    return bytes_at(
        command, reinterpret_cast<const std::byte*>(&field) - reinterpret_cast<const std::byte*>(&command));
  }
  template <typename T>
  std::span<T> add_constant_for(const auto& command, dsp::Ref& field) {
    return add_constant<T>(bytes_for(command, field) / int64_t{sizeof(T)}, field);
  }

  // A layer's weights, which `pack` writes unless the model's store has them for the same `layout`.
  dsp::Ref add_weights(const Node& layer, const Ints& layout, int64_t bytes,
                       const std::function<void(std::span<std::byte>)>& pack);
  dsp::Ref add_weights(const WeightStore::Key& key, int64_t bytes,
                       const std::function<void(std::span<std::byte>)>& pack);
  bool has_weights(const Node& layer, const Ints& layout) const;
  // Weights that the DSP reads as they are.
  dsp::Ref add_weights(const Tensor& weights);

  // Gives the command its working memory. Fails if it reaches outside the memory that was made for it.
  void emit(dsp::Command command);
  // Strides are in bytes.
  void emit_copy(dsp::Ref from, const Shape& from_strides, dsp::Ref to, const Shape& to_strides,
                 const Shape& shape);

  // The same for elements of any width, with strides that count them. It fills a dense tensor.
  void copy_codes(Type type, dsp::Ref from, Shape from_strides, dsp::Ref to, Shape to_strides, Shape shape);
  void emit_planes(dsp::Ref from, dsp::Ref to, int64_t count);

  void end_node(const Node& node);
  Program finish() &&;

 private:
  // What one call for memory gave.
  struct Block {
    int64_t end;
    int64_t last_step;
  };

  const PlacedTensor& record(ValueId id, const PlacedTensor& tensor);
  bool lies_in_a_block(dsp::Ref start, int64_t bytes) const;
  int64_t bytes_at(const dsp::Command& command, int64_t field) const;

  void move_tensors_behind_working_memory();
  bool is_read_here(ValueId id) const;
  dsp::Ref grow_constants(int64_t bytes);
  bool make_resident(ValueId id);
  std::vector<Program::Slot> lay_out(const std::vector<ValueId>& values, const std::vector<Port>& ports,
                                     dsp::Region first, const std::map<ValueId, StatePlace>& states);
  void size_region(dsp::Region region, int64_t bytes);

  const Graph& graph_;
  std::span<const Node> nodes_;
  Target target_;
  Matcher matcher_;
  std::vector<int64_t> last_uses_;
  std::map<std::pair<ValueId, Format>, PlacedTensor> placed_;
  std::map<std::pair<dsp::Region, int64_t>, Block> blocks_;  // By their starts.
  // The node's commands run one after another, so they share these. By the field and the size.
  std::map<std::pair<int64_t, int64_t>, dsp::Ref> working_memory_;
  ArenaLayout arena_;
  ArenaLayout in_vtcm_;  // It moves behind the working memory, once the size of that is known.
  int64_t vtcm_for_tensors_ = 0;
  Program program_;
};

// At which byte of its input the node's output starts, if it is one aligned piece of it and so needs no copy.
std::optional<int64_t> offset_as_view(const Graph& graph, const Node& node);

// Fails when `value` is beyond what the DSP can address.
uint32_t narrow(int64_t value);

}  // namespace staffa::hexagon
