#include "backends/cpu/tiers.h"

#include <hwy/targets.h>

#include "base/cpu_extensions.h"
#include "base/system.h"

namespace staffa::cpu {
namespace {

std::vector<Tier> find_tiers() {
  std::vector<Tier> tiers;
  [[maybe_unused]] const auto add = [&](std::string_view name, int64_t target, ByteProduct product) {
    Microkernels& kernels = tiers.emplace_back(Tier{name}).kernels;
    kernels.byte_product = product;
    for (const auto add_part :
         {add_products, add_block_products, add_sums, add_depthwise, add_pools, add_winograd, add_elementwise,
          add_code_arithmetic, add_code_functions, add_lines, add_code_lines, add_copies, add_attention}) {
      add_part(target, kernels);
    }
  };
  // Highway's own check is in libhwy.so, which times a clock for some milliseconds whenever it is loaded.
  [[maybe_unused]] const CpuExtensions& extensions = cpu_extensions();
#if HWY_ARCH_X86
  if (extensions.has_byte_dot) add("avx512-vnni", HWY_AVX3, ByteProduct::kDot);
  if (extensions.has_avx512) add("avx512", HWY_AVX3, ByteProduct::kNone);
  if (extensions.has_avx_vnni) add("avx2-vnni", HWY_AVX2, ByteProduct::kDot);
  if (extensions.has_avx2) add("avx2", HWY_AVX2, ByteProduct::kNone);
  if (extensions.has_sse4) add("sse4", HWY_SSE4, ByteProduct::kNone);
#elif HWY_ARCH_ARM_A64
  if (extensions.has_byte_matrix) add("neon-i8mm", HWY_NEON, ByteProduct::kMatrix);
  if (extensions.has_byte_dot) add("neon-dot", HWY_NEON, ByteProduct::kDot);
  add("neon", HWY_NEON, ByteProduct::kNone);
#endif
  tiers.push_back({"plain"});
  return tiers;
}

}  // namespace

const std::vector<Tier>& available_tiers() {
  static const std::vector<Tier> kTiers = find_tiers();
  return kTiers;
}

const Tier& chosen_tier() {
  const std::string wanted = environment_variable("STAFFA_CPU_TIER").value_or("");
  std::vector<std::string> names;
  for (const Tier& tier : available_tiers()) {
    if (wanted.empty() || tier.name == wanted) return tier;
    names.emplace_back(tier.name);
  }
  fail(Status::kInvalidArgument, "STAFFA_CPU_TIER is ", quote(wanted), ", and this machine has ",
       join(names, ", "));
}

}  // namespace staffa::cpu
