// The rules for recurrent layers.
#include "backends/hexagon/rule_table.h"

namespace staffa::hexagon {

Rules recurrent_rules() { return {}; }

}  // namespace staffa::hexagon
