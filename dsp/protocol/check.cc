#include "protocol/check.h"

#include "protocol/footprint.h"

namespace staffa::dsp {
namespace {

bool allows(Region region, Use use) {
  if (use == Use::kReads) return !is_output(region) && region != Region::kFast;
  return region == Region::kArena || (use == Use::kWrites ? is_output(region) : region == Region::kFast);
}

uint64_t end_of(const Access& access) { return uint64_t{access.start.offset} + access.bytes; }

bool fits(const Access& access, const uint32_t (&region_bytes)[kRegionCount]) {
  const uint32_t region = index_of(access.start.region);
  return access.bytes > 0 && region < kRegionCount && region_bytes[region] <= kMaxRegionBytes &&
         end_of(access) + kSlackBytes <= region_bytes[region] &&
         (access.start.offset & (access.alignment - 1U)) == 0;
}

bool collide(const Access& a, const Access& b) {
  return (a.use != Use::kReads || b.use != Use::kReads) && a.start.region == b.start.region &&
         a.start.offset < end_of(b) && b.start.offset < end_of(a);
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
