// Skels that travel inside the library, as on Android, where an app cannot ship them as plain files.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace staffa::hexagon {

struct CarriedSkel {
  const char* name;
  const char* begin;
  const char* end;
};

// Empty unless the file that dsp/carried_skels.cc.in becomes is linked. That sets it as the library loads.
std::span<const CarriedSkel>& carried_skels() noexcept;

// Where they are written. Empty if the library carries none.
std::filesystem::path carried_skel_folder();

// Makes sure that the folder holds this release's skel of that name, if the library carries one.
void write_carried_skel(const std::string& name);

}  // namespace staffa::hexagon
