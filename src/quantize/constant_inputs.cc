#include "quantize/constant_inputs.h"

namespace staffa {

std::map<Part, std::string> find_unknown_ranges(const Candidate& candidate, const std::set<Part>& stated,
                                                bool promises_target, bool has_enough_samples,
                                                std::vector<std::string>& warnings) {
  const Graph& graph = candidate.graph();
  const Activations& activations = candidate.activations();
  const std::set<Part> open(candidate.groups().begin(), candidate.groups().end());
  std::map<Part, std::string> unknown;
  for (const auto& [input, tensor] : activations.roles().entries) {
    // The model itself gives such a state its values.
    if (activations.is_state(tensor)) continue;
    const Range& seen = candidate.extents().at(tensor).range_of_all;
    const Part group = Part::group(activations.leader(tensor));
    if (seen.width() != 0 || stated.contains(group) || !open.contains(group)) continue;
    const std::string fact = concat("input ", quote(input), " is ", seen.low,
                                    " throughout calibration, so its range is not known");
    const std::string remedy =
        ". Give samples in which it has its real values, or make it a stream's state with --state "
        "OUTPUT=INPUT";
    if (!promises_target || (!has_enough_samples && seen.low != 0)) {
      warnings.push_back(fact + remedy);
      continue;
    }
    std::vector<bool> follows(graph.values.size());
    follows[tensor] = true;
    follows = find_downstream(graph, std::move(follows));
    const auto is_affected_layer = [&](const Node& node) {
      return follows[node.outputs[0]] && (is_layer(node) || !node.subgraphs.empty());
    };
    for (ValueId id = 0; id < std::ssize(follows); ++id) {
      if (follows[id] && activations.has(id) && open.contains(Part::group(activations.leader(id))))
        unknown.emplace(Part::group(activations.leader(id)), fact);
    }
    if (std::ranges::any_of(graph.nodes, is_affected_layer)) {
      fail(Status::kInvalidArgument, fact, remedy,
           ". If it never has another value, say so with --precision ",
           quote(candidate.label(Part::group(tensor)) + "=16"));
    }
  }
  return unknown;
}

}  // namespace staffa
