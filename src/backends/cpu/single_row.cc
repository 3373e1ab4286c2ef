// A fully connected layer on one row reads each weight once, so it reads them where they lie and packs none.
#include "backends/cpu/layer.h"

namespace staffa::cpu {
namespace {

class SingleRow : public Layer {
 public:
  explicit SingleRow(const LayerSpec& spec)
      : Layer(spec),
        weights_(spec.graph.constant_input(spec.node, 1)->elements<float>().data()),
        bias_(real_bias(spec)),
        clamp_(spec.node.clamp()) {
    reserve_epilogue(shape.outputs);
  }

  std::string_view method() const override { return "single row"; }

  void run(Workers& workers, const Operands& operands, const std::byte* input,
           RowsOut output) const override {
    const int64_t depth = shape.depth();
    workers.run_ranges(shape.outputs, depth, [&](int64_t first, int64_t end, std::byte* scratch) {
      const Region region{0, 1, first, end - first};
      const RowsOut target = output + first * epilogue_.output_bytes();
      const RowsOut entry = epilogue_.entry(region, target, scratch);
      float* sums = entry.row<float>(0);
      workers.kernels().dot_rows(reinterpret_cast<const float*>(input), &weights_[first * depth], depth,
                                 end - first, sums);
      for (int64_t c = first; c < end; ++c) sums[c - first] = clamp_(sums[c - first] + bias_[c]);
      epilogue_.run(region, entry.to_read(), target, {operands, scratch});
    });
  }

 private:
  const float* weights_;
  Floats bias_;
  Clamp clamp_;
};

}  // namespace

bool suits_single_row(const Node& node, const ConvShape& shape) {
  const Window& window = shape.window;
  return node.op == Op::kConv && shape.groups == 1 &&
         window.batch * window.rows.in * window.columns.in == 1 && window.output_pixels() == 1 &&
         window.taps() == 1 && window.rows.pad_begin == 0 && window.columns.pad_begin == 0;
}

std::shared_ptr<const Layer> make_single_row(const LayerSpec& spec) {
  return std::make_shared<const SingleRow>(spec);
}

}  // namespace staffa::cpu
