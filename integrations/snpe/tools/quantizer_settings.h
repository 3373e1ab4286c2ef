// The flags that say how to quantise, in their older and newer spellings.
#pragma once

#include "arguments.h"
#include "staffa/staffa.hpp"

namespace staffa::snpe {

// It refuses what the quantiser cannot do.
QuantizeOptions quantizer_settings(const Arguments& arguments);

// Refuses float16 if `result` has a layer in floating point. If it has none, the flags change nothing.
void check_float_widths(const Arguments& arguments, const Model& result);

}  // namespace staffa::snpe
