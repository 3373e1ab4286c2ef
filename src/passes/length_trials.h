// What each tensor of a model with caches is at a few trial lengths, and so how it depends on the length.
#pragma once

#include <array>
#include <map>

#include "graph/uses.h"

namespace staffa {

// The caller's inputs whose last size is the caches' length plus this much, by their places.
using GrowingInputs = std::map<size_t, int64_t>;

class LengthTrials {
 public:
  static constexpr std::array<int64_t, 3> kLengths = {2, 3, 5};

  // `shapes` has one for each input. Fails where the model cannot run so, or its outputs would grow.
  LengthTrials(const Graph& graph, std::vector<Shape> shapes, const GrowingInputs& growing);

  // That each run adds to every cache.
  int64_t rows() const { return rows_; }
  // These two are of the first trial.
  const Shape& shape(ValueId id) const { return trials_[0][id].shape; }
  const std::optional<Tensor>& constant(ValueId id) const { return trials_[0][id].constant; }

  // Otherwise its shape depends on data, and its node has not been checked.
  bool is_sized(ValueId id) const { return trials_[0][id].is_sized; }
  bool grows(ValueId id) const {
    return shape(id) != trials_[1][id].shape || shape(id) != trials_[2][id].shape;
  }
  // It is the same in every run.
  bool is_fixed(ValueId id) const { return kinds_[id].is_fixed; }
  // It holds sizes, each of which is a straight line in the length.
  bool is_size(ValueId id) const { return kinds_[id].is_size; }
  Ints size_slopes(ValueId id) const;
  // It follows from the length and the caller's masks and indices, so it can be made before the plan runs.
  bool is_early(ValueId id) const { return kinds_[id].is_early; }
  // It is early, depends on the length, and is made of no float32 tensor that a plan could make.
  bool belongs_to_prelude(ValueId id) const { return kinds_[id].follows_length && kinds_[id].is_light; }

 private:
  struct Outcome {
    Shape shape;
    std::optional<Tensor> constant;
    bool is_sized;
  };
  struct Kind {
    bool is_fixed = false;
    bool is_size = false;
    bool is_early = false;
    bool is_light = false;
    bool follows_length = false;
  };

  void count_rows(const Graph& graph);
  bool is_straight(ValueId id) const;
  Kind kind_of(const Graph& graph, const Node& node, ValueId output) const;

  std::array<std::vector<Outcome>, 3> trials_;
  std::vector<Kind> kinds_;
  int64_t rows_ = 0;
};

}  // namespace staffa
