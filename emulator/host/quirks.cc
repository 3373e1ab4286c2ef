#include "host/quirks.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "host/system.h"
#include "wire.h"

namespace fastrpc_emulator {

bool has(Quirk quirk) {
  constexpr std::array<std::string_view, 10> kNames = {
      "kill",          "no-exception",    "no-mmap",      "level-0",         "no-level",
      "double-offset", "no-registration", "no-bus-votes", "no-thread-count", "busy-hvx"};
  const char* variable = std::getenv("STAFFA_EMULATOR_SYSTEM");
  bool is_listed = false;
  for (std::string_view rest = variable != nullptr ? variable : ""; !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(rest.size(), name.size() + 1));
    if (std::ranges::count(kNames, name) == 0)
      throw Failure(kBadArgument, "STAFFA_EMULATOR_SYSTEM has the unknown name '" + std::string(name) + "'");
    is_listed = is_listed || name == kNames[static_cast<size_t>(quirk)];
  }
  return is_listed;
}

}  // namespace fastrpc_emulator
