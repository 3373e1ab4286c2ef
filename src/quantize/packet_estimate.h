// What widening costs: a rough count of the DSP's packets, from the loops of its kernels.
#pragma once

#include "quantize/activations.h"
#include "quantize/scaled_copies.h"

namespace staffa {

class PacketEstimate {
 public:
  // For one sample. It refers to its arguments.
  PacketEstimate(const Graph& graph, const Activations& activations, const ScaledCopies& copies,
                 const Extents& extents);

  // With 8 bits throughout.
  double narrow_packets() const { return narrow_packets_; }
  // `precisions` ends as it began.
  double added_packets(const Setting& setting, Precisions& precisions) const;

  // Multiply-accumulates, with one for each element that is made without any.
  double work(const Node& node) const;
  // The nodes that read or write a group's tensors.
  const std::set<size_t>& neighbours(ValueId leader) const { return neighbours_.at(leader); }

 private:
  double elements(ValueId id) const;
  double depth(const Node& node) const;
  double packets(size_t index, const Precisions& precisions) const;
  double layer_packets(size_t index, const Precisions& precisions) const;

  const Graph& graph_;
  const Activations& activations_;
  const ScaledCopies& copies_;
  const Extents& extents_;
  std::map<ValueId, std::set<size_t>> neighbours_;
  double narrow_packets_ = 1;
};

}  // namespace staffa
