// Activations, arithmetic that broadcasts, and conversions to and from codes, where no other layer does them.
#include <bit>

#include "backends/cpu/kernels.h"
#include "backends/cpu/layer.h"
#include "backends/cpu/walk_pieces.h"
#include "ops/binary.h"

namespace staffa::cpu {
namespace {

class ElementwiseLayer : public RowLayer {
 public:
  explicit ElementwiseLayer(const LayerSpec& spec) : RowLayer(spec) { reserve_epilogue(kPieceElements); }

  std::string_view method() const override { return "elementwise"; }

  void run(Workers& workers, const Operands& operands, const std::byte* input,
           RowsOut output) const override {
    const int64_t channels = shape.outputs;
    const RowsIn source{input, channels * input_bytes};
    // Few pixels with many channels are shared out by channel.
    const int64_t parts = ceil_div(channels, kPieceElements);
    workers.run_ranges(shape.window.output_pixels() * parts, channels / parts,
                       [&](int64_t first, int64_t end, std::byte* scratch) {
                         if (parts == 1) {
                           return run_pixels(first, end, source.from_row(first), output.from_row(first),
                                             {operands, scratch});
                         }
                         for (int64_t part = first; part < end; ++part) {
                           run_part(part / parts, part % parts * kPieceElements,
                                    source.from_row(part / parts), output.from_row(part / parts),
                                    {operands, scratch});
                         }
                       });
  }

  void run_rows(PixelSource input, int64_t first, int64_t end, RowsOut output,
                const Task& task) const override {
    const int64_t width = shape.window.columns.out;
    // It is always the first of a chain, so its input is no ring.
    run_pixels(first * width, end * width, {input.row(first), shape.outputs * input_bytes}, output, task);
  }

 private:
  void run_part(int64_t pixel, int64_t channel, RowsIn source, RowsOut target, const Task& task) const {
    epilogue_.run({pixel, 1, channel, std::min(kPieceElements, shape.outputs - channel)},
                  source + channel * input_bytes, target + channel * epilogue_.output_bytes(), task);
  }

  void run_pixels(int64_t first, int64_t end, RowsIn source, RowsOut target, const Task& task) const {
    const auto piece = static_cast<int64_t>(std::bit_floor<uint64_t>(kPieceElements / shape.outputs));
    for (int64_t done = 0; done < end - first; done += std::max<int64_t>(piece, 1)) {
      if (piece > 0) {
        epilogue_.run({first + done, std::min(piece, end - first - done), 0, shape.outputs},
                      source.from_row(done), target.from_row(done), task);
      }
      for (int64_t c = 0; piece == 0 && c < shape.outputs; c += kPieceElements)
        run_part(first + done, c, source.from_row(done), target.from_row(done), task);
    }
  }
};

}  // namespace

std::shared_ptr<const RowLayer> make_elementwise(const LayerSpec& spec) {
  return std::make_shared<const ElementwiseLayer>(spec);
}

std::optional<HostKernel> broadcast_kernel(const Graph& graph, const Node& node, Workers& workers) {
  const std::optional<ElementKernel> kernel = ElementKernel::of(graph, node, workers.kernels());
  if (!kernel || !kernel->is_binary) return std::nullopt;
  const std::array<int64_t, 3> sizes = {size_of(graph.input(node, 0).type),
                                        size_of(graph.input(node, 1).type), size_of(graph.output(node).type)};
  const auto run = [=, &workers, walk = broadcast_walk<2>(graph, node)](const Operands& operands) {
    for_each_piece(walk, workers, [&](const WalkPiece<2>& piece) {
      const auto operand = [&](size_t i) {
        return BlockOperand{
            {operands.in<std::byte>(i) + piece.offsets[i] * sizes[i], piece.row_strides[i] * sizes[i]},
            sizes[i],
            walk.row().strides[i] == 0};
      };
      (*kernel)({operand(0),
                 operand(1),
                 {operands.out<std::byte>() + piece.index * sizes[2], piece.columns * sizes[2]},
                 sizes[2],
                 piece.rows,
                 piece.columns});
    });
  };
  return HostKernel{run, "elementwise"};
}

}  // namespace staffa::cpu
