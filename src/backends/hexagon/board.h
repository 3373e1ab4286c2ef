// What a Linux board must have for its DSP to open. FastRPC gives one result for most of it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace staffa::hexagon {

// Whether this machine is a Snapdragon, even one whose DSP is down or hidden.
bool is_snapdragon(const std::filesystem::path& root = "/");

// A sentence with a remedy for each thing that is missing. None on Windows, and none on Android, where
// an app may not look.
std::vector<std::string> board_problems(const std::filesystem::path& root = "/");

}  // namespace staffa::hexagon
