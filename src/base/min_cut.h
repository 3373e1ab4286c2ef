// The cheapest set of edges whose removal leaves no path from a source to a sink.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace staffa {

class MinCut {
 public:
  static constexpr size_t kSource = 0;
  static constexpr size_t kSink = 1;
  // No path from the source to the sink may have only such edges.
  static constexpr int64_t kUncuttable = INT64_MAX / 2;

  size_t add_vertex();
  void add_edge(size_t from, size_t to, int64_t cost);

  // Gives the cut's cost. Of the cheapest cuts, it takes the one that leaves the least with the source.
  int64_t solve();
  bool is_with_source(size_t vertex) const { return levels_[vertex] >= 0; }

 private:
  // Each has its reverse beside it, at the index that differs in the last bit.
  struct Edge {
    size_t to;
    int64_t room;
  };

  bool find_levels();
  int64_t push_along_a_path(std::vector<size_t>& tried);

  std::vector<Edge> edges_;
  std::vector<std::vector<size_t>> edges_from_{2};
  std::vector<int64_t> levels_;  // The distance from the source over edges with room, or -1.
};

}  // namespace staffa
