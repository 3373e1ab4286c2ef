// Products of float32 rows and packed weights on the matrix unit, for a program that has no other tiles.
#pragma once

#include "backends/hexagon/matrix/vtcm.h"

namespace staffa::hexagon {

class PackedProducts {
 public:
  // Why the unit does not do the node; nothing if it does. It is empty where there is no choice.
  static std::optional<std::string> objection_to(const Graph& graph, const Node& node, const Target& target);

  explicit PackedProducts(ProgramBuilder& builder);

  void compile(const Node& node);
  const Vtcm& vtcm() const { return vtcm_; }

 private:
  dsp::MakeUnitRows rounded_rows(const Node& node, int64_t first, int64_t count);
  void multiply(const Node& node, const dsp::MakeUnitRows& rows, dsp::Ref output);
  void fill_in_lists(dsp::MatrixProduct& product);

  ProgramBuilder& builder_;
  VtcmShares shares_;
  Vtcm vtcm_;
  // The tensor whose rows lie in VTCM, if they all do. Consecutive products often have the same.
  ValueId rounded_ = kNoValue;
  // The passes and the steps of a product, by the numbers of its passes, steps and tiles.
  std::map<std::array<uint32_t, 3>, std::pair<dsp::Ref, dsp::Ref>> lists_;
};

}  // namespace staffa::hexagon
