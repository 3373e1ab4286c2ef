// A tensor of 16 channels or fewer would leave most of each plane empty. As tiles it is therefore folded:
// some neighbouring pixels of a row count as one, with all their channels. Its dense form is the same either
// way.
#pragma once

#include "backends/hexagon/matrix/tiles.h"

namespace staffa::hexagon {

class Folds {
 public:
  Folds(const Subgraph& subgraph, const Matcher& matcher);

  // The pixels that count as one.
  int64_t of(ValueId id) const { return folds_[id]; }
  // Its type and its folded shape.
  Value view_of(ValueId id) const { return view_of(id, of(id)); }
  Value view_of(ValueId id, int64_t fold) const;
  // Whether its tiles have evenly spaced pixels at that fold, which is its own or 1.
  bool can_be_read_as(ValueId id, int64_t fold) const {
    return fold == of(id) || channels_of(view_of(id)) == kPlane;
  }

 private:
  const Graph& graph_;
  Ints folds_;
};

}  // namespace staffa::hexagon
