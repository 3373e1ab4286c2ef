// Reads a FastRPC URI, and finds its library as a device's host library does.
#pragma once

#include <string>

namespace fastrpc_emulator {

struct Module {
  std::string path;
  std::string symbol;
};

Module resolve(const std::string& uri);

}  // namespace fastrpc_emulator
