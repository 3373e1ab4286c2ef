// The matrix unit's one kernel. It is scalar code, and a skel for v66 has none of it.
#include "kernels/kernels.h"

#if __HEXAGON_ARCH__ >= 68

#include "matrix/instructions.h"

namespace staffa::dsp {
namespace {

// One pass, in addresses.
struct Sweep {
  const uint32_t* steps;
  uint32_t step_count;
  uint32_t reach;
  uint32_t input;
  uint32_t weights;
  uint32_t tables;
  uint32_t output;
};

template <MatrixStore kStore, bool kLoadsTable>
[[gnu::always_inline]] inline void store_tile(uint32_t tile, uint32_t tables, uint32_t byte_pitch) {
  using enum hmx::Store;
  constexpr uint32_t kLast = stores_per_tile(kStore) - 1;
#pragma unroll
  for (uint32_t byte = 0; byte != kLast; ++byte) {
    hmx::load_table(tables + byte * kScaleTableBytes);
    hmx::store<kKeptByte>(tile + byte * byte_pitch);
  }
  if constexpr (kLoadsTable) hmx::load_table(tables + kLast * kScaleTableBytes);
  constexpr hmx::Store kCodesStore = kStore == MatrixStore::kWideCodes ? kWideCodes : kCodes;
  hmx::store<is_raw(kStore) ? kLastByte : kCodesStore>(tile + kLast * byte_pitch);
}

// The host may still write the steps, so each is held to the reach that was checked. With `kSteps` they stay
// in registers; 0 stands for any number.
template <MatrixStore kStore, bool kShifted, bool kDeep, uint32_t kSteps>
[[gnu::always_inline]] inline void sweep_tiles(const MatrixProduct& product, const Sweep& sweep) {
  constexpr bool kLoadsTables = kDeep || is_raw(kStore);
  using Multiplier = hmx::Multiplier<kStore == MatrixStore::kWideCodes, kShifted, kDeep>;
  const uint32_t plane_pitch = product.plane_pitch;
  const uint32_t byte_pitch = product.byte_pitch;
  uint32_t input = sweep.input;
  uint32_t output = sweep.output;
  uint32_t offsets[kSteps > 0 ? kSteps : 2];
#pragma unroll
  for (uint32_t i = 0; i < sizeof(offsets) / sizeof(offsets[0]); ++i)
    offsets[i] = least(sweep.steps[i], sweep.reach) + (kSteps > 0 ? input : 0);
  if constexpr (!kLoadsTables) hmx::load_table(sweep.tables);

#pragma nounroll
  for (uint32_t tiles = product.tiles; tiles > 0; --tiles, input += kTileBytes, output += kTileBytes) {
    if constexpr (kSteps > 0) {
#pragma unroll
      for (uint32_t i = 0; i < kSteps; ++i)
        Multiplier::once(offsets[i], sweep.weights + i * Multiplier::kWeightBytes);
    } else {
      Multiplier::each(input, offsets[0], offsets[1], sweep.steps + 2, sweep.step_count, sweep.reach,
                       sweep.weights);
    }
    store_tile<kStore, kLoadsTables>(output, sweep.tables, byte_pitch);
    if constexpr (kDeep) {
      store_tile<kStore, true>(output + plane_pitch,
                               sweep.tables + stores_per_tile(kStore) * kScaleTableBytes, byte_pitch);
    }
    // Left to itself, clang works each address out in a packet of its own.
#pragma unroll
    for (uint32_t i = 0; i != kSteps; ++i) asm volatile("" : "+r"(offsets[i]));
#pragma unroll
    for (uint32_t i = 0; i != kSteps; ++i) offsets[i] += kTileBytes;
  }
}

uint32_t address_of(const Worker& worker, Ref ref) { return reinterpret_cast<uintptr_t>(worker.at(ref)); }

template <MatrixStore kStore, bool kShifted, bool kDeep>
[[gnu::noinline]] void run_passes(const MatrixProduct& given, const Worker& worker) {
  constexpr uint32_t kPlanes = kDeep ? 2 : 1;
  const MatrixProduct product = given;
  __builtin_assume(product.tiles > 0 && product.pass_count > 0);
  const auto* passes = worker.at<const MatrixProduct::Pass>(product.passes);
  const auto* steps = worker.at<const uint32_t>(product.steps);
  const uint32_t input = address_of(worker, product.input);
  Sweep sweep{.weights = address_of(worker, product.weights),
              .tables = address_of(worker, product.tables),
              .output = address_of(worker, product.output)};
  uint32_t steps_left = product.weight_blocks / kPlanes;
  hmx::clear_accumulators();
  for (uint32_t p = 0; p < product.pass_count; ++p) {
    const MatrixProduct::Pass pass = passes[p];
    const uint32_t first = least(pass.first_step, product.step_count);
    const uint32_t start = least(pass.start, product.reach);
    sweep.steps = steps + first;
    sweep.step_count = least(pass.steps, least(product.step_count - first, steps_left));
    sweep.input = input + start;
    sweep.reach = product.reach - start;
    // Depthwise layers of 3 by 3, and pointwise ones of few channels.
    if (kShifted && !kDeep && sweep.step_count == 9) {
      sweep_tiles<kStore, kShifted, kDeep, 9>(product, sweep);
    } else if (!kShifted && !kDeep && sweep.step_count == 1) {
      sweep_tiles<kStore, kShifted, kDeep, 1>(product, sweep);
    } else if (!kShifted && !kDeep && sweep.step_count == 2) {
      sweep_tiles<kStore, kShifted, kDeep, 2>(product, sweep);
    } else if (sweep.step_count > 0) {
      sweep_tiles<kStore, kShifted, kDeep, 0>(product, sweep);
    }
    steps_left -= sweep.step_count;
    sweep.weights += sweep.step_count * kPlanes * kWeightBlockBytes;
    sweep.tables += kPlanes * stores_per_tile(kStore) * kScaleTableBytes;
    sweep.output += kPlanes * product.plane_pitch;
  }
  // Stores finish in the background, and a load waits for them.
  const uint32_t last_tile = sweep.output - product.plane_pitch + (product.tiles - 1) * kTileBytes +
                             (stores_per_tile(kStore) - 1) * product.byte_pitch;
  [[maybe_unused]] const uint8_t stored = *reinterpret_cast<const volatile uint8_t*>(last_tile);
}

template <MatrixStore kStore>
void run_storing(const MatrixProduct& product, const Worker& worker) {
  if (product.shifts != 0)
    return (product.is_deep != 0 ? run_passes<kStore, true, true> : run_passes<kStore, true, false>)(product,
                                                                                                     worker);
  (product.is_deep != 0 ? run_passes<kStore, false, true> : run_passes<kStore, false, false>)(product,
                                                                                              worker);
}

}  // namespace

void run(const MatrixProduct& product, const Worker& worker) {
  using enum MatrixStore;
  switch (product.store) {
    case kCodes:
      return run_storing<kCodes>(product, worker);
    case kWideCodes:
      return run_storing<kWideCodes>(product, worker);
    case kThreeBytes:
      return run_storing<kThreeBytes>(product, worker);
    case kFourBytes:
      return run_storing<kFourBytes>(product, worker);
    case kUnset:
      return;
  }
}

}  // namespace staffa::dsp

#else

// This skel never gets the unit, so no program that needs it starts.
void staffa::dsp::run(const MatrixProduct&, const Worker&) { __builtin_trap(); }

#endif
