#include "backends/cpu/window_rows.h"

namespace staffa::cpu {
namespace {

class DepthwiseConv : public RowLayer {
 public:
  DepthwiseConv(const ConvSpec& spec, const Microkernels& kernels)
      : RowLayer(spec),
        kernel_(spec.fixed ? kernels.depthwise_codes : kernels.depthwise_floats),
        rows_(spec.fixed ? WindowRows(shape.window, spec.padding()) : WindowRows(shape.window, 0.0F)),
        tables_(spec.tables()),
        weights_(memory_bytes()) {
    for (int64_t tap = 0; tap < shape.window.taps(); ++tap) {
      for (int64_t c = 0; c < shape.outputs; ++c) {
        const int64_t index = shape.weight_index(c, 0, tap);
        if (spec.fixed) {
          weights_.as<int16_t>()[tap * shape.outputs + c] =
              static_cast<int16_t>(spec.fixed->weights.steps(c, index));
        } else {
          weights_.as<float>()[tap * shape.outputs + c] =
              spec.graph.constant_input(spec.node, 1)->elements<float>()[index];
        }
      }
    }
  }

  std::string_view method() const override { return "depthwise"; }
  int64_t memory_bytes() const final {
    return shape.window.taps() * shape.outputs * (element_bytes == 1 ? 2 : 4);
  }
  int64_t scratch_bytes() const override { return rows_.scratch_bytes(); }

  void run(Workers& workers, const std::byte* input, PixelTarget output) const override {
    const int64_t pixels = shape.window.columns.out;
    workers.run_ranges(shape.window.batch * shape.window.rows.out, pixels * shape.outputs,
                       [&](int64_t first, int64_t end, std::byte* scratch) {
                         run_rows(whole(input), first, end, output + first * pixels * pixel_bytes(), scratch);
                       });
  }

  void run_rows(PixelSource input, int64_t first, int64_t end, PixelTarget output,
                std::byte* scratch) const override {
    const OutputStage stage = tables_.stage();
    const int64_t pixels = shape.window.columns.out;
    for (int64_t row = first; row < end; ++row, output = output + pixels * pixel_bytes()) {
      rows_.for_each_run(input, row, output.data, scratch, [&](PixelRun run, int64_t) {
        run.weights = weights_.data();
        kernel_(run, stage);
      });
      epilogue_.run(output.data, output.residual, pixels, shape.outputs, shape.outputs, element_bytes);
    }
  }

 private:
  RunKernel kernel_;
  WindowRows rows_;
  ChannelTables tables_;
  AlignedBuffer weights_;
};

}  // namespace

bool suits_depthwise(const ConvShape& shape) { return shape.is_depthwise() && shape.outputs >= 4; }

std::shared_ptr<const RowLayer> make_depthwise(const ConvSpec& spec, Workers& workers) {
  return std::make_shared<const DepthwiseConv>(spec, workers.kernels());
}

}  // namespace staffa::cpu
