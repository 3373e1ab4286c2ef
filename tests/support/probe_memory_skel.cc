// Its one method runs the sweeps in its input buffer.
#include "probe_memory.h"
#include "skel/imports.h"

namespace {

using namespace staffa::dsp;
using probe::Access;

union Argument {
  struct {
    const probe::Sweep* sweeps;
    uint32_t bytes;
  } buffer;
  uint64_t handle;
};

#define EACH(instructions)                                                                           \
  asm volatile("loop1(1f, %[count])\n1:" instructions "\n{ %[at] = add(%[at], %[stride]) }:endloop1" \
               : [at] "+&r"(at)                                                                      \
               : [count] "r"(sweep.count), [stride] "r"(sweep.stride), [wait] "r"(sweep.wait - 2)    \
               : "r28", "v0", "lc0", "sa0", "lc1", "sa1", "memory")

[[gnu::noinline]] void run(const probe::Sweep sweep, uint8_t* at) {
  switch (sweep.access) {
    // NOLINTNEXTLINE(bugprone-branch-clone): their assembly differs.
    case Access::kScalarLoads:
      EACH("r28 = memw(%[at])");
      return;
    case Access::kFetchedScalarLoads:
      EACH("dcfetch(%[at] + #64)\nloop0(2f, %[wait])\n2: { nop }:endloop0\nr28 = memw(%[at] + #64)");
      return;
    case Access::kVectorLoads:
      EACH("v0 = vmem(%[at])");
      return;
    case Access::kUnalignedLoads:
      EACH("v0 = vmemu(%[at])");
      return;
    case Access::kVectorStores:
      EACH("vmem(%[at]) = v0");
      return;
    case Access::kUnalignedStores:
      EACH("vmemu(%[at]) = v0");
      return;
    case Access::kFetchBox:
      return __builtin_HEXAGON_Y5_l2fetch(
          at, static_cast<int64_t>(uint64_t{sweep.stride} << 32 | 128 << 16 | sweep.count));
    case Access::kFetchShortBox:
      return __builtin_HEXAGON_Y4_l2fetch(at,
                                          static_cast<int32_t>(sweep.stride << 16 | 128 << 8 | sweep.count));
    case Access::kWait:
      EACH("");
      return;
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int probe_invoke(uint64_t memory, uint32_t scalars,
                                                           Argument* arguments) {
  if (scalars >> 24 == 0) {
    const auto block = reinterpret_cast<uintptr_t>(__wrap_malloc(probe::kMemoryBytes + 128));
    arguments[2].handle = (block + 127) & ~127U;
    return 0;
  }
  ResourceAttributes attributes;
  compute_resource_attr_init(&attributes);
  compute_resource_attr_set_vtcm_param(&attributes, 65536, 0);
  const uint32_t lease = compute_resource_acquire(&attributes, 0);
  auto* const vtcm = static_cast<uint8_t*>(compute_resource_attr_get_vtcm_ptr(&attributes));
  const auto [sweeps, bytes] = arguments->buffer;
  for (uint32_t i = 0; i < bytes / sizeof(probe::Sweep); ++i)
    run(sweeps[i], (sweeps[i].in_vtcm != 0 ? vtcm : reinterpret_cast<uint8_t*>(memory)) + sweeps[i].start);
  return compute_resource_release(lease);
}
