// The DSP that a program is planned for.
#pragma once

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>

#include "protocol/tile_commands.h"

namespace staffa::hexagon {

// The instructions that one MatrixProduct uses. Each such form is tested before any program has it.
struct MatrixForm {
  static constexpr size_t kCount = 12;

  // Three raw bytes are stored as four are.
  size_t index() const {
    const size_t kind = dsp::is_raw(store) ? 2 : static_cast<size_t>(store) - 1;
    return 4 * kind + (shifts ? 2 : 0) + (is_deep ? 1 : 0);
  }

  dsp::MatrixStore store;
  bool shifts;
  bool is_deep;
};

struct MatrixUnit {
  bool has(const MatrixForm& form) const { return right_forms[form.index()]; }

  std::bitset<MatrixForm::kCount> right_forms;
  int64_t page_bytes;      // No operand may lie in two pages of VTCM.
  bool is_forced = false;  // Every node that can work on tiles does, whatever that costs.
};

// When a node that could work on planar tensors does so.
enum class Planes : uint8_t { kCheapest, kAlways, kNever };

struct Target {
  int level;           // Of the skel, which may be older than the chip.
  uint32_t hvx_units;  // Each has a worker.
  int64_t vtcm_bytes;  // 0 where the DSP does not tell.
  std::optional<MatrixUnit> matrix_unit;
  std::string why_no_matrix_unit;  // Empty where none is wanted.
  Planes planes = Planes::kCheapest;
};

// Four HVX units do 512 multiply-adds in a cycle, in which DDR moves about 14 bytes.
constexpr int64_t kHvxMacsForDdrByte = 36;

// What a program without the matrix unit keeps tensors in: the VTCM that working memory is unlikely to need.
inline int64_t vtcm_for_tensors(const Target& target) {
  constexpr int64_t kWorkingBytes = 128 * 1024;  // For each worker.
  return std::max<int64_t>(target.vtcm_bytes - kWorkingBytes * target.hvx_units, 0);
}

// The size at which a residual block's three tensors fit their share of VTCM, or else the L2 cache.
inline int64_t fast_tensor_bytes(const Target& target, bool with_matrix_unit) {
  constexpr int64_t kL2Bytes = 1024 * 1024;
  return with_matrix_unit ? target.vtcm_bytes / 6 : std::max(vtcm_for_tensors(target), kL2Bytes) / 3;
}

}  // namespace staffa::hexagon
