// The state of one stream: what each tensor holds, and whose memory holds it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/binding.h"
#include "runtime/plan.h"

namespace staffa {

// The graph that a stream runs. Each carried output has a node of its own and its input's encoding, and the
// ports are marked. Without `holds_codes`, the states are float32 in a quantised model too.
//
// A state that only adds up outgrows any encoding. With `watches_sums` its node is a conversion, so the host
// has its values, and can see that happen.
Graph with_state_ports(Graph graph, bool holds_codes, bool watches_sums);

class StreamState {
 public:
  // The graph comes from `with_state_ports`.
  explicit StreamState(const Graph& graph);

  size_t size() const { return entries_.size(); }
  // The type and shape that a plan sees. A growing state is [capacity, all the other axes].
  TensorView outline(size_t index) const;
  // That of the source model, with the present length.
  const Shape& shape(size_t index) const { return entries_[index].shape; }
  bool holds_codes(size_t index) const { return entries_[index].encoding.has_value(); }
  uint64_t edits(size_t index) const { return entries_[index].edits; }
  // The rows that every growing state has.
  int64_t length() const;
  bool has_room(int64_t rows) const;
  // Fails unless they all have room for this many more.
  void require_room(int64_t rows) const;

  // Fails unless the state can become an output of this shape.
  void require_fit(size_t index, std::span<const int64_t> shape) const;
  // Fails if a watched sum has come to an end of its encoding in this output.
  void require_unclipped(size_t index, const TensorView& next) const;
  // What it takes in one memory.
  int64_t memory_bytes() const;

  void reset();
  // These two take the source model's type and layout. What is read is valid until the next read.
  TensorView read(size_t index);
  void write(size_t index, const TensorView& view);
  void hold_as_float(size_t index);

  // Moves each state to the memory in which the compiled plan uses it.
  void prepare(const Plan& plan);
  // After that: null for a state that is on a device.
  std::byte* address(size_t index, bool is_next) const;
  // After a run that has succeeded.
  void advance(int64_t rows);

 private:
  enum class Home : uint8_t { kAside, kHost, kDevice };
  struct Entry {
    int64_t used_bytes() const { return byte_count(type, shape); }
    bool has_room(int64_t rows) const {
      return state.kind != StateKind::kGrowing || shape[state.axis] + rows <= state.capacity;
    }
    bool is_carried() const { return state.kind == StateKind::kCarried; }

    State state;
    Port port;
    Type real_type;
    Type type;
    std::optional<Encoding> encoding;
    Shape shape;
    Shape planned_shape;
    Home home = Home::kAside;
    std::vector<std::byte> aside;  // Its bytes until a run needs them. Empty for zeros.
    int64_t offset = 0;
    bool is_watched = false;
    uint64_t edits = 0;  // The resets and writes so far.
  };

  static void require_room(const Entry& entry, int64_t rows);
  void require_whole(const Entry& entry) const;
  void require_sized(const Entry& entry) const;
  StateBinding binding() const;
  int64_t start_of(const Entry& entry, bool is_next) const;
  void access(Home home, const std::function<void(std::byte*)>& work);
  std::vector<std::byte> bytes_of(const Entry& entry);
  void set_aside(Entry& entry);
  void forget_layout(const Entry& changing);
  void lay_out();

  std::vector<Entry> entries_;
  std::optional<StateLayout> layout_;
  bool is_swapped_ = false;
  AlignedBuffer host_;
  std::unique_ptr<StateMemory> device_;
  OwnedTensor read_;
};

}  // namespace staffa
