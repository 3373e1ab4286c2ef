// The integer forms of fused attention.
#include "passes/fixed_point_rules.h"

namespace staffa {

Lowerings attention_lowerings() { return {}; }

}  // namespace staffa
