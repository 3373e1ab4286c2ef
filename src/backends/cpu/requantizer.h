// Turns a layer's integer sums into codes.
#pragma once

#include "backends/cpu/simd/microkernels.h"

namespace staffa::cpu {

class Requantizer {
 public:
  // A layer's whole sum is the total of several terms, each times 2 to the power of its place. The places do
  // not fall. `bias` may be empty, and is added once the total has lost `drop` bits.
  Requantizer(const Microkernels& kernels, std::span<const int32_t> places, int32_t drop,
              std::span<const int32_t> bias, std::span<const Rescale> rescale, OutputCodes codes);

  // The working memory for one term of a block.
  static int64_t term_bytes(int64_t elements);
  // Whether terms that are no larger than these stay within 32 bits for as long as they must.
  static bool can_join(std::span<const int32_t> places, int32_t drop, std::span<const int64_t> bounds);

  // Each term's sums are dense, and lie `term_bytes` after the last one's.
  void operator()(std::byte* sums, int64_t rows, int64_t first_channel, int64_t channels,
                  RowsOut output) const;
  OutputStage stage() const;

 private:
  const Microkernels* kernels_;
  std::vector<int32_t> places_;
  int32_t drop_;
  int64_t channels_;
  int64_t fold_;
  std::vector<int32_t> bias_;
  std::vector<int32_t> multipliers_;
  std::vector<int32_t> shifts_;
  Floats factors_;     // Empty unless all are exact.
  OutputStage stage_;  // Without its tables.
};

}  // namespace staffa::cpu
