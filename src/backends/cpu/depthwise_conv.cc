// Depthwise convolution, a piece of an output row at a time.
#include <map>

#include "backends/cpu/conv_terms.h"
#include "backends/cpu/window_rows.h"

namespace staffa::cpu {
namespace {

bool can_slide(const WindowAxis& columns) {
  const int64_t overhang = columns.span() - columns.pad_begin - columns.in;
  return columns.dilation == 1 && columns.out >= kLeastSlidingPixels &&
         std::max(columns.pad_begin, overhang) <= columns.kernel / 2;
}

// The rows of a window that lie in the input.
struct RowsInside {
  RowsInside(const WindowAxis& rows, int64_t position) : end(rows.kernel) {
    while (first < end && !rows.inside(rows.source(position, first))) ++first;
    while (first < end && !rows.inside(rows.source(position, end - 1))) --end;
  }
  auto operator<=>(const RowsInside&) const = default;

  int64_t first = 0;
  int64_t end;
};

class DepthwiseConv : public RowLayer {
 public:
  DepthwiseConv(const LayerSpec& spec, const Microkernels& kernels)
      : RowLayer(spec),
        padding_(spec.node.op == Op::kFixedConv ? encoding_of(spec.graph.input(spec.node, 0)).zero_point() : 0),
        rows_(shape.window, input_bytes, padding_),
        clamp_(spec.node.clamp()),
        // The last piece of a row also takes what is left over.
        piece_(std::max<int64_t>(kPieceElements / shape.outputs / kSlidingTile, 1) * kSlidingTile) {
    if (spec.node.op == Op::kFixedConv) {
      terms_.emplace(spec.graph, spec.node, kernels, false);
      for (const ConvTerm& term : terms_->terms()) add_term(term, kernels);
    } else {
      bias_ = real_bias(spec);
      const std::span weights = spec.graph.constant_input(spec.node, 1)->elements<float>();
      add_pass(kernels.depthwise[4], [&](int64_t c, int64_t tap) { return weights[shape.weight_index(c, 0, tap)]; });
    }
    const int64_t most = std::min(2 * piece_, shape.window.columns.out) * shape.outputs;
    reserve_epilogue(most);
    taps_at_ = scratch_.add(rows_.scratch_bytes());
    sums_at_ = scratch_.add(terms_ ? std::ssize(passes_) * Requantizer::term_bytes(most) : 0);
  }

  std::string_view method() const override { return "depthwise"; }
  int64_t memory_bytes() const override { return std::ssize(passes_) * passes_[0].weights.bytes(); }

  void run_rows(PixelSource input, int64_t first, int64_t end, RowsOut output, const Task& task) const override {
    const int64_t width = shape.window.columns.out;
    for (int64_t row = first; row < end; ++row) {
      for (int64_t x = 0; x < width;) {
        const Region piece{row * width + x, width - x < piece_ * 3 / 2 ? width - x : piece_, 0, shape.outputs};
        const RowsOut target = output.from_row((row - first) * width + x);
        const RowsOut entry = epilogue_.entry(piece, target, task.scratch);
        RowsOut sums = terms_ ? RowsOut{task.scratch + sums_at_, shape.outputs * 4} : entry;
        for (const Pass& pass : passes_) {
          (slides_ ? slide : walk)(*this, pass, input, {row, x, piece.pixels}, sums, task.scratch + taps_at_);
          if (terms_) sums.data += Requantizer::term_bytes(piece.pixels * shape.outputs);
        }
        if (terms_) terms_->requantizer()(task.scratch + sums_at_, piece.pixels, 0, shape.outputs, entry);
        epilogue_.run(piece, entry.to_read(), target, task);
        x += piece.pixels;
      }
    }
  }

 private:
  // It makes one term's sums.
  struct Pass {
    RunKernel kernel;
    TapWeights weights;
    int32_t shift = 0;
    // A sliding kernel skips rows in the padding, so its sums start with what those would add.
    std::map<RowsInside, std::vector<int32_t>> starts{};
  };
  struct Stretch {
    int64_t row;
    int64_t x;
    int64_t pixels;
  };

  Pass& add_pass(const DepthwiseKernels& kernels, const auto& weight) {
    const WindowAxis& columns = shape.window.columns;
    const RunKernel sliding =
        can_slide(columns) && shape.outputs >= kernels.lanes ? kernels.find_sliding(columns.kernel, columns.stride) : nullptr;
    slides_ = sliding != nullptr;
    passes_.push_back({slides_ ? sliding : kernels.any_window,
                       {kernels, shape.outputs, shape.window.taps(), slides_ ? columns.kernel : 1, weight}});
    return passes_.back();
  }

  void add_term(const ConvTerm& term, const Microkernels& all) {
    const DepthwiseKernels& kernels = term.input == Part::kWhole ? all.depthwise[input_bytes] : all.depthwise_planes;
    const auto digit = [&](int64_t c, int64_t tap) { return terms_->digit(term.weights, c, shape.weight_index(c, 0, tap)); };
    Pass& pass = add_pass(kernels, digit);
    const Conversion part = terms_->conversion(term.input);
    pass.shift = part.shift;
    const uint32_t padding = (padding_ >> part.shift & part.mask) - part.offset;
    const Window& window = shape.window;
    for (int64_t y = 0; y < (slides_ ? window.rows.out : 1); ++y) {
      const RowsInside inside(window.rows, y);
      const auto [entry, is_new] = pass.starts.try_emplace(inside, term.start);
      const int64_t end = inside.first + round_up(inside.end - inside.first, kernels.taps_at_once);
      for (int64_t tap = 0; slides_ && is_new && tap < window.taps(); ++tap) {
        if (const int64_t ky = tap / window.columns.kernel; ky >= inside.first && ky < end) continue;
        for (int64_t c = 0; c < shape.outputs; ++c) entry->second[c] = static_cast<int32_t>(entry->second[c] + padding * digit(c, tap));
      }
    }
  }

  static void slide(const DepthwiseConv& layer, const Pass& pass, PixelSource input, Stretch stretch, RowsOut sums, std::byte* scratch) {
    const Window& window = layer.shape.window;
    const int64_t image = stretch.row / window.rows.out;
    const int64_t y = stretch.row % window.rows.out;
    const RowsInside inside(window.rows, y);
    auto* rows = reinterpret_cast<const std::byte**>(scratch);
    for (int64_t ky = inside.first; ky < inside.end; ++ky) rows[ky] = input.row(image * window.rows.in + window.rows.source(y, ky));
    rows[inside.end] = layer.rows_.padding();
    PixelRun run{.taps = rows + inside.first,
                 .tap_count = inside.end - inside.first,
                 .pixels = stretch.pixels,
                 .step = window.channels * layer.input_bytes,
                 .channels = window.channels,
                 .output = sums,
                 .start = layer.terms_ ? static_cast<const void*>(pass.starts.find(inside)->second.data()) : layer.bias_.data(),
                 .clamp = layer.clamp_,
                 .shift = pass.shift,
                 .left = window.columns.source(stretch.x, 0),
                 .width = window.columns.in,
                 .padding = static_cast<uint16_t>(layer.padding_)};
    pass.weights.lend(run, inside.first * window.columns.kernel);
    pass.kernel(run);
  }

  static void walk(const DepthwiseConv& layer, const Pass& pass, PixelSource input, Stretch stretch, RowsOut sums, std::byte* scratch) {
    layer.rows_.for_each_run(input, stretch.row, stretch.x, stretch.x + stretch.pixels, scratch, [&](PixelRun run, int64_t x) {
      run.output = sums.from_row(x - stretch.x);
      run.start = layer.terms_ ? static_cast<const void*>(pass.starts.begin()->second.data()) : layer.bias_.data();
      run.clamp = layer.clamp_;
      run.shift = pass.shift;
      pass.weights.lend(run);
      pass.kernel(run);
    });
  }

  int32_t padding_;
  WindowRows rows_;
  Clamp clamp_;
  int64_t piece_;
  std::optional<ConvTerms> terms_;
  Floats bias_;
  std::vector<Pass> passes_;
  bool slides_ = false;
  int64_t taps_at_ = 0;
  int64_t sums_at_ = 0;
};

}  // namespace

AlignedBuffer padding_of(int64_t count, int64_t bytes, int32_t value) {
  AlignedBuffer padding(count * bytes);
  if (bytes == 2) {
    std::fill_n(padding.as<uint16_t>(), count, value);
  } else {
    std::fill_n(padding.as<uint8_t>(), count * bytes, value);
  }
  return padding;
}

bool suits_depthwise(const ConvShape& shape) { return shape.is_depthwise() && shape.outputs >= 4; }

std::shared_ptr<const RowLayer> make_depthwise(const LayerSpec& spec, Workers& workers) {
  return std::make_shared<const DepthwiseConv>(spec, workers.kernels());
}

}  // namespace staffa::cpu
