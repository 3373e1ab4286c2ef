// The rules for fused attention.
#include "backends/hexagon/rule_table.h"

namespace staffa::hexagon {

Rules attention_rules() { return {}; }

}  // namespace staffa::hexagon
