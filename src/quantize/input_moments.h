// The means and covariances of the windows that one Conv reads. Those of a long window are kept in blocks.
#pragma once

#include "ops/conv.h"
#include "runtime/session.h"

namespace staffa {

class InputMoments {
 public:
  // `windows` is how many all `samples` have together. Without `wants_covariance`, or with too few for it,
  // only the means are kept.
  InputMoments(const Graph& graph, const Node& node, int64_t windows, int64_t samples, bool wants_covariance);

  // The session that `add` multiplies with.
  static Session open_products(int threads);
  void add(const TensorView& input, Session& products);

  int64_t rows() const { return rows_; }
  // `k` counts the weights of one output.
  double mean(int64_t group, int64_t k) const {
    return sums_[group * depth_ + k] / static_cast<double>(rows_);
  }

  int64_t blocks() const { return blocks_; }  // In each group; 0 without covariances.
  int64_t block_size() const { return block_size_; }
  // The last block of a group may be shorter.
  double covariance(int64_t group, int64_t block, int64_t i, int64_t j) const {
    return products_[((group * blocks_ + block) * block_size_ + i) * block_size_ + j] /
               static_cast<double>(rows_) -
           mean(group, block * block_size_ + i) * mean(group, block * block_size_ + j);
  }

 private:
  Graph alone_;  // The node, with its input and its weights.
  int64_t groups_;
  int64_t depth_;
  int64_t blocks_ = 0;
  int64_t block_size_ = 0;
  int64_t rows_per_sample_;
  int64_t rows_ = 0;
  std::vector<double> sums_;
  Floats products_;
};

// Over some of the windows that a Conv reads in one input: each channel's taps in turn. Inputs of one shape
// give the same windows.
std::vector<double> mean_window(const Graph& graph, const Node& node, const TensorView& input);

// By the index of the node.
using LayerInputs = std::map<size_t, InputMoments>;

}  // namespace staffa
