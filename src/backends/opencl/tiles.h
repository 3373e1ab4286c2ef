// Cuts convolutions and matrix products into the tiles of tile.cl, and launches them.
#pragma once

#include "backends/opencl/builder.h"
#include "ops/conv.h"

namespace staffa::opencl {

// What one work-item or one team computes: `rows` by `blocks` vectors.
struct Tile {
  static Tile choose(const Target& target, int64_t rows, int64_t columns);

  int64_t columns() const { return int64_t{blocks} * lanes; }

  int rows;
  int blocks;
  int lanes;
};

// A convolution's weights as a matrix. It has a row for each tap and input channel, and a panel of columns
// for each tile. On a GPU it lies row by row, so that neighbouring work-items read neighbouring weights. On a
// CPU it lies panel by panel.
struct Panels {
  Panels(const Target& target, const ConvShape& its_shape);

  int64_t count() const { return shape.groups * per_group; }
  int64_t columns() const { return count() * tile.columns(); }
  int64_t size() const { return columns() * shape.depth(); }
  int64_t column_of(int64_t output) const {
    return output / shape.group_outputs() * per_group * tile.columns() + output % shape.group_outputs();
  }
  // Of an output's weight in the first row.
  int64_t place_of(int64_t output) const {
    return column_of(output) / tile.columns() * panel_stride + column_of(output) % tile.columns();
  }
  // It tells this order from any other.
  Ints layout() const { return {shape.groups, tile.columns(), row_stride}; }

  ConvShape shape;
  Tile tile;
  int64_t per_group;
  int64_t panel_stride;
  int64_t row_stride;
  Range sides{};  // Set if constant weights are to be a 2-D image.
};

struct PanelWeights {
  TensorId matrix;
  // For bytes, these have a float for each column. Zero points that are all 0 are left out.
  std::optional<TensorId> scales{};
  std::optional<TensorId> zero_points{};
};

// With `for_winograd`, it is the products between that method's transforms.
void launch_conv(Builder& builder, const Panels& panels, TensorId x, const PanelWeights& weights,
                 const Finish& finish, bool for_winograd = false);
void launch_matmul(Builder& builder, const Node& node);

// Gives a kernel that is built on pixels.cl its `x`.
void add_window_input(const Builder& builder, KernelCall& call, TensorId x, const Window& window,
                      Reads reads);

}  // namespace staffa::opencl
