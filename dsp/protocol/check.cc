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

// The size of the region, or 0 if it is not for such an access.
uint32_t room_for(const Access& access, const uint32_t (&region_bytes)[kRegionCount],
                  ResidentRegions residents) {
  const Region region = access.start.region;
  if (!is_resident(region)) return allows(region, access.use) ? region_bytes[index_of(region)] : 0;
  const uint32_t index = index_of(region) - kRegionCount;
  if (index >= residents.count) return 0;
  const ResidentRegion& own = residents.items[index];
  return access.use == Use::kReads || (access.use == Use::kWrites && own.is_written != 0) ? own.bytes : 0;
}

bool fits(const Access& access, uint32_t room) {
  return access.bytes > 0 && room <= kMaxRegionBytes && end_of(access) + kSlackBytes <= room &&
         (access.start.offset & (access.alignment - 1U)) == 0;
}

}  // namespace

bool is_safe(const Command& command, const uint32_t (&region_bytes)[kRegionCount], uint32_t workers,
             ResidentRegions residents) {
  const Footprint accesses = footprint(command, workers);
  for (const Access& access : accesses) {
    if (!fits(access, room_for(access, region_bytes, residents))) return false;
    for (const Access* earlier = accesses.begin(); earlier != &access; ++earlier) {
      if (collide(access, *earlier)) return false;
    }
  }
  return accesses.is_consistent();
}

}  // namespace staffa::dsp
