// The integer forms of recurrent layers.
#include "passes/fixed_point_rules.h"

namespace staffa {

Lowerings recurrent_lowerings() { return {}; }

}  // namespace staffa
