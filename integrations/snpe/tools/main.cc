// One program under the names of SNPE's tools. Under its own name, its first argument names the tool.
#include <filesystem>
#include <map>

#include "advice.h"
#include "staffa/staffa.h"
#include "tools.h"

namespace staffa::snpe {
namespace {

void run_named_tool(std::span<char*> words) {
  static const std::map<std::string, Tool (*)()> kTools = {{"qairt-converter", qairt_converter},
                                                           {"qairt-dlc-info", dlc_info},
                                                           {"qairt-quantizer", qairt_quantizer},
                                                           {"snpe-diagview", diagview},
                                                           {"snpe-dlc-graph-prepare", dlc_graph_prepare},
                                                           {"snpe-dlc-info", dlc_info},
                                                           {"snpe-dlc-quant", dlc_quantize},
                                                           {"snpe-dlc-quantize", dlc_quantize},
                                                           {"snpe-net-run", net_run},
                                                           {"snpe-onnx-to-dlc", network_to_dlc},
                                                           {"snpe-platform-validator", platform_validator},
                                                           {"snpe-tflite-to-dlc", network_to_dlc},
                                                           {"snpe-throughput-net-run", throughput_net_run}};
  const auto own_name = [&] { return std::filesystem::path(words[0]).stem().string(); };
  if (!kTools.contains(own_name()) && words.size() > 1) words = words.subspan(1);
  if (!kTools.contains(own_name())) {
    std::string names;
    for (const auto& entry : kTools) names += "\n  " + entry.first;
    fail<UsageError>("run this program under one of these names, or give one as its first argument:{}",
                     names);
  }
  Tool tool = kTools.at(own_name())();
  tool.flags.push_back({.names = "help h", .help = "Prints this"});
  tool.flags.push_back({.names = "version", .help = "Prints Staffa's version"});
  const Arguments arguments = Arguments::parse(words, tool.flags);
  if (arguments.has("help")) return print_help(own_name(), tool.flags);
  if (arguments.has("version")) return fmt::print("{} from Staffa {}\n", own_name(), staffa_version());
  set_rewordings(advice_for(own_name(), tool.flags));
  tool.run(arguments);
}

}  // namespace
}  // namespace staffa::snpe

int main(int count, char** words) {
  return staffa::cli::exit_status_of(
      [&] { staffa::snpe::run_named_tool({words, static_cast<size_t>(count)}); });
}
