// Strided copies and joins, on all threads.
#include <cstring>

#include "backends/cpu/kernels.h"
#include "backends/cpu/walk_pieces.h"
#include "ops/movement.h"

namespace staffa::cpu {
namespace {

template <typename T>
HostKernel copy_rows(const StridedSource& source, Workers& workers) {
  return {[walk = StridedWalk<1>(source.sizes, {source.strides}), offset = source.offset,
           &workers](const Operands& operands) {
            const T* input = operands.in<T>(0) + offset;
            T* output = operands.out<T>();
            for_each_piece(
                walk, workers,
                [=, step = walk.row().strides[0]](const auto& offsets, int64_t index, int64_t count) {
                  const T* from = input + offsets[0];
                  T* to = output + index;
                  if (step == 1) {
                    std::memcpy(to, from, count * sizeof(T));
                  } else {
                    for (int64_t i = 0; i < count; ++i) to[i] = from[i * step];
                  }
                });
          },
          "copy"};
}

// Where the input's last axis is not the output's, both are walked in blocks.
template <typename T>
std::optional<HostKernel> transpose(const StridedSource& source, Workers& workers, Transposer<T> kernel) {
  static constexpr int64_t kBlock = 64;
  const Shape dense = dense_strides(source.sizes);
  const StridedWalk<2> walk(source.sizes, {source.strides, dense});
  const auto row = walk.row();
  const auto column =
      std::ranges::find_if(walk.axes(), [](const auto& axis) { return axis.strides[0] == 1; });
  if (row.strides[0] == 1 || column == walk.axes().end()) return std::nullopt;
  std::vector<StridedWalk<2>::Axis> others;
  int64_t matrices = 1;
  for (const auto& axis : walk.axes().first(walk.axes().size() - 1)) {
    if (&axis == &*column) continue;
    others.push_back(axis);
    matrices *= axis.size;
  }
  const int64_t width = std::max(kBlock, kBlock * kBlock / row.size);
  const int64_t blocks = ceil_div(column->size, width);
  return HostKernel{[=, &workers, across = *column, offset = source.offset](const Operands& operands) {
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
                                             kernel(operands.in<T>(0) + from, row.strides[0], row.size,
                                                    std::min(width, across.size - left),
                                                    operands.out<T>() + to, across.strides[1]);
                                           }
                                         });
                    },
                    "transpose"};
}

template <typename T>
void transpose_codes(const T* input, int64_t input_stride, int64_t rows, int64_t columns, T* output,
                     int64_t output_stride) {
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < columns; ++c) output[c * output_stride + r] = input[r * input_stride + c];
  }
}

template <typename T>
HostKernel copy(const StridedSource& source, Workers& workers, Transposer<T> kernel) {
  const std::optional<HostKernel> blocked = transpose(source, workers, kernel);
  return blocked ? *blocked : copy_rows<T>(source, workers);
}

HostKernel join_rows(const ConcatRows& concat, int64_t bytes, Workers& workers) {
  return {[concat, pitch = bytes / concat.rows, &workers](const Operands& operands) {
            workers.run_ranges(concat.rows, pitch / 4 + 1, [&](int64_t first, int64_t end, std::byte*) {
              std::byte* output = operands.out<std::byte>() + first * pitch;
              for (int64_t row = first; row < end; ++row) {
                for (size_t i = 0; i < concat.row_bytes.size(); ++i) {
                  output = std::copy_n(operands.in<std::byte>(i) + row * concat.row_bytes[i],
                                       concat.row_bytes[i], output);
                }
              }
            });
          },
          "copy"};
}

}  // namespace

std::optional<HostKernel> copy_kernel(const Graph& graph, const Node& node, Workers& workers) {
  const Value& output = graph.output(node);
  if (node.op == Op::kConcat) return join_rows(ConcatRows::of(graph, node), output.bytes(), workers);
  if (operator_of(node).source == nullptr) return std::nullopt;
  const StridedSource source = operator_of(node).source(graph, node);
  if (size_of(output.type) == 1) return copy(source, workers, transpose_codes<uint8_t>);
  if (size_of(output.type) == 2) return copy(source, workers, transpose_codes<uint16_t>);
  if (size_of(output.type) == 4) return copy(source, workers, workers.kernels().transpose);
  return std::nullopt;
}

}  // namespace staffa::cpu
