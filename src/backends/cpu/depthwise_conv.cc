// Depthwise convolution, a piece of one or two output rows at a time.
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

// Some of a window's rows.
struct WindowSpan {
  // Those that lie in the input, of the windows of `count` output rows from `position` on.
  static WindowSpan inside(const WindowAxis& rows, int64_t position, int64_t count) {
    WindowSpan span{0, rows.kernel + count - 1};
    while (span.first < span.end && !rows.inside(rows.source(position, span.first))) ++span.first;
    while (span.first < span.end && !rows.inside(rows.source(position, span.end - 1))) --span.end;
    return span;
  }
  // Those that a sliding kernel then adds to the output row `lower` rows down.
  WindowSpan added(int64_t taps_at_once, int64_t lower) const {
    return {first - lower, first + round_up(end - first, taps_at_once) - lower};
  }
  auto operator<=>(const WindowSpan&) const = default;

  int64_t first;
  int64_t end;
};

// Neighbouring pixels of one or two output rows.
struct OutputPiece {
  int64_t row;
  int64_t rows;
  int64_t x;
  int64_t pixels;
};

// It makes the sums of a float32 layer, or those of one term.
class DepthwisePass {
 public:
  // `padding` is the operand that the padding becomes.
  template <typename Sum>
  DepthwisePass(const Window& window, const DepthwiseKernels& kernels, const PixelRun& settings,
                const std::vector<Sum>& start, uint32_t padding, const auto& weight)
      : window_(window),
        settings_(settings),
        taps_at_once_(kernels.taps_at_once),
        any_window_(kernels.any_window),
        sliding_{find_sliding(kernels, 1), find_sliding(kernels, 2)},
        weights_(kernels, window.channels, window.taps(), sliding_[0] != nullptr ? window.columns.kernel : 1,
                 weight),
        start_(reinterpret_cast<const std::byte*>(start.data())) {
    if (padding == 0) return;
    for (int64_t rows = 1; rows <= 2 && sliding_[rows - 1] != nullptr; ++rows) {
      for (int64_t y = 0; y < window.rows.out; ++y) {
        for (int64_t lower = 0; lower < rows; ++lower)
          add_start(WindowSpan::inside(window.rows, y, rows).added(taps_at_once_, lower), padding, weight);
      }
    }
  }

  int64_t bytes() const { return weights_.bytes(); }
  bool makes_two_rows() const { return sliding_[1] != nullptr; }

  void run(const WindowRows& rows, PixelSource input, OutputPiece piece, RowsOut sums, std::byte* lower_sums,
           std::byte* scratch) const {
    PixelRun run = settings_;
    run.start = start_;
    if (sliding_[0] != nullptr) {
      run.output = sums;
      run.lower_output = lower_sums;
      return slide(run, rows, input, piece, reinterpret_cast<const std::byte**>(scratch));
    }
    weights_.lend(run);
    rows.for_each_run(input, piece.row, piece.x, piece.x + piece.pixels, run, scratch, [&](int64_t x) {
      run.output = sums.from_row(x - piece.x);
      any_window_(run);
    });
  }

 private:
  RunKernel find_sliding(const DepthwiseKernels& kernels, int64_t rows) const {
    if (!can_slide(window_.columns) || window_.channels < kernels.lanes) return nullptr;
    if (rows == 2 && (window_.rows.stride > 1 || window_.rows.dilation > 1 || window_.rows.kernel == 1))
      return nullptr;
    return kernels.find_sliding(window_.columns.kernel, window_.columns.stride, rows);
  }

  // A sliding kernel skips rows in the padding, so its sums start with what those would add.
  void add_start(WindowSpan added, uint32_t padding, const auto& digit) {
    if ((added.first <= 0 && added.end >= window_.rows.kernel) || starts_.contains(added)) return;
    const auto* plain = reinterpret_cast<const uint32_t*>(start_);
    std::vector<uint32_t>& start = starts_[added] = {plain, plain + window_.channels};
    for (int64_t tap = 0; tap < window_.taps(); ++tap) {
      if (const int64_t ky = tap / window_.columns.kernel; ky >= added.first && ky < added.end) continue;
      for (int64_t c = 0; c < window_.channels; ++c)
        start[c] += padding * static_cast<int32_t>(digit(c, tap));
    }
  }

  void slide(PixelRun& run, const WindowRows& rows, PixelSource input, OutputPiece piece,
             const std::byte** starts) const {
    const int64_t image = piece.row / window_.rows.out;
    const int64_t y = piece.row % window_.rows.out;
    const WindowSpan inside = WindowSpan::inside(window_.rows, y, piece.rows);
    for (int64_t ky = inside.first; ky < inside.end; ++ky)
      starts[ky] = input.row(image * window_.rows.in + window_.rows.source(y, ky));
    starts[inside.end] = rows.padding();
    const auto start_of = [&](int64_t lower) -> const void* {
      const auto own = starts_.find(inside.added(taps_at_once_, lower));
      return own != starts_.end() ? static_cast<const void*>(own->second.data()) : start_;
    };
    run.start = start_of(0);
    if (piece.rows == 2) run.lower_start = start_of(1);
    run.taps = starts + inside.first;
    run.tap_count = inside.end - inside.first;
    run.first_row = inside.first;
    run.pixels = piece.pixels;
    run.left = window_.columns.source(piece.x, 0);
    weights_.lend(run, inside.first * window_.columns.kernel);
    sliding_[piece.rows - 1](run);
  }

  const Window& window_;
  PixelRun settings_;
  int64_t taps_at_once_;
  RunKernel any_window_;
  std::array<RunKernel, 2> sliding_;  // For one row, and for two.
  TapWeights weights_;
  const std::byte* start_;
  std::map<WindowSpan, std::vector<uint32_t>> starts_;
};

class DepthwiseConv : public RowLayer {
 public:
  DepthwiseConv(const LayerSpec& spec, const Microkernels& kernels)
      : RowLayer(spec),
        padding_(spec.node.op == Op::kFixedConv ? encoding_of(spec.graph.input(spec.node, 0)).zero_point()
                                                : 0),
        rows_(shape.window, input_bytes, padding_) {
    const Window& window = shape.window;
    PixelRun settings{.step = window.channels * input_bytes,
                      .channels = window.channels,
                      .clamp = spec.node.clamp(),
                      .width = window.columns.in,
                      .padding = static_cast<uint16_t>(padding_),
                      .window_rows = window.rows.kernel};
    if (spec.node.op == Op::kFixedConv) {
      for (const ConvTerm& term : terms_.emplace(spec.graph, spec.node, kernels, false).terms()) {
        const Conversion part = terms_->conversion(term.input);
        settings.shift = part.shift;
        passes_.emplace_back(
            window, term.input == Part::kWhole ? kernels.depthwise[input_bytes] : kernels.depthwise_planes,
            settings, term.start, (padding_ >> part.shift & part.mask) - part.offset,
            [&](int64_t c, int64_t tap) {
              return terms_->digit(term.weights, c, shape.weight_index(c, 0, tap));
            });
      }
    } else {
      bias_ = real_bias(spec);
      const std::span weights = spec.graph.constant_input(spec.node, 1)->elements<float>();
      passes_.emplace_back(window, kernels.depthwise[4], settings, bias_, 0,
                           [&](int64_t c, int64_t tap) { return weights[shape.weight_index(c, 0, tap)]; });
    }
    const int64_t rows = passes_[0].makes_two_rows() ? 2 : 1;
    piece_ = std::max<int64_t>(kPieceElements / rows / shape.outputs / kSlidingTile, 1) * kSlidingTile;
    if (!terms_ && epilogue_.is_empty()) piece_ = window.columns.out + 1;
    const int64_t most = std::min(2 * piece_, window.columns.out) * shape.outputs;
    reserve_epilogue(rows * most);
    taps_at_ = scratch_.add(rows_.scratch_bytes());
    sums_at_ = scratch_.add(terms_ ? rows * std::ssize(passes_) * Requantizer::term_bytes(most) : 0);
  }

  std::string_view method() const override { return "depthwise"; }
  int64_t memory_bytes() const override { return std::ssize(passes_) * passes_[0].bytes(); }

  void run_rows(PixelSource input, int64_t first, int64_t end, RowsOut output,
                const Task& task) const override {
    const int64_t width = shape.window.columns.out;
    const int64_t height = shape.window.rows.out;
    // Two rows of floats cannot wait apart in the epilogue's memory.
    const bool takes_pairs =
        passes_[0].makes_two_rows() &&
        (terms_ || epilogue_.entry({0, 1, 0, shape.outputs}, output, task.scratch).data == output.data);
    for (int64_t row = first; row < end;) {
      const int64_t rows = takes_pairs && row + 1 < end && (row + 1) % height != 0 ? 2 : 1;
      for (int64_t x = 0; x < width;) {
        // The last piece of a row also takes what is left over.
        const int64_t pixels = width - x < piece_ * 3 / 2 ? width - x : piece_;
        run_piece(input, {row, rows, x, pixels}, output.from_row((row - first) * width + x), task);
        x += pixels;
      }
      row += rows;
    }
  }

 private:
  void run_piece(PixelSource input, OutputPiece piece, RowsOut target, const Task& task) const {
    const int64_t width = shape.window.columns.out;
    // Whole rows follow each other, and so are one region.
    const int64_t regions = piece.pixels == width ? 1 : piece.rows;
    Region region{piece.row * width + piece.x, regions == 1 ? piece.rows * piece.pixels : piece.pixels, 0,
                  shape.outputs};
    const int64_t term_bytes = terms_ ? Requantizer::term_bytes(region.pixels * shape.outputs) : 0;
    const int64_t region_bytes = std::ssize(passes_) * term_bytes;
    RowsOut sums = terms_ ? RowsOut{task.scratch + sums_at_, shape.outputs * 4}
                          : epilogue_.entry(region, target, task.scratch);
    const int64_t lower = terms_ && regions == 2 ? region_bytes : width * sums.pitch;
    for (const DepthwisePass& pass : passes_) {
      pass.run(rows_, input, piece, sums, piece.rows == 2 ? sums.data + lower : nullptr,
               task.scratch + taps_at_);
      sums.data += term_bytes;
    }
    for (int64_t index = 0; index < regions; ++index, region.first_pixel += width) {
      const RowsOut own = target.from_row(index * width);
      const RowsOut entry = epilogue_.entry(region, own, task.scratch);
      if (terms_) {
        terms_->requantizer()(task.scratch + sums_at_ + index * region_bytes, region.pixels, 0, shape.outputs,
                              entry);
      }
      epilogue_.run(region, entry.to_read(), own, task);
    }
  }

  int32_t padding_;
  WindowRows rows_;
  std::optional<ConvTerms> terms_;
  Floats bias_;
  std::vector<DepthwisePass> passes_;
  int64_t piece_ = 0;
  int64_t taps_at_ = 0;
  int64_t sums_at_ = 0;
};

}  // namespace

bool suits_depthwise(const ConvShape& shape) { return shape.is_depthwise() && shape.outputs >= 4; }

std::shared_ptr<const RowLayer> make_depthwise(const LayerSpec& spec, Workers& workers) {
  return std::make_shared<const DepthwiseConv>(spec, workers.kernels());
}

}  // namespace staffa::cpu
