// By Dinic's algorithm for the largest flow, which equals the cheapest cut.
#include "base/min_cut.h"

#include <algorithm>

namespace staffa {

size_t MinCut::add_vertex() {
  edges_from_.emplace_back();
  return edges_from_.size() - 1;
}

void MinCut::add_edge(size_t from, size_t to, int64_t cost) {
  edges_from_[from].push_back(edges_.size());
  edges_.push_back({to, cost});
  edges_from_[to].push_back(edges_.size());
  edges_.push_back({from, 0});
}

bool MinCut::find_levels() {
  levels_.assign(edges_from_.size(), -1);
  levels_[kSource] = 0;
  std::vector<size_t> reached = {kSource};
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const size_t index : edges_from_[reached[i]]) {
      const Edge& edge = edges_[index];
      if (edge.room == 0 || levels_[edge.to] >= 0) continue;
      levels_[edge.to] = levels_[reached[i]] + 1;
      reached.push_back(edge.to);
    }
  }
  return levels_[kSink] >= 0;
}

// `tried` has, for each vertex, the number of its edges that lead nowhere at these levels.
int64_t MinCut::push_along_a_path(std::vector<size_t>& tried) {
  std::vector<size_t> path;
  for (size_t at = kSource; at != kSink;) {
    if (tried[at] == edges_from_[at].size()) {
      if (path.empty()) return 0;
      at = edges_[path.back() ^ 1].to;
      path.pop_back();
      ++tried[at];
    } else if (const size_t index = edges_from_[at][tried[at]];
               edges_[index].room > 0 && levels_[edges_[index].to] == levels_[at] + 1) {
      path.push_back(index);
      at = edges_[index].to;
    } else {
      ++tried[at];
    }
  }
  int64_t flow = kUncuttable;
  for (const size_t index : path) flow = std::min(flow, edges_[index].room);
  for (const size_t index : path) {
    edges_[index].room -= flow;
    edges_[index ^ 1].room += flow;
  }
  return flow;
}

int64_t MinCut::solve() {
  int64_t total = 0;
  while (find_levels()) {
    std::vector<size_t> tried(edges_from_.size());
    while (const int64_t flow = push_along_a_path(tried)) total += flow;
  }
  return total;
}

}  // namespace staffa
