// A calibrated model, from which a file can be made with any precisions.
#pragma once

#include "quantize/packet_estimate.h"
#include "quantize/weights.h"

namespace staffa {

class Candidate {
 public:
  // It refers to its arguments. Weights are rounded when they are first needed.
  Candidate(const ModelFile& exact, Activations& activations, const ScaledCopies& copies,
            const Extents& extents, LayerInputs inputs, bool corrects_bias, Workshop& workshop);

  const ModelFile& exact() const { return exact_; }
  const Graph& graph() const { return exact_.graph; }
  const Activations& activations() const { return activations_; }
  Activations& activations() { return activations_; }
  const Extents& extents() const { return extents_; }
  const PacketEstimate& estimate() const { return estimate_; }

  // The parts whose precision is open to choice.
  const std::vector<Part>& groups() const { return groups_; }
  const std::vector<Part>& layers() const { return layers_; }
  bool has_copies(Part group) const { return copied_groups_.contains(group.index); }
  bool computes_on_codes(size_t layer, const Precisions& precisions) const;
  std::string label(Part part) const;

  // Both number their values as the exact model does.
  ModelFile build(const Precisions& precisions);
  // The float32 model, with only those parts rounded.
  ModelFile probe(std::span<const Setting> settings);

 private:
  const RoundedWeights& weights_of(size_t layer, Precision precision);
  ValueId add_rounded_copy(Graph& graph, ValueId id) const;

  const ModelFile& exact_;
  Activations& activations_;
  const ScaledCopies& copies_;
  const Extents& extents_;
  LayerInputs inputs_;
  bool corrects_bias_;
  Workshop& workshop_;
  PacketEstimate estimate_;
  Uses index_;
  std::vector<Part> groups_;
  std::vector<Part> layers_;
  std::set<ValueId> copied_groups_;
  std::set<size_t> copy_readers_;
  std::map<std::pair<size_t, Precision>, RoundedWeights> rounded_;  // kScaled is for a reader of a copy.
};

}  // namespace staffa
