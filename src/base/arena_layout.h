// Lays out blocks with known lifetimes in one arena, so that those never alive together share memory.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace staffa {

class ArenaLayout {
 public:
  // Returns the aligned offset of a block that lives from step `first` through `last`. Blocks are added in
  // the order of `first`. The work grows with the blocks alive, so with a graph's width and not its length.
  int64_t add(int64_t size, int64_t first, int64_t last);

  // The same, unless the block would end beyond `limit`.
  std::optional<int64_t> add_within(int64_t limit, int64_t size, int64_t first, int64_t last);
  int64_t size() const { return size_; }

 private:
  struct Block {
    int64_t size;
    int64_t last;
  };

  std::map<int64_t, Block> alive_;  // By offset.
  int64_t size_ = 0;
};

}  // namespace staffa
