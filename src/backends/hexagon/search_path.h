// The folders in which FastRPC looks for the DSP's libraries. It reads them from the environment for each
// file.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>

namespace staffa::hexagon {

// Where this installation keeps its skels and the emulator.
std::filesystem::path support_folder();

// Those that are searched before FastRPC's own defaults, joined with ';'.
std::string search_path();

// Appends the folder of the carried skels, `support_folder()`, and the folder of Staffa's library.
void extend_search_path();

// While it lives, the DSP's loader looks in `folder` first, unless that is empty.
class FirstOnSearchPath {
 public:
  explicit FirstOnSearchPath(const std::filesystem::path& folder);
  ~FirstOnSearchPath();
  FirstOnSearchPath(const FirstOnSearchPath&) = delete;
  FirstOnSearchPath& operator=(const FirstOnSearchPath&) = delete;

 private:
  std::array<std::optional<std::string>, 2> before_;
};

}  // namespace staffa::hexagon
