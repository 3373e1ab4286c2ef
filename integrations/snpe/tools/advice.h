// The advice of the library and of cli/, in the flags of SNPE's tools.
#pragma once

#include "arguments.h"
#include "rewording.h"

namespace staffa::snpe {

// A flag that `tool` lacks comes after the name of a tool or a `staffa` command that has it.
std::vector<Rewording> advice_for(std::string_view tool, const std::vector<Flag>& flags);

}  // namespace staffa::snpe
