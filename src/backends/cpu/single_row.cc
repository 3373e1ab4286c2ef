// A fully connected layer on one row reads each weight once, so it reads them where they lie and packs none.
#include "backends/cpu/conv_layer.h"

namespace staffa::cpu {
namespace {

class SingleRow : public ConvLayer {
 public:
  explicit SingleRow(const ConvSpec& spec)
      : ConvLayer(spec),
        weights_(spec.weights.constant->elements<float>()),
        bias_(spec.bias),
        clamp_(spec.clamp) {}

  std::string_view method() const override { return "single row"; }
  int64_t memory_bytes() const override { return 0; }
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
  std::span<const float> weights_;
  Floats bias_;
  Clamp clamp_;
};

}  // namespace

std::shared_ptr<const ConvLayer> make_single_row(const ConvSpec& spec) {
  const Window& window = spec.shape.window;
  const bool is_one_row = window.batch * window.rows.in * window.columns.in == 1 &&
                          window.output_pixels() == 1 && window.taps() == 1 && window.rows.pad_begin == 0 &&
                          window.columns.pad_begin == 0;
  return is_one_row && !spec.fixed && spec.shape.groups == 1 ? std::make_shared<const SingleRow>(spec)
                                                             : nullptr;
}

}  // namespace staffa::cpu
