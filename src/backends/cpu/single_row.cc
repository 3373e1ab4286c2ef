// A fully connected layer on one row reads each weight once, so it reads them where they lie and packs none.
#include "backends/cpu/conv_layer.h"
#include "backends/cpu/packed_weights.h"
#include "ops/block_product.h"

namespace staffa::cpu {
namespace {

class SingleRow : public ConvLayer {
 public:
  SingleRow(const ConvSpec& spec, Workers& workers) : ConvLayer(spec), bias_(spec.bias), clamp_(spec.clamp) {
    if (spec.node.op == Op::kBlockMatMul) {
      widened_ = packed_weights(spec.graph, spec.node, workers, {}, widened_bytes(), [&](std::byte* rows) {
        const BlockWeights blocks(spec.graph, spec.node);
        for (int64_t row = 0; row < shape.outputs; ++row)
          blocks.widen_row(row, reinterpret_cast<float*>(rows) + row * shape.depth());
      });
    }
    weights_ = reinterpret_cast<const float*>(
        widened_ ? widened_.get() : spec.graph.constant_input(spec.node, 1)->bytes().data());
  }

  std::string_view method() const override { return "single row"; }
  int64_t memory_bytes() const override { return widened_ ? widened_bytes() : 0; }
  int64_t scratch_bytes() const override { return 0; }

  void run(Workers& workers, const std::byte* input, PixelTarget output) const override {
    const int64_t depth = shape.depth();
    auto* sums = reinterpret_cast<float*>(output.data);
    workers.run_ranges(shape.outputs, depth, [&](int64_t first, int64_t end, std::byte*) {
      workers.kernels().dot_rows(reinterpret_cast<const float*>(input), &weights_[first * depth], depth,
                                 end - first, sums + first);
      for (int64_t c = first; c < end; ++c) sums[c] = clamp_(sums[c] + bias_[c]);
    });
    epilogue_.run(output.data, output.residual, 1, shape.outputs, shape.outputs, element_bytes);
  }

 private:
  int64_t widened_bytes() const { return shape.outputs * shape.depth() * element_bytes; }

  PackedWeights widened_;  // Of weights that are stored in blocks.
  const float* weights_;
  Floats bias_;
  Clamp clamp_;
};

}  // namespace

std::shared_ptr<const ConvLayer> make_single_row(const ConvSpec& spec, Workers& workers) {
  const Window& window = spec.shape.window;
  const bool is_one_row = window.batch * window.rows.in * window.columns.in == 1 &&
                          window.output_pixels() == 1 && window.taps() == 1 && window.rows.pad_begin == 0 &&
                          window.columns.pad_begin == 0;
  return is_one_row && !spec.fixed && spec.shape.groups == 1
             ? std::make_shared<const SingleRow>(spec, workers)
             : nullptr;
}

}  // namespace staffa::cpu
