// Reads SNPE's JSON description of a package. docs/udo.md lists the keys.
#pragma once

#include "udo/vocabulary.h"

namespace staffa::udo {

// An input, an output or a parameter.
struct Declaration {
  std::string name;
  SnpeUdo_ParamType_t kind = SNPE_UDO_PARAMTYPE_TENSOR;
  CoreTypes types;
  Layout layout = SNPE_UDO_LAYOUT_NHWC;
  bool is_static = false;
  bool is_repeated = false;
  bool is_resizable = false;
  std::optional<Setting> fallback;
};

struct Definition {
  std::string package;
  std::string type;
  bool is_configured = false;  // If not, only a registration library has named it.
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::vector<Declaration> parameters;  // In the file's order. Static inputs are among them too.
};

std::vector<Definition> read_config(std::string_view json);

}  // namespace staffa::udo
