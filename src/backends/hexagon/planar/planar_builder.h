// What the rules that work on planes use to write their commands: it places planar tensors, and copies
// between them and dense ones.
#pragma once

#include "backends/hexagon/planar/planar_plan.h"

namespace staffa::hexagon {

// Estimates for those copies.
double packets_to_planes(const PlanarTensor& tensor);
double packets_to_dense(const PlanarTensor& tensor);

class PlanarBuilder {
 public:
  // The plan's nodes are taken from the other rules.
  PlanarBuilder(ProgramBuilder& builder, const PlanarPlan& plan, std::span<const Node> nodes);

  ProgramBuilder& program() const { return builder_; }
  const PlanarPlan& plan() const { return plan_; }

  void compile(const Node& node);

  // They are made if the value is only dense so far.
  PlanarTensor planes_of(ValueId id);
  // Makes room for a node's output. Where it only goes into a Concat, that may be its place there.
  PlanarTensor place_output(const Node& node);
  void alias_output(const Node& node, const PlanarTensor& view) { placed_[node.outputs[0]] = view; }
  // Room that lasts until the node ends.
  PlanarTensor scratch(const PlanarTensor& outline) { return placed(outline, builder_.step()); }

  // Has all bits set in the image's own pixels, after `lead_vectors`.
  struct Mask {
    dsp::Ref start;
    uint32_t vectors;
  };
  Mask mask_of(const PlanarTensor& tensor, int64_t lead_vectors);

 private:
  PlanarTensor placed(PlanarTensor outline, int64_t last_step);
  void write_dense(const Node& node);

  ProgramBuilder& builder_;
  const PlanarPlan& plan_;
  std::map<ValueId, PlanarTensor> placed_;
  std::map<std::array<int64_t, 5>, Mask> masks_;
};

}  // namespace staffa::hexagon
