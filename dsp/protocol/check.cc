#include "protocol/check.h"

#include "protocol/footprint.h"

namespace staffa::dsp {
namespace {

bool allows(Region region, Use use) {
  if (use == Use::kReads) return !is_output(region);
  if (region == Region::kArena || region == Region::kFast) return true;
  return use == Use::kWrites && (is_output(region) || region == Region::kTiles ||
                                 region == Region::kNextState || region == Region::kKeptState);
}

bool fits(const Access& access, const uint32_t (&region_bytes)[kRegionCount]) {
  const uint32_t region = index_of(access.start.region);
  return access.bytes > 0 && region < kRegionCount && region_bytes[region] <= kMaxRegionBytes &&
         end_of(access) + kSlackBytes <= region_bytes[region] &&
         (access.start.offset & (access.alignment - 1U)) == 0;
}

}  // namespace

bool is_safe(const Command& command, const uint32_t (&region_bytes)[kRegionCount], uint32_t workers) {
  const Footprint accesses = footprint(command, workers);
  for (const Access& access : accesses) {
    if (!allows(access.start.region, access.use) || !fits(access, region_bytes)) return false;
    for (const Access* earlier = accesses.begin(); earlier != &access; ++earlier) {
      if (collide(access, *earlier)) return false;
    }
  }
  return accesses.is_consistent();
}

}  // namespace staffa::dsp
