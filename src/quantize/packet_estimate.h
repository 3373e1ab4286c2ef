// What widening costs: a rough count of the DSP's packets, from the loops of its kernels.
#pragma once

#include "quantize/activations.h"

namespace staffa {

class PacketEstimate {
 public:
  // Over all samples. It refers to its arguments.
  PacketEstimate(const Graph& graph, const Activations& activations, const Extents& extents);

  double macs() const;
  // With 8 bits throughout.
  double narrow_packets() const;
  // For widening one more group.
  double added_packets(ValueId leader, const std::set<ValueId>& wide) const;

 private:
  double elements(ValueId id) const;
  double depth(const Node& node) const;
  double packets(const Node& node, const std::function<bool(ValueId)>& is_wide) const;

  const Graph& graph_;
  const Activations& activations_;
  const Extents& extents_;
  std::map<ValueId, std::set<const Node*>> neighbours_;  // For each leader, the nodes that touch its group.
};

}  // namespace staffa
