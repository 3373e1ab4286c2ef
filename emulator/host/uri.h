// Reads a FastRPC URI, and finds its library as a device's host library does.
#pragma once

#include <string>

namespace fastrpc_emulator {

struct Module {
  std::string path;
  std::string symbol;
};

// Empty when there is no such file.
std::string find_on_search_path(const std::string& file);

Module resolve(const std::string& uri);

}  // namespace fastrpc_emulator
