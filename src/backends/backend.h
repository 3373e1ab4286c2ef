// What the runtime asks of a place where nodes can run.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "backends/state_memory.h"
#include "backends/weight_store.h"
#include "base/deadline.h"
#include "ops/operator.h"
#include "udo/call.h"

namespace staffa {

// Consecutive nodes of a lowered graph. The graph outlives whatever is compiled from it.
struct Subgraph {
  const Graph& graph;
  std::span<const Node> nodes;
  std::vector<ValueId> inputs;   // Read here and written elsewhere; no constants.
  std::vector<ValueId> outputs;  // Written here and read elsewhere.
  // Those of the two that lie in the backend's own state memory. They have no address.
  std::map<ValueId, StatePlace> states{};
};

// A backend's answer about one node.
struct Verdict {
  enum Aptness : uint8_t {
    kRefuses,
    kReluctant,  // It can, but more slowly than the host.
    kTakes,
    kEager,  // It is so much faster than the host that even slow nodes between such are worth keeping there.
  };

  Aptness aptness = kTakes;
  std::string objection;  // For the first two.
};

// How a backend wants the graph, and what it costs to reach.
struct BackendTraits {
  // If so, every value of its nodes has an address. If not, only a subgraph's inputs and outputs do.
  bool works_in_host_memory = false;
  bool needs_quantized_models = false;
  bool reorders_codes =
      false;  // It changes the layout of codes that the caller passes, so the host need not.
  bool reorders_floats = false;  // The same for float32.
  // A stretch of layers with larger tensors comes in bands of this size. With 0, none does.
  int64_t band_bytes = 0;
  // The same for a size that only makes it faster, and is worth little repeated work.
  int64_t fast_band_bytes = 0;
  // Where such bands only save waiting for memory, its multiply-adds in the time that a byte takes.
  int64_t spilled_byte_cost = 0;
  int64_t call_cost = 0;  // Of starting a subgraph and waiting for it, in the CPU's multiply-adds.
  bool has_priorities = false;
  bool is_emulated = false;
  bool keeps_state = false;  // It implements `make_state`.
};

// An estimate, not measured on a device: about 0.1 ms.
constexpr int64_t kDeviceCallCost = 2'000'000;

struct Cost {
  double milliseconds = 0;
  int64_t dsp_calls = 0;
  int64_t dsp_copied_bytes = 0;  // Between the host's memory and the DSP's.
  int64_t dsp_cycles = 0;        // Only a device counts them.
  int64_t dsp_packets = 0;       // Only the emulator counts these six.
  int64_t dsp_busiest_thread_packets = 0;
  int64_t dsp_matrix_multiplies = 0;
  int64_t dsp_matrix_stores = 0;
  int64_t dsp_joins = 0;
  int64_t dsp_issue_cycles = 0;
  int64_t dsp_modelled_cycles = 0;  // Only its memory model counts these three.
  int64_t dsp_ddr_bytes = 0;
  std::array<int64_t, 6> dsp_stalls{};  // In the order of staffa_dsp_memory.
  int64_t dsp_matrix_refusals = 0;  // Calls that could not get the matrix unit, and were made again on HVX.
  int64_t gpu_reruns = 0;           // In float32, because halves could not hold some tensor.
  int64_t gpu_copied_bytes = 0;     // Between the host's memory and the GPU's.
};

// What a node's kernels do in one run, on any GPU. docs/gpu.md defines it.
struct GpuWork {
  GpuWork& operator+=(const GpuWork& other) {
    launches += other.launches;
    work_items += other.work_items;
    bytes_read += other.bytes_read;
    bytes_written += other.bytes_written;
    return *this;
  }

  int64_t launches = 0;
  int64_t work_items = 0;
  int64_t bytes_read = 0;
  int64_t bytes_written = 0;
};

// How a node's work is done.
struct NodeWork {
  std::string_view method;  // A literal that names the kernel, or nothing.
  // A node that is fused with later ones reads its inputs this many nodes later, and writes no output.
  int64_t delay = 0;
  std::string_view
      reason{};  // Why that method, where there was a choice. It lasts as long as the executable.
  GpuWork gpu{};
};

class Executable {
 public:
  virtual ~Executable() = default;

  // Called before each run. It compiles anew if its device was lost.
  virtual void restore() {}
  // Allocates nothing, unless it has to run twice. Adds what it counts to `cost`.
  virtual void run(Addresses addresses, Cost& cost) = 0;
  // Runs a node at a time, and adds to each one's cost.
  virtual void profile(Addresses addresses, std::span<Cost> node_costs) = 0;
  // Memory of its own: packed weights, working space, and what it keeps on a device.
  virtual int64_t memory_bytes() const = 0;
  virtual NodeWork work_of(size_t /*node*/) const { return {}; }
  // If so, it may read its inputs again after it has written its outputs.
  virtual bool may_run_twice() const { return false; }
};

// A backend that is not available fails in its constructor, with kUnavailable and the reason.
// It outlives what it compiles, and serves one thread at a time. The store that it is given outlives it.
class Backend {
 public:
  explicit Backend(WeightStore& its_weights) : weights(its_weights) {}
  virtual ~Backend() = default;

  virtual BackendTraits traits() const = 0;
  // Whether it runs this composite operator whole. The node is then not expanded.
  virtual bool claims(const Graph&, const Node&) const { return false; }
  // Whether it wants these quantised weights of a float32 Conv as they are, in place of the node's floats.
  virtual bool widens(const Graph&, const Node&, const Value& /*codes*/) const { return false; }
  virtual Verdict judge(const Graph& graph, const Node& node) const = 0;
  // The subgraph holds no node that it has refused.
  virtual std::unique_ptr<Executable> compile(const Subgraph& subgraph) = 0;

  // What a user's library asks for each of a call's tensors, where it has a say. Fails if it takes no such
  // call.
  virtual std::vector<udo::Wish> wishes_of(const udo::Call& /*outline*/) { return {}; }

  // Memory of its device's for a stream's state. The backend outlives it.
  virtual std::unique_ptr<StateMemory> make_state(int64_t /*bytes*/) { return nullptr; }
  // What it runs on, for a bug report.
  virtual std::string hardware() const { return "plain C++"; }
  // What the user should know of it, such as that it is emulated.
  virtual std::vector<std::string> notes() const { return {}; }

  WeightStore& weights;
  // Of the run that is under way. What the backend compiles stops at it, as soon as it can.
  Deadline deadline;
  StateBinding state;  // Of that run too.
};

}  // namespace staffa
