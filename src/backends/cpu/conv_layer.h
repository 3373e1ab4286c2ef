// A channels-last Conv or FixedConv with constant weights, or a BlockMatMul, and the ways to run one.
#pragma once

#include <utility>

#include "backends/cpu/epilogue.h"
#include "backends/cpu/workers.h"
#include "ops/conv.h"

namespace staffa::cpu {

// The tables behind an OutputStage.
class ChannelTables {
 public:
  ChannelTables(Floats bias, Clamp clamp);
  ChannelTables(std::vector<int32_t> bias, std::span<const Rescale> rescale, OutputCodes codes,
                std::span<const int32_t> low_bias = {});

  OutputStage stage() const;

 private:
  Floats real_bias_;
  Clamp clamp_;
  std::vector<int32_t> bias_;
  std::vector<int32_t> multipliers_;
  std::vector<int32_t> masks_;
  std::vector<int32_t> shifts_;
  std::vector<int32_t> right_shifts_;
  std::vector<int32_t> low_bias_;
  OutputCodes codes_{};
};

// What the ways to run a convolution need of its node.
struct ConvSpec {
  static bool serves(const Graph& graph, const Node& node);
  ConvSpec(const Graph& its_graph, const Node& its_node, const Epilogue& its_epilogue);

  int64_t element_bytes() const { return fixed ? 1 : 4; }
  // A byte that pads the input: the zero point, or a quarter of 0.0F.
  std::byte padding() const { return static_cast<std::byte>(fixed ? fixed->input_zero_point : 0); }
  // Kernels multiply the codes as they are, so the bias takes in the zero point. `code_offset` is what a
  // product of bytes subtracts from each code.
  ChannelTables tables(int32_t code_offset = 0) const;

  const Graph& graph;
  const Node& node;
  ConvShape shape;
  std::optional<FixedConv> fixed;
  Floats bias;
  Clamp clamp;
  Epilogue epilogue;
};

// The pixels of a tensor from `first` to `end`, counted over its batch, rows and columns.
struct PixelSource {
  const std::byte* data;
  int64_t first;
  int64_t end;
};

// Where the first pixel of a range goes, and the residual at that place, if there is one.
struct PixelTarget {
  PixelTarget operator+(int64_t bytes) const {
    return {data + bytes, residual != nullptr ? residual + bytes : nullptr};
  }

  std::byte* data;
  const std::byte* residual = nullptr;
};

class ConvLayer {
 public:
  explicit ConvLayer(const ConvSpec& spec)
      : shape(spec.shape), element_bytes(spec.element_bytes()), epilogue_(spec.epilogue) {}
  virtual ~ConvLayer() = default;

  virtual std::string_view method() const = 0;
  virtual int64_t memory_bytes() const = 0;
  virtual int64_t scratch_bytes() const = 0;
  virtual void run(Workers& workers, const std::byte* input, PixelTarget output) const = 0;

  int64_t pixel_bytes() const { return shape.outputs * element_bytes; }
  PixelSource whole(const std::byte* input) const {
    return {input, 0, shape.window.batch * shape.window.rows.in * shape.window.columns.in};
  }

  const ConvShape shape;
  const int64_t element_bytes;

 protected:
  Epilogue epilogue_;
};

// One that can also make some output rows, counted over the batch, on the calling thread.
class RowLayer : public ConvLayer {
 public:
  using ConvLayer::ConvLayer;

  virtual void run_rows(PixelSource input, int64_t first, int64_t end, PixelTarget output,
                        std::byte* scratch) const = 0;
};

bool suits_depthwise(const ConvShape& shape);
std::shared_ptr<const RowLayer> make_depthwise(const ConvSpec& spec, Workers& workers);
std::shared_ptr<const RowLayer> make_indirect(const ConvSpec& spec, Workers& workers);
// These two give null for a layer that the indirect one suits better.
std::shared_ptr<const ConvLayer> make_single_row(const ConvSpec& spec, Workers& workers);
std::shared_ptr<const ConvLayer> make_winograd(const ConvSpec& spec, Workers& workers);

// Runs layers that feed each other a few rows at a time, so that what lies between them stays in the cache.
// Only the last may have a residual.
std::shared_ptr<const ConvLayer> make_chain(const ConvSpec& last,
                                            std::vector<std::shared_ptr<const RowLayer>> layers);

}  // namespace staffa::cpu
