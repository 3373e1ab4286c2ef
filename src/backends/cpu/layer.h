// A convolution, a pool or a run of element-wise nodes, with its epilogue, and the ways to run one.
#pragma once

#include "backends/cpu/epilogue.h"
#include "backends/cpu/workers.h"
#include "ops/conv.h"

namespace staffa::cpu {

// The rows of an image, counted over its batch. Where there are more than `rows`, they lie in a ring.
struct PixelSource {
  const std::byte* row(int64_t y) const { return data + (y < rows ? y : y % rows) * row_bytes; }
  const std::byte* end() const { return data + rows * row_bytes; }

  const std::byte* data;
  int64_t rows;
  int64_t row_bytes;
};

// What every way to run a layer needs of its node.
struct LayerSpec {
  int64_t input_bytes() const { return size_of(graph.input(node, own_input).type); }

  const Graph& graph;
  const Node& node;
  ConvShape shape;
  Epilogue epilogue;
  size_t own_input = 0;  // The one that the layer itself reads.
};

class Layer {
 public:
  explicit Layer(const LayerSpec& spec)
      : shape(spec.shape), input_bytes(spec.input_bytes()), epilogue_(spec.epilogue) {}
  virtual ~Layer() = default;

  virtual std::string_view method() const = 0;
  virtual int64_t memory_bytes() const { return 0; }
  int64_t scratch_bytes() const { return scratch_.size(); }
  // The output has a row for each pixel.
  virtual void run(Workers& workers, const Operands& operands, const std::byte* input,
                   RowsOut output) const = 0;

  int64_t pixel_bytes() const { return shape.outputs * epilogue_.output_bytes(); }
  PixelSource whole(const std::byte* input) const {
    const Window& window = shape.window;
    return {input, window.batch * window.rows.in, window.columns.in * window.channels * input_bytes};
  }

  const ConvShape shape;
  const int64_t input_bytes;  // Of an element.

 protected:
  // The epilogue's working memory comes first, so this is called before any other is added.
  void reserve_epilogue(int64_t most_elements) { scratch_.add(epilogue_.scratch_bytes(most_elements)); }

  Epilogue epilogue_;
  ScratchLayout scratch_;
};

// One that can also make some output rows, counted over the batch, on the calling thread.
class RowLayer : public Layer {
 public:
  using Layer::Layer;

  void run(Workers& workers, const Operands& operands, const std::byte* input,
           RowsOut output) const override {
    const int64_t pixels = shape.window.columns.out;
    workers.run_ranges(shape.window.batch * shape.window.rows.out, pixels * shape.outputs,
                       [&](int64_t first, int64_t end, std::byte* scratch) {
                         run_rows(whole(input), first, end, output.from_row(first * pixels),
                                  {operands, scratch});
                       });
  }
  virtual void run_rows(PixelSource input, int64_t first, int64_t end, RowsOut output,
                        const Task& task) const = 0;
};

// A piece of this many elements, with its sums, stays in the first-level cache.
constexpr int64_t kPieceElements = 3072;

// A channels-last Conv or FixedConv with constant weights, or a BlockMatMul.
bool is_convolution(const Graph& graph, const Node& node);
bool suits_depthwise(const ConvShape& shape);
// Its epilogue must keep the size of an element.
bool suits_winograd(const Graph& graph, const Node& node, const Microkernels& kernels);
bool suits_single_row(const Node& node, const ConvShape& shape);
bool suits_max_pool(const Graph& graph, const Node& node);

// The bias of a float32 layer, padded.
Floats real_bias(const LayerSpec& spec);

std::shared_ptr<const RowLayer> make_depthwise(const LayerSpec& spec, Workers& workers);
std::shared_ptr<const RowLayer> make_indirect(const LayerSpec& spec, Workers& workers);
std::shared_ptr<const RowLayer> make_max_pool(const LayerSpec& spec, Workers& workers);
// It only runs its epilogue.
std::shared_ptr<const RowLayer> make_elementwise(const LayerSpec& spec);
std::shared_ptr<const Layer> make_single_row(const LayerSpec& spec);
std::shared_ptr<const Layer> make_winograd(const LayerSpec& spec, Workers& workers);
std::shared_ptr<const Layer> make_block_product(const LayerSpec& spec, Workers& workers);

// Runs layers that feed each other a few rows at a time, so that what lies between them stays in the cache.
std::shared_ptr<const Layer> make_chain(const LayerSpec& last,
                                        const std::vector<std::shared_ptr<const RowLayer>>& layers);

}  // namespace staffa::cpu
