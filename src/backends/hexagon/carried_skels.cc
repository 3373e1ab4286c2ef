#include "backends/hexagon/carried_skels.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/paths.h"

namespace staffa::hexagon {

std::span<const CarriedSkel>& carried_skels() noexcept {
  static constinit std::span<const CarriedSkel> skels;
  return skels;
}

std::filesystem::path carried_skel_folder() {
  return carried_skels().empty() ? "" : std::filesystem::absolute(cache_folder()) / "skels";
}

// FastRPC reads the file in this process, on the DSP's behalf, so a private folder serves.
void write_carried_skel(const std::string& name) {
  const auto skel = std::ranges::find(carried_skels(), name, &CarriedSkel::name);
  if (skel == carried_skels().end()) return;
  const std::string_view bytes(skel->begin, skel->end);
  const std::filesystem::path path = carried_skel_folder() / name;
  if (is_file(path) && read_file(path).text() == bytes) return;
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error) fail(Status::kIo, "cannot make ", quote_path(path.parent_path()), ": ", error.message());
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(bytes)));
  file.commit();
}

}  // namespace staffa::hexagon
