// A convolution's weights, packed into panels. The panels are counted over all groups.
#pragma once

#include "backends/cpu/conv_terms.h"
#include "backends/cpu/packed_weights.h"
#include "backends/cpu/panels.h"
#include "backends/cpu/window_pieces.h"

namespace staffa::cpu {

class ConvPanels {
 public:
  // `terms` is null for float32.
  ConvPanels(const LayerSpec& spec, Workers& workers, const Panels& panels, const WindowPieces& pieces,
             const ConvTerms* terms, Part part);

  int64_t bytes() const { return stored(checked_mul(panels_.bytes(), groups_)); }
  // Large weights that are multiplied as words stay bytes in memory, and are widened a panel at a time.
  bool keeps_bytes() const { return keeps_bytes_; }
  int64_t scratch_bytes() const { return keeps_bytes_ ? panels_.offset(1) : 0; }

  const std::byte* packed(int64_t group, int64_t panel) const {
    return weights_.get() + offset(group, panel);
  }
  const std::byte* ready(int64_t group, int64_t panel, std::byte* scratch) const;

 private:
  int64_t stored(int64_t bytes) const { return keeps_bytes_ ? bytes / 2 : bytes; }
  int64_t offset(int64_t group, int64_t panel) const {
    return stored(group * panels_.bytes() + panels_.offset(panel));
  }
  int64_t words_in(int64_t panel) const { return (panels_.offset(panel + 1) - panels_.offset(panel)) / 2; }
  void pack(const LayerSpec& spec, Workers& workers, const WindowPieces& pieces, const ConvTerms* terms,
            Part part, std::byte* packed) const;

  const Microkernels& kernels_;
  Panels panels_;
  int64_t groups_;
  bool keeps_bytes_;
  PackedWeights weights_;
};

}  // namespace staffa::cpu
