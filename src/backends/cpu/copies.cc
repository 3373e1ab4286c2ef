// Strided copies and joins, on all threads.
#include "backends/cpu/kernels.h"
#include "backends/cpu/walk_pieces.h"
#include "ops/movement.h"

namespace staffa::cpu {
namespace {

// The one copy that does `first` and then `second`, if each axis of the second walks within one of the first.
std::optional<StridedSource> composed(const StridedSource& first, const StridedSource& second) {
  const Shape dense = dense_strides(first.sizes);
  StridedSource both{second.sizes, second.strides, first.offset};
  Shape room(dense.size());
  for (size_t axis = 0; axis < dense.size(); ++axis) {
    const int64_t start = second.offset / dense[axis] % first.sizes[axis];
    both.offset += start * first.strides[axis];
    room[axis] = first.sizes[axis] - 1 - start;
  }
  for (size_t i = 0; i < both.sizes.size(); ++i) {
    int64_t& stride = both.strides[i];
    if (stride == 0 || both.sizes[i] == 1) continue;
    if (stride < 0) return std::nullopt;
    const auto axis = std::ranges::find_if(dense, [&](int64_t own) { return own <= stride; }) - dense.begin();
    if (axis == std::ssize(dense) || stride % dense[axis] != 0) return std::nullopt;
    room[axis] -= stride / dense[axis] * (both.sizes[i] - 1);
    if (room[axis] < 0) return std::nullopt;
    stride = stride / dense[axis] * first.strides[axis];
  }
  return both;
}

// In these two, `last` is the node whose output is written.
HostKernel copy_in_rows(const StridedSource& source, int64_t size, const Node& last, Workers& workers) {
  const auto run = [=, &workers, &last, walk = StridedWalk<1>(source.sizes, {source.strides}),
                    offset = source.offset](const Operands& operands) {
    const RowCopier copy = workers.kernels().copy_rows;
    const int64_t step = walk.row().strides[0] * size;
    for_each_piece(walk, workers, [&](const WalkPiece<1>& piece) {
      const RowsIn from{operands.in<std::byte>(0) + (offset + piece.offsets[0]) * size,
                        piece.row_strides[0] * size};
      const RowsOut to{operands.of(last).out<std::byte>() + piece.index * size, piece.columns * size};
      if (step == size) return copy(from, to, piece.rows, piece.columns * size);
      // Very short rows are taken a column at a time.
      if (piece.columns < std::min<int64_t>(piece.rows, 8)) {
        for (int64_t c = 0; c < piece.columns; ++c) copy(from + c * step, to + c * size, piece.rows, size);
        return;
      }
      for (int64_t r = 0; r < piece.rows; ++r)
        copy({from.from_row(r).data, step}, {to.from_row(r).data, size}, piece.columns, size);
    });
  };
  return {run, "copy"};
}

// Where the input's last axis is not the output's, both are walked in blocks.
std::optional<HostKernel> transpose(const StridedSource& source, int64_t size, const Node& last,
                                    Workers& workers) {
  static constexpr int64_t kBlock = 64;
  const Shape dense = dense_strides(source.sizes);
  const StridedWalk<2> walk(source.sizes, {source.strides, dense});
  const auto row = walk.row();
  const auto column =
      std::ranges::find_if(walk.axes(), [](const auto& axis) { return axis.strides[0] == 1; });
  if (size > 4 || row.strides[0] == 1 || column == walk.axes().end()) return std::nullopt;
  std::vector<StridedWalk<2>::Axis> others;
  int64_t matrices = 1;
  for (const auto& axis : walk.axes().first(walk.axes().size() - 1)) {
    if (&axis == &*column) continue;
    others.push_back(axis);
    matrices *= axis.size;
  }
  const int64_t width = round_up(std::max(kBlock, 4 * kBlock * kBlock / row.size), kBlock);
  const int64_t blocks = ceil_div(column->size, width);
  const auto run = [=, &workers, &last, across = *column, offset = source.offset](const Operands& operands) {
    workers.run_ranges(matrices * blocks, std::min(width, across.size) * row.size,
                       [&](int64_t first, int64_t end, std::byte*) {
                         for (int64_t block = first; block < end; ++block) {
                           const int64_t left = block % blocks * width;
                           int64_t from = offset + left;
                           int64_t to = left * across.strides[1];
                           int64_t rest = block / blocks;
                           for (const auto& axis : others) {
                             from += rest % axis.size * axis.strides[0];
                             to += rest % axis.size * axis.strides[1];
                             rest /= axis.size;
                           }
                           workers.kernels().transpose[size](
                               {operands.in<std::byte>(0) + from * size, row.strides[0] * size}, row.size,
                               std::min(width, across.size - left),
                               {operands.of(last).out<std::byte>() + to * size, across.strides[1] * size});
                         }
                       });
  };
  return HostKernel{run, "transpose"};
}

HostKernel join_rows(const Fusion& fusion, const Node& node, Workers& workers) {
  struct Part {
    size_t input;
    int64_t offset;
    int64_t bytes;
  };
  const ConcatRows concat = ConcatRows::of(fusion.graph(), node);
  std::vector<Part> parts;
  int64_t pitch = 0;
  for (size_t i = 0; i < node.inputs.size(); pitch += concat.row_bytes[i++]) {
    if (concat.row_bytes[i] > 0 && !fusion.is_written_in_place(node.inputs[i]))
      parts.push_back({i, pitch, concat.row_bytes[i]});
  }
  if (parts.empty()) return {.method = "fused"};
  constexpr int64_t kBandBytes = 16 << 10;
  const auto run = [=, &workers, rows = concat.rows,
                    band = ceil_div(kBandBytes, pitch)](const Operands& operands) {
    workers.run_ranges(rows, pitch / 4 + 1, [&](int64_t first, int64_t end, std::byte*) {
      for (int64_t row = first; row < end; row += band) {
        for (const Part& part : parts) {
          workers.kernels().copy_rows(RowsIn{operands.in<std::byte>(part.input), part.bytes}.from_row(row),
                                      RowsOut{operands.out<std::byte>() + part.offset, pitch}.from_row(row),
                                      std::min(band, end - row), part.bytes);
        }
      }
    });
  };
  return {run, "copy"};
}

}  // namespace

void fuse_copies(Fusion& fusion, const Node& node, Workers& workers) {
  const Graph& graph = fusion.graph();
  if (node.op == Op::kConcat) return fusion.take({&node}, join_rows(fusion, node, workers));
  if (operator_of(node).source == nullptr) return;
  StridedSource source = operator_of(node).source(graph, node);
  Chain chain(fusion, node);
  const auto joins = [&](const Node& next) {
    // A transposition in blocks is faster on its own than one that skips elements.
    if (node.op != Op::kRearrange || next.op != Op::kRearrange || writes_nothing(graph, next)) return false;
    const std::optional<StridedSource> both = composed(source, operator_of(next).source(graph, next));
    if (both) source = *both;
    return both.has_value();
  };
  while (chain.extend_if(joins)) continue;
  const int64_t size = size_of(graph.output(node).type);
  const std::optional<HostKernel> blocked = transpose(source, size, chain.last(), workers);
  fusion.take(chain.nodes(), blocked ? *blocked : copy_in_rows(source, size, chain.last(), workers));
}

}  // namespace staffa::cpu
