// The index of which node writes each value, and which nodes read it.
#pragma once

#include <span>

#include "graph/graph.h"

namespace staffa {

// Nodes are given by their place in `Graph::nodes`. It describes the graph as it was, and so stays usable
// while a pass rewrites that.
class Uses {
 public:
  explicit Uses(const Graph& graph);

  // -1 for an input or a constant.
  int64_t producer(ValueId id) const { return entries_[id].producer; }
  // In order. A node that reads the value twice is there twice.
  std::span<const int64_t> readers(ValueId id) const { return entries_[id].readers; }
  // How many node inputs and graph outputs read it.
  int64_t count(ValueId id) const { return std::ssize(readers(id)) + entries_[id].ports; }
  // -1 unless one node reads it, once, and nothing else does.
  int64_t sole_reader(ValueId id) const {
    return count(id) == 1 && !readers(id).empty() ? readers(id)[0] : -1;
  }

 private:
  struct Entry {
    int64_t producer = -1;
    std::vector<int64_t> readers;
    int64_t ports = 0;
  };

  std::vector<Entry> entries_;
};

}  // namespace staffa
