// Chooses, by their estimated cost, the nodes that work on tiles, and lays out the grids of their tensors.
#pragma once

#include "backends/hexagon/estimates.h"
#include "backends/hexagon/matrix/folds.h"
#include "backends/hexagon/planar/planar_plan.h"
#include "backends/hexagon/rule_table.h"

namespace staffa::hexagon {

class TileBuilder;

// What a rule knows when it estimates.
struct PlanContext {
  // Estimates are in issue cycles, as docs/dsp.md defines them.
  static constexpr double kJoinCycles = 350;

  // Of packets that the workers share.
  double cycles_for(double packets) const { return 2 * packets / target.hvx_units; }

  const Graph& graph;
  const Target& target;
  WeightStore& store;
  Folds folds;
};

// How a node would work on tiles.
struct TileOption {
  enum class Source : uint8_t {
    kSameGrid,  // Tiles on the output's grid.
    kOwnGrid,   // Tiles on any grid that keeps rows apart.
    kAsItIs,    // Those, or else the dense form.
    kDense,
  };

  bool is_open() const { return !refusal && compile; }
  static TileOption refused(std::string why) { return {.refusal = std::move(why)}; }

  Refusal refusal;
  double cycles = 0;
  double dense_cycles = 0;      // What the node's other rule would take.
  std::vector<Source> sources;  // For each of its activations.
  bool uses_unit = false;
  bool writes_dense = false;
  std::optional<GridNeeds> needs;  // Absent when it does not matter where a row ends.
  // Other nodes may make its output's grid larger than it asked for. This need not be set.
  std::function<Refusal(const Grid&)> check;
  // It is left empty where even a lower bound, which `cycles` then holds, shows that HVX is faster.
  std::function<void(TileBuilder&)> compile;
};

// The rules. An option refers to its node.
TileOption convolution_on_tiles(const PlanContext& context, const Node& node);
TileOption average_on_tiles(const PlanContext& context, const Node& node);
TileOption matmul_on_tiles(const PlanContext& context, const Node& node);
TileOption mean_on_tiles(const PlanContext& context, const Node& node);
TileOption max_pool_on_tiles(const PlanContext& context, const Node& node);
TileOption elementwise_on_tiles(const PlanContext& context, const Node& node);
TileOption concat_on_tiles(const PlanContext& context, const Node& node);
TileOption move_on_tiles(const PlanContext& context, const Node& node);

// The vectors of 128 codes that a value is likely to have as tiles.
double likely_vectors(const Value& value);
// Estimates of packets, for copying `vectors` of 128 codes to tiles or from them.
double packets_to_tile(double vectors, int64_t channels, bool is_wide);
double packets_to_untile(double vectors, int64_t channels, bool is_wide);

inline std::string not_on_unit(const std::string& why) { return "not on the matrix unit: " + why; }

class TilePlan {
 public:
  // The target has a matrix unit.
  // `on_planes` is the plan that HVX would follow alone. It outlives this one.
  TilePlan(const Subgraph& subgraph, const Target& target, WeightStore& store, const Matcher& matcher,
           const PlanarPlan& on_planes);

  PlanarPlan plan_for_the_rest() const;

  const Folds& folds() const { return context_.folds; }
  bool uses_unit() const { return std::ranges::count(is_chosen_, true) > 0; }
  // Null for a node that works on dense tensors.
  const TileOption* option_for(const Node& node) const {
    return is_chosen_[matcher_.index_of(node)] ? &options_[matcher_.index_of(node)] : nullptr;
  }
  // Why the node runs where it does. It is empty if the matrix unit has no bearing on that.
  std::string reason_for(const Node& node) const;

  bool is_made_as_tiles(ValueId id) const;
  // These are for a value that some chosen node has as tiles. The tensor has no place yet.
  TileTensor outline_of(ValueId id) const;
  int64_t last_use(ValueId id) const;
  bool is_wanted_dense(ValueId id) const { return wishes_for(id).dense; }

 private:
  struct Wishes {
    bool dense = false;
    bool tiles = false;
  };
  struct SharedGrid {
    GridNeeds needs;
    bool keeps_rows = false;
  };

  Wishes wishes_for(ValueId id) const;
  double copying_cycles(ValueId id) const;
  double planar_copying_cycles(ValueId id) const;
  double cycles_of(std::span<const size_t> nodes) const;
  bool flip_if_cheaper(std::span<const size_t> nodes);
  std::vector<std::vector<size_t>> islands() const;
  void choose();
  void settle();
  // These two give the estimate for the whole subgraph.
  double drop_islands_that_lose();
  double all_cycles() const;
  void lay_out_grids();
  bool drop_misfits();

  PlanContext context_;
  const Subgraph& subgraph_;
  const Matcher& matcher_;
  const PlanarPlan& on_planes_;
  std::vector<TileOption> options_;
  std::vector<bool> is_chosen_;
  bool heeds_planes_ = false;
  std::vector<size_t> grid_of_;  // For each value, an index into `grids_`.
  std::map<size_t, SharedGrid> grids_;
};

}  // namespace staffa::hexagon
