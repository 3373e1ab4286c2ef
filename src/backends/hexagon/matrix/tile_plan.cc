#include "backends/hexagon/matrix/tile_plan.h"

#include "backends/hexagon/planar/planar_builder.h"

#include <numeric>
#include <set>

namespace staffa::hexagon {
namespace {

using Source = TileOption::Source;

// The estimates are rough, so tiles have to win by this much.
constexpr double kDenseDiscount = 0.9;

class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  size_t find(size_t item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }
  void unite(size_t a, size_t b) { parents_[find(a)] = find(b); }

 private:
  std::vector<size_t> parents_;
};

TileOption option_of(const PlanContext& context, const Node& node) {
  using enum Op;

  const auto has_pixels = [&](ValueId id) {
    const Value& value = context.graph.values[id];
    return value.holds_codes() && (!value.shape.empty() || node.op == kFixedMatMul) && value.bytes() > 0;
  };
  const auto are_all = [&](const auto& test) {
    return test(node.outputs[0]) && std::ranges::all_of(data_inputs(node), test);
  };
  const bool moves = is_one_of(node.op, kMaxPool, kConcat, kRearrange);
  const bool multiplies = is_one_of(node.op, kFixedConv, kFixedAveragePool, kFixedMatMul);
  if (!(moves || multiplies || is_elementwise_in_any_order(node.op)) || !are_all(has_pixels) ||
      (moves && !are_all([&](ValueId id) { return context.folds.of(id) == 1; }))) {
    return TileOption::refused("");
  }
  switch (node.op) {
    case kFixedConv:
      return convolution_on_tiles(context, node);
    case kFixedAveragePool:
      return average_on_tiles(context, node);
    case kFixedMatMul:
      return matmul_on_tiles(context, node);
    case kMaxPool:
      return max_pool_on_tiles(context, node);
    case kConcat:
      return concat_on_tiles(context, node);
    case kRearrange:
      return move_on_tiles(context, node);
    default:
      return elementwise_on_tiles(context, node);
  }
}

std::string about(double cycles) { return concat("about ", round_up(static_cast<int64_t>(cycles), 100)); }

}  // namespace

double likely_vectors(const Value& value) {
  const Extent extent = value.shape.size() == 4 ? Extent::of(value.shape) : Extent::flat(value.shape);
  const int64_t border = extent.height > 1 ? 1 : 0;
  return static_cast<double>(planes_for(channels_of(value)) * extent.images * extent.height *
                             ceil_div(extent.width + border, kVectorPixels));
}

double packets_to_tile(double vectors, int64_t channels, bool is_wide) {
  if (channels == kPlane) return vectors * (is_wide ? 4 : 2);
  return vectors * (channels > 2 * kPlane ? 4.5 : 6) * (is_wide ? 1.6 : 1);
}

double packets_to_untile(double vectors, int64_t channels, bool is_wide) {
  const double each = channels == kPlane ? 3 : 4.5 + 12.0 / static_cast<double>(planes_for(channels));
  return vectors * each * (is_wide ? 1.6 : 1);
}

TilePlan::TilePlan(const Subgraph& subgraph, const Target& target, WeightStore& store, const Matcher& matcher,
                   const PlanarPlan& on_planes)
    : context_{subgraph.graph, target, store, Folds(subgraph, matcher)},
      subgraph_(subgraph),
      matcher_(matcher),
      on_planes_(on_planes) {
  for (const Node& node : subgraph.nodes) {
    options_.push_back(
        with_context([&] { return describe(node); }, [&] { return option_of(context_, node); }));
    is_chosen_.push_back(options_.back().is_open());
    if (const PlanarOption* planar = on_planes.option_for(node)) {
      options_.back().dense_cycles =
          std::min(options_.back().dense_cycles, context_.cycles_for(planar->packets));
    }
  }
  if (target.matrix_unit.value().is_forced || target.planes != Planes::kCheapest) {
    settle();
    return;
  }
  // The search can stop short either way, so it goes once heeding the copies to planes and once not.
  std::vector<bool> best;
  double least_cycles = 0;
  for (const bool heeds_planes : {false, true}) {
    heeds_planes_ = heeds_planes;
    for (size_t i = 0; i < options_.size(); ++i) is_chosen_[i] = options_[i].is_open();
    settle();
    if (heeds_planes && is_chosen_ == best) break;
    const double cycles = drop_islands_that_lose();
    if (heeds_planes && cycles >= least_cycles) break;
    best = is_chosen_;
    least_cycles = cycles;
  }
  // The later search may have found a misfit that the earlier one could use.
  for (size_t i = 0; i < options_.size(); ++i) is_chosen_[i] = best[i] && options_[i].is_open();
  do {
    lay_out_grids();
  } while (drop_misfits());
}

void TilePlan::settle() {
  for (bool is_settled = false; !is_settled; is_settled = !drop_misfits()) {
    if (!context_.target.matrix_unit.value().is_forced) choose();
    lay_out_grids();
  }
}

PlanarPlan TilePlan::plan_for_the_rest() const {
  return {subgraph_, context_.target, matcher_,
          [&](const Node& node) { return option_for(node) != nullptr; }};
}

// An island changes the best layouts of the nodes round it, so each is weighed with those planned again.
double TilePlan::drop_islands_that_lose() {
  double cycles = all_cycles();
  for (const std::vector<size_t>& island : islands()) {
    for (const size_t i : island) is_chosen_[i] = false;
    const double without = all_cycles();
    for (const size_t i : island) is_chosen_[i] = without > cycles;
    cycles = std::min(cycles, without);
  }
  return cycles;
}

double TilePlan::all_cycles() const {
  // Small copies and layers keep fewer workers busy than their estimates assume.
  constexpr double kIslandCycles = 2200;
  const PlanarPlan rest = plan_for_the_rest();
  double total = context_.cycles_for(rest.packets()) + kIslandCycles * static_cast<double>(islands().size());
  for (size_t i = 0; i < options_.size(); ++i) {
    const TileOption& option = options_[i];
    if (is_chosen_[i]) total += option.cycles;
    if (!is_chosen_[i] && !rest.has_estimate_of(subgraph_.nodes[i])) total += option.dense_cycles;
  }
  for (ValueId id = 0; id < std::ssize(context_.graph.values); ++id) total += copying_cycles(id);
  return total;
}

bool TilePlan::drop_misfits() {
  bool has_dropped = false;
  for (size_t i = 0; i < options_.size(); ++i) {
    TileOption& option = options_[i];
    if (!is_chosen_[i] || !option.check) continue;
    option.refusal = option.check(outline_of(subgraph_.nodes[i].outputs[0]).grid);
    is_chosen_[i] = option.is_open();
    has_dropped = has_dropped || option.refusal;
  }
  return has_dropped;
}

bool TilePlan::is_made_as_tiles(ValueId id) const {
  const int64_t producer = matcher_.uses().producer(id);
  if (producer < 0 || !matcher_.covers(context_.graph.nodes[producer])) return false;
  const TileOption* option = option_for(context_.graph.nodes[producer]);
  return option != nullptr && !option->writes_dense;
}

TilePlan::Wishes TilePlan::wishes_for(ValueId id) const {
  Wishes wishes{.dense = std::ranges::count(subgraph_.outputs, id) > 0};
  for (const int64_t index : matcher_.uses().readers(id)) {
    const Node& reader = context_.graph.nodes[index];
    if (!matcher_.covers(reader)) continue;
    const TileOption* option = option_for(reader);
    for (size_t i = 0; i < reader.inputs.size(); ++i) {
      if (reader.inputs[i] != id) continue;
      const Source source =
          option != nullptr && i < option->sources.size() ? option->sources[i] : Source::kDense;
      if (source != Source::kAsItIs) (source == Source::kDense ? wishes.dense : wishes.tiles) = true;
    }
  }
  return wishes;
}

// Between its dense form and tiles.
double TilePlan::copying_cycles(ValueId id) const {
  const bool is_tiled = is_made_as_tiles(id);
  const Wishes wishes = wishes_for(id);
  if (!(is_tiled ? wishes.dense : wishes.tiles)) return 0;
  const Value value = folds().view_of(id);
  return PlanContext::kJoinCycles + context_.cycles_for((is_tiled ? packets_to_untile : packets_to_tile)(
                                        likely_vectors(value), channels_of(value), has_wide_codes(value)));
}

// Tiles reach planes only through the dense form. So a node on tiles among nodes on planes costs more copies.
double TilePlan::planar_copying_cycles(ValueId id) const {
  const auto is_planar = [&](int64_t index) {
    if (index < 0 || !matcher_.covers(context_.graph.nodes[index])) return false;
    const Node& node = context_.graph.nodes[index];
    return option_for(node) == nullptr && on_planes_.option_for(node) != nullptr;
  };
  const Value& value = context_.graph.values[id];
  if (!PlanarTensor::suits(value)) return 0;
  if (is_made_as_tiles(id)) {
    const bool copies = std::ranges::any_of(matcher_.uses().readers(id), is_planar);
    return copies ? context_.cycles_for(packets_to_planes(PlanarTensor::of(value, 1))) : 0;
  }
  const bool copies = is_planar(matcher_.uses().producer(id)) && wishes_for(id).tiles;
  return copies ? context_.cycles_for(packets_to_dense(PlanarTensor::of(value, 1))) : 0;
}

double TilePlan::cycles_of(std::span<const size_t> nodes) const {
  double total = 0;
  std::set<ValueId> touched;
  for (const size_t i : nodes) {
    total += is_chosen_[i] ? options_[i].cycles : kDenseDiscount * options_[i].dense_cycles;
    touched.insert(subgraph_.nodes[i].outputs[0]);
    for (const ValueId id : data_inputs(subgraph_.nodes[i])) touched.insert(id);
  }
  for (const ValueId id : touched)
    total += copying_cycles(id) + (heeds_planes_ ? planar_copying_cycles(id) : 0);
  return total;
}

bool TilePlan::flip_if_cheaper(std::span<const size_t> nodes) {
  const auto flip = [&] {
    for (const size_t i : nodes) is_chosen_[i].flip();
  };
  const double before = cycles_of(nodes);
  flip();
  if (cycles_of(nodes) < before - 1) return true;
  flip();
  return false;
}

// The sets of chosen nodes that pass tiles to each other, or share those of an input.
std::vector<std::vector<size_t>> TilePlan::islands() const {
  DisjointSets sets(context_.graph.values.size());
  for (size_t i = 0; i < options_.size(); ++i) {
    for (size_t input = 0; is_chosen_[i] && input < options_[i].sources.size(); ++input) {
      if (options_[i].sources[input] != Source::kDense)
        sets.unite(subgraph_.nodes[i].inputs[input], subgraph_.nodes[i].outputs[0]);
    }
  }
  std::map<size_t, std::vector<size_t>> by_set;
  for (size_t i = 0; i < options_.size(); ++i) {
    if (is_chosen_[i]) by_set[sets.find(subgraph_.nodes[i].outputs[0])].push_back(i);
  }
  std::vector<std::vector<size_t>> all;
  all.reserve(by_set.size());
  for (auto& [set, nodes] : by_set) all.push_back(std::move(nodes));
  return all;
}

// It starts with all that can be on tiles, and changes a node, a node and its reader, or a whole island while
// that lowers the cost.
void TilePlan::choose() {
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (size_t i = 0; i < options_.size(); ++i) {
      if (!options_[i].is_open()) continue;
      has_changed = flip_if_cheaper({&i, 1}) || has_changed;
      const Node* reader = matcher_.sole_reader(subgraph_.nodes[i].outputs[0]);
      const size_t next = reader != nullptr ? matcher_.index_of(*reader) : i;
      if (next != i && options_[next].is_open() && is_chosen_[next] == is_chosen_[i])
        has_changed = flip_if_cheaper(std::array{i, next}) || has_changed;
    }
    for (const std::vector<size_t>& island : islands()) has_changed = flip_if_cheaper(island) || has_changed;
  }
  // Tiles are only worth VTCM where the unit works on them.
  for (const std::vector<size_t>& island : islands()) {
    if (std::ranges::any_of(island, [&](size_t i) { return options_[i].uses_unit; })) continue;
    for (const size_t i : island) is_chosen_[i] = false;
  }
}

void TilePlan::lay_out_grids() {
  const std::vector<Value>& values = context_.graph.values;
  DisjointSets sets(values.size());
  for (size_t i = 0; i < options_.size(); ++i) {
    for (size_t input = 0; is_chosen_[i] && input < options_[i].sources.size(); ++input) {
      if (options_[i].sources[input] == Source::kSameGrid)
        sets.unite(subgraph_.nodes[i].inputs[input], subgraph_.nodes[i].outputs[0]);
    }
  }
  grid_of_.clear();
  grids_.clear();
  for (size_t id = 0; id < values.size(); ++id) grid_of_.push_back(sets.find(id));

  const auto add = [&](ValueId id, const std::optional<GridNeeds>& needs) {
    const Extent extent = Extent::of(folds().view_of(id).shape);
    SharedGrid& grid = grids_[grid_of_[id]];
    grid.needs.include({extent.height, extent.width});
    grid.needs.include(needs.value_or(GridNeeds()));
    grid.keeps_rows = grid.keeps_rows || needs;
  };
  for (size_t i = 0; i < options_.size(); ++i) {
    if (!is_chosen_[i]) continue;
    const Node& node = subgraph_.nodes[i];
    if (!options_[i].writes_dense) add(node.outputs[0], options_[i].needs);
    for (size_t input = 0; input < options_[i].sources.size(); ++input) {
      const Source source = options_[i].sources[input];
      const bool has_own =
          source == Source::kOwnGrid || (source == Source::kAsItIs && is_made_as_tiles(node.inputs[input]));
      if (has_own || source == Source::kSameGrid)
        add(node.inputs[input], has_own ? std::optional(GridNeeds()) : std::nullopt);
    }
  }
}

TileTensor TilePlan::outline_of(ValueId id) const {
  const Value value = folds().view_of(id);
  const SharedGrid& shared = grids_.at(grid_of_[id]);
  const Extent extent = shared.keeps_rows ? Extent::of(value.shape) : Extent::flat(value.shape);
  return {Grid::of(extent.images, shared.keeps_rows ? shared.needs : GridNeeds{1, extent.width}), extent,
          planes_for(channels_of(value)), has_wide_codes(value)};
}

int64_t TilePlan::last_use(ValueId id) const {
  int64_t last = 0;
  for (const int64_t index : matcher_.uses().readers(id)) {
    const Node& reader = context_.graph.nodes[index];
    if (matcher_.covers(reader) && option_for(reader) != nullptr)
      last = std::max<int64_t>(last, static_cast<int64_t>(matcher_.index_of(reader)));
  }
  return last;
}

std::string TilePlan::reason_for(const Node& node) const {
  const TileOption& option = options_[matcher_.index_of(node)];
  if (option.refusal) return option.refusal->empty() ? "" : not_on_unit(*option.refusal);
  const bool is_chosen = option_for(node) != nullptr;
  if (!option.uses_unit)
    return is_chosen ? "it works on the matrix unit's tiles, which saves copying them" : "";
  if (is_chosen) {
    return concat("the matrix unit takes ", about(option.cycles), " cycles, and HVX ",
                  about(option.dense_cycles));
  }
  return concat("HVX takes ", about(option.dense_cycles), " cycles, and the matrix unit ",
                about(option.cycles),
                option.cycles < option.dense_cycles ? " and copies to tiles and back" : "");
}

}  // namespace staffa::hexagon
