// Chooses, by their estimated cost, the nodes that work on planar tensors, and the gaps between their rows.
#pragma once

#include <functional>
#include <map>

#include "backends/hexagon/planar/planar_tensor.h"

namespace staffa::hexagon {

class PlanarBuilder;

// How a node would work on planar tensors. Estimates are the packets of all workers.
struct PlanarOption {
  bool is_open() const { return compile != nullptr; }

  double packets = 0;
  double dense_packets = 0;        // What the node's other rule would take.
  std::vector<bool> reads_planes;  // For each of its activations.
  bool writes_dense = false;
  bool is_view = false;  // Its output is some of its input's planes.
  // The pixels that it needs between rows.
  int64_t input_gap = 0;
  int64_t output_gap = 0;
  std::function<void(PlanarBuilder&)> compile;
};

// The rules. An option refers to its node, and is not open if they have no way to do it.
PlanarOption convolution_on_planes(const Graph& graph, const Node& node);
PlanarOption average_on_planes(const Graph& graph, const Node& node);
PlanarOption max_pool_on_planes(const Graph& graph, const Node& node);
PlanarOption elementwise_on_planes(const Graph& graph, const Node& node);
PlanarOption concat_on_planes(const Graph& graph, const Node& node);
PlanarOption move_on_planes(const Graph& graph, const Node& node);
PlanarOption transposition_on_planes(const Graph& graph, const Node& node);

class PlanarPlan {
 public:
  // It leaves out the nodes for which `is_elsewhere` holds.
  PlanarPlan(const Subgraph& subgraph, const Target& target, const Matcher& matcher,
             const std::function<bool(const Node&)>& is_elsewhere);

  // Null for a node that works on other tensors.
  const PlanarOption* option_for(const Node& node) const {
    return is_chosen_[matcher_.index_of(node)] ? &options_[matcher_.index_of(node)] : nullptr;
  }
  bool has_estimate_of(const Node& node) const { return options_[matcher_.index_of(node)].is_open(); }
  // Of all such nodes, and of the copies between the two layouts.
  double packets() const { return packets_; }

  // These are for a value that some chosen node has as planes. The tensor has no place yet.
  PlanarTensor outline_of(ValueId id) const;
  int64_t last_use(ValueId id) const;
  bool is_wanted_dense(ValueId id) const;

 private:
  // Of the nodes that read the value's planes if they are chosen. Nothing stands for any other reader.
  std::vector<std::optional<size_t>> readers_of(ValueId id) const;
  void choose();

  const Subgraph& subgraph_;
  const Matcher& matcher_;
  std::vector<PlanarOption> options_;
  std::vector<bool> is_chosen_;
  std::map<int64_t, int64_t> gaps_;  // By the width of the image, so that tensors of one width match.
  double packets_ = 0;
};

}  // namespace staffa::hexagon
