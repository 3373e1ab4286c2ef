// Runs a graph on whatever inputs come, and keeps what it compiled for the last few sets of shapes.
//
// Most graphs are one plan for a set of input shapes. Where a size or a branch depends on data, a stage plans
// as far as shapes are known, and hands the rest to a program of its own. That one takes the deciding values
// as keys: their bytes select its stage as shapes do, and are constants within it.
#pragma once

#include <list>

#include "runtime/binding.h"
#include "runtime/plan.h"

namespace staffa {

using Views = std::span<const TensorView>;

// What one run shares with all of its stages.
struct Run {
  Cost cost;
  int64_t loop_turns = 0;
  uint64_t profile = 0;  // When not 0, nodes are timed, and their costs kept under this number.
};

class Stage;
class LoopRunner;

class Program {
 public:
  // `is_key` has an entry for each input. `runtimes` outlive the program.
  Program(Graph graph, std::vector<bool> is_key, std::span<const Runtime> runtimes,
          BufferType buffer_type = BufferType::kFloat);

  const Graph& graph() const { return graph_; }

  // The inputs are dense. One whose type is not the graph's holds codes. Only keys need data.
  const std::shared_ptr<Stage>& stage_for(Views inputs, const std::vector<bool>& coded_outputs);

  int64_t stages_made() const { return stages_made_; }
  // Of the stage that was used last; without one, of nodes that are not placed yet.
  void report(uint64_t profile, Report& report) const;

 private:
  Graph graph_;
  std::vector<bool> is_key_;
  std::span<const Runtime> runtimes_;
  BufferType buffer_type_;
  int64_t stages_made_ = 0;
  std::list<std::shared_ptr<Stage>> stages_;  // The most recently used comes first.
};

class Stage {
 public:
  Stage(Graph graph, const std::vector<bool>& is_key, Views inputs, std::vector<bool> coded_outputs,
        std::span<const Runtime> runtimes, BufferType buffer_type);
  ~Stage();
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  bool serves(Views inputs, const std::vector<bool>& coded_outputs) const;
  Plan& plan() { return *plan_; }
  // If so, the plan's outputs are the program's.
  bool is_last() const { return rest_ == nullptr; }

  // The results are valid until the program's next run.
  Views run(Views inputs, Run& run);
  void report(uint64_t profile, Report& report) const;

 private:
  struct Input {
    Type type;
    Shape shape;
    std::optional<Tensor> key;
  };
  // Where a loop or the rest of the program gets one of its inputs.
  struct Source {
    enum Kind : uint8_t { kInput, kPlan, kLoop } kind;
    size_t index;
    size_t loop = 0;
  };
  struct Feed {
    std::vector<Source> sources;
    std::vector<TensorView> views;
  };

  // Takes the nodes that wait for data out of `graph`, and makes its outputs what they need.
  void split_off_rest(Graph& graph, std::span<const Runtime> runtimes, BufferType buffer_type);
  Views gather(Feed& feed, Views inputs) const;

  std::vector<Input> inputs_;
  std::vector<bool> coded_outputs_;
  std::unique_ptr<Plan> plan_;
  std::vector<TensorView> plan_outputs_;
  std::vector<std::pair<std::unique_ptr<LoopRunner>, Feed>> loops_;
  std::unique_ptr<Program> rest_;
  Feed rest_feed_;
  uint64_t profile_ = 0;
  std::vector<Cost> costs_;
};

}  // namespace staffa
