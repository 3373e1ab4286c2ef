#include "graph/uses.h"

namespace staffa {

Uses::Uses(const Graph& graph) : entries_(graph.values.size()) {
  for (int64_t index = 0; index < std::ssize(graph.nodes); ++index) {
    for (const ValueId id : graph.nodes[index].inputs) {
      if (id != kNoValue) entries_[id].readers.push_back(index);
    }
    for (const ValueId id : graph.nodes[index].outputs) entries_[id].producer = index;
  }
  for (const Port& port : graph.outputs) ++entries_[port.value].ports;
}

}  // namespace staffa
