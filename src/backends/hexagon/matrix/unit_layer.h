// A layer with constant weights, as the matrix unit runs it.
#pragma once

#include "backends/hexagon/matrix/unit_windows.h"

namespace staffa::hexagon {

// From a channel's sum to its code. The outputs of a folded layer go through the channels several times.
struct LayerTerms {
  bool is_short() const { return !short_rescale.empty(); }
  // The bits that a raw sum loses, and what is added to it before that.
  int32_t dropped_bits() const { return is_short() ? (has_wide_sums() ? 8 : 0) : drop; }
  int64_t fine_bias(int64_t output, int64_t sum_of_steps) const {
    if (is_short()) return short_of(output).offset * (int64_t{1} << dropped_bits());
    return (bias.empty() ? 0 : bias[output % bias.size()]) * (int64_t{1} << drop) -
           input_zero_point * sum_of_steps;
  }
  const ShortRescale& short_of(int64_t output) const { return short_rescale[output % short_rescale.size()]; }
  const Rescale& rescale_of(int64_t output) const { return rescale[output % rescale.size()]; }
  // The unit then converts them as it does those of wide codes.
  bool has_wide_sums() const { return reads_wide || has_wide_weights; }

  bool reads_wide;
  bool has_wide_weights;
  int32_t input_zero_point;
  std::span<const int32_t> bias;  // It may be empty.
  std::span<const Rescale> rescale;
  int32_t drop;
  std::span<const ShortRescale> short_rescale;
  OutputCodes codes;
};

struct UnitLayer {
  // The keys of the other rules' entries in the store of weights have no negative part.
  enum KeyKind : int8_t { kBlocksKey = -1, kPackedKey = -2, kOnesKey = -3 };

  WeightStore::Key key_with(const Ints& more) const {
    WeightStore::Key longer = key;
    longer.insert(longer.end(), more.begin(), more.end());
    return longer;
  }
  int64_t operands() const { return dsp::is_raw(store) && terms.reads_wide ? 2 : 1; }
  int64_t products() const { return operands() * weights.digits; }

  void write(TileBuilder& tiles) const;

  const Node& node;
  UnitWindows windows;
  LayerWeights weights;
  WeightStore::Key key;  // Of all that the weights depend on.
  LayerTerms terms;
  std::shared_ptr<const WeightBlocks> blocks;
  dsp::MatrixStore store{};
};

}  // namespace staffa::hexagon
