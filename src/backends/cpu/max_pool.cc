// MaxPool with channels last: first down the rows of each window, and then along its columns. Windows that
// lie apart and inside the input are taken whole.
#include "backends/cpu/layer.h"
#include "ops/pool.h"

namespace staffa::cpu {
namespace {

class MaxPool : public RowLayer {
 public:
  MaxPool(const LayerSpec& spec, const Microkernels& kernels)
      : RowLayer(spec),
        kernel_(kernels.largest[input_bytes]),
        pitch_(shape.outputs * input_bytes),
        piece_(std::clamp<int64_t>(kPieceElements / shape.outputs, 16,
                                   std::max<int64_t>(shape.window.columns.out, 16))) {
    const Window& window = shape.window;
    const auto is_apart = [](const WindowAxis& axis) {
      return axis.pad_begin == 0 && axis.span() <= axis.in && axis.kernel <= axis.stride;
    };
    is_direct_ = is_apart(window.rows) && is_apart(window.columns);
    reserve_epilogue(piece_ * shape.outputs);
    taps_at_ =
        scratch_.add((is_direct_ ? window.taps() : std::max(window.rows.kernel, window.columns.kernel)) *
                     int64_t{sizeof(std::byte*)});
    line_at_ = scratch_.add(checked_mul(span(std::min(piece_, window.columns.out)), pitch_));
  }

  std::string_view method() const override { return "pool"; }

  void run_rows(PixelSource input, int64_t first, int64_t end, RowsOut output,
                const Task& task) const override {
    const WindowAxis& columns = shape.window.columns;
    const WindowAxis& rows = shape.window.rows;
    auto* taps = reinterpret_cast<const std::byte**>(task.scratch + taps_at_);
    const RowsOut line{task.scratch + line_at_, pitch_};
    for (int64_t row = first; row < end; ++row) {
      for (int64_t x = 0; x < columns.out; x += piece_) {
        const Region piece{row * columns.out + x, std::min(piece_, columns.out - x), 0, shape.outputs};
        int64_t count = 0;
        const auto list_taps = [&](const std::byte* left) {
          for (int64_t kx = 0; kx < columns.kernel; ++kx)
            taps[count++] = left + kx * columns.dilation * pitch_;
        };
        if (is_direct_) {
          for (int64_t ky = 0; ky < rows.kernel; ++ky) {
            list_taps(input.row(row / rows.out * rows.in + rows.source(row % rows.out, ky)) +
                      columns.source(x, 0) * pitch_);
          }
        } else {
          reduce_rows(input, row, columns.source(x, 0), span(piece.pixels), line, taps);
          list_taps(line.data);
        }
        const RowsOut target = output.from_row((row - first) * columns.out + x);
        const RowsOut entry = epilogue_.entry(piece, target, task.scratch);
        kernel_({taps, count, piece.pixels, columns.stride * pitch_, shape.outputs, entry});
        epilogue_.run(piece, entry.to_read(), target, task);
      }
    }
  }

 private:
  int64_t span(int64_t pixels) const {
    const WindowAxis& columns = shape.window.columns;
    return (pixels - 1) * columns.stride + (columns.kernel - 1) * columns.dilation + 1;
  }

  // For `count` columns from `left` on. A run with no taps gives the least value, which suits the padding.
  void reduce_rows(PixelSource input, int64_t row, int64_t left, int64_t count, RowsOut line,
                   const std::byte** taps) const {
    const WindowAxis& rows = shape.window.rows;
    const int64_t begin = std::clamp<int64_t>(-left, 0, count);
    const int64_t end = std::clamp(shape.window.columns.in - left, begin, count);
    int64_t inside = 0;
    for (int64_t ky = 0; ky < rows.kernel && begin < end; ++ky) {
      const int64_t y = rows.source(row % rows.out, ky);
      if (rows.inside(y)) taps[inside++] = input.row(row / rows.out * rows.in + y) + (left + begin) * pitch_;
    }
    if (begin > 0) kernel_({taps, 0, begin, pitch_, shape.outputs, line});
    kernel_({taps, inside, end - begin, pitch_, shape.outputs, line.from_row(begin)});
    if (end < count) kernel_({taps, 0, count - end, pitch_, shape.outputs, line.from_row(end)});
  }

  RunKernel kernel_;
  int64_t pitch_;
  int64_t piece_;
  bool is_direct_ = false;
  int64_t taps_at_ = 0;
  int64_t line_at_ = 0;
};

}  // namespace

bool suits_max_pool(const Graph& graph, const Node& node) {
  const Type type = graph.output(node).type;
  return node.op == Op::kMaxPool && has_channels_last(node) && graph.output(node).shape.back() >= 4 &&
         (type == Type::kFloat32 || type == Type::kUint8 || type == Type::kUint16);
}

std::shared_ptr<const RowLayer> make_max_pool(const LayerSpec& spec, Workers& workers) {
  return std::make_shared<const MaxPool>(spec, workers.kernels());
}

}  // namespace staffa::cpu
