// SNPE's command-line tools, each in a file of its name.
#pragma once

#include "arguments.h"

namespace staffa::snpe {

struct Tool {
  std::vector<Flag> flags;
  void (*run)(const Arguments& arguments);
};

Tool diagview();
Tool dlc_graph_prepare();
Tool dlc_info();
Tool dlc_quantize();
Tool net_run();
Tool network_to_dlc();
Tool platform_validator();
Tool qairt_converter();
Tool qairt_quantizer();
Tool throughput_net_run();

}  // namespace staffa::snpe
