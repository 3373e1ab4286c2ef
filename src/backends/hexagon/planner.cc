#include "backends/hexagon/planner.h"

#include "backends/hexagon/matrix/overlap.h"
#include "backends/hexagon/matrix/packed_products.h"
#include "backends/hexagon/matrix/tile_builder.h"
#include "backends/hexagon/planar/planar_builder.h"
#include "backends/hexagon/user_rule.h"

namespace staffa::hexagon {
namespace {

std::string reason_without_unit(const Graph& graph, const Target& target, const Node& node) {
  const std::string objection =
      PackedProducts::objection_to(graph, node, target).value_or("its tiles serve other layers");
  if (!objection.empty()) return not_on_unit(objection);
  const bool matters =
      !target.why_no_matrix_unit.empty() && is_one_of(node.op, Op::kFixedConv, Op::kFixedMatMul);
  return matters ? not_on_unit(target.why_no_matrix_unit) : "";
}

}  // namespace

PlannedProgram plan_program(const Subgraph& subgraph, const Target& target, WeightStore& store,
                            const std::function<uint32_t(const Node&)>& library_for) {
  ProgramBuilder builder(subgraph, target, store);
  const PlanarPlan on_planes(subgraph, target, builder.matcher(), [](const Node&) { return false; });
  std::optional<TilePlan> plan;
  std::optional<PlanarPlan> beside_tiles;
  std::optional<TileBuilder> tiles;
  if (target.matrix_unit && plan.emplace(subgraph, target, store, builder.matcher(), on_planes).uses_unit()) {
    beside_tiles.emplace(plan->plan_for_the_rest());
    tiles.emplace(builder, *plan, subgraph.nodes);
  }
  PlanarBuilder planar(builder, beside_tiles ? *beside_tiles : on_planes, subgraph.nodes);
  const auto is_packed_on_unit = [&](const Node& node) {
    return !tiles && !PackedProducts::objection_to(subgraph.graph, node, target);
  };
  std::optional<PackedProducts> packed;
  if (std::ranges::any_of(subgraph.nodes, is_packed_on_unit)) packed.emplace(builder);
  // A user's operator is promised the start of VTCM, in one page.
  if (!tiles && !packed && std::ranges::count(subgraph.nodes, Op::kUdoCall, &Node::op) == 0)
    builder.keep_tensors_in_vtcm();

  std::vector<NodeChoice> choices;
  const auto compile = [&](const Node& node) {
    const TileOption* option = plan ? plan->option_for(node) : nullptr;
    choices.push_back({"hvx", plan && node.op != Op::kPackedMatMul
                                  ? plan->reason_for(node)
                                  : reason_without_unit(subgraph.graph, target, node)});
    if (packed && is_packed_on_unit(node)) {
      choices.back() = {"hmx"};
      packed->compile(node);
    } else if (tiles && option != nullptr) {
      choices.back().method = option->uses_unit ? "hmx" : "hvx-tiles";
      tiles->compile(node);
    } else if (planar.plan().option_for(node) != nullptr) {
      choices.back().method = "hvx-planes";
      planar.compile(node);
    } else if (node.op == Op::kUdoCall) {
      compile_user_call(builder, node, library_for(node));
    } else if (subgraph.graph.output(node).bytes() == 0) {
      builder.place_output(node);
    } else if (!builder.matcher().is_taken(node)) {
      choose_rule(subgraph.graph, node).compile(builder, node);
    }
    builder.end_node(node);
  };
  for (const Node& node : subgraph.nodes)
    with_context([&] { return describe(node); }, [&] { compile(node); });

  Program program = std::move(builder).finish();
  if (tiles || packed) overlap_commands(program, target.hvx_units);
  if (tiles) tiles->vtcm().finish(program);
  if (packed) packed->vtcm().finish(program);
  return {std::move(program), std::move(choices)};
}

}  // namespace staffa::hexagon
