// 3x3 convolution by Winograd's method. A task transforms a block of tiles, multiplies each plane of them by
// its own weights, and transforms the sums back.
#include <array>

#include "backends/cpu/conv_terms.h"
#include "backends/cpu/layer.h"
#include "backends/cpu/packed_weights.h"
#include "backends/cpu/panels.h"
#include "backends/cpu/window_rows.h"

namespace staffa::cpu {
namespace {

constexpr int64_t kTaps = 9;
constexpr int64_t kMostPlanes = 36;
// Between planes, so that they do not all fall into one set of the cache.
constexpr int64_t kPlaneGap = 64;

int64_t count_tiles(const Window& window, int64_t outputs) {
  return window.batch * ceil_div(window.rows.out, outputs) * ceil_div(window.columns.out, outputs);
}

class WinogradConv : public Layer {
 public:
  WinogradConv(const LayerSpec& spec, const WinogradScheme& scheme, Workers& workers)
      : Layer(spec),
        scheme_(scheme),
        planes_(scheme.side() * scheme.side()),
        tiles_(count_tiles(shape.window, scheme.outputs)),
        panels_(workers.kernels(), multiplier(workers), 1, shape.window.channels, shape.outputs),
        weights_(packed_weights(spec.graph, spec.node, workers, {-scheme.outputs}, memory_bytes(),
                                [&](std::byte* packed) { pack(spec, workers, packed); })) {
    if (is_fixed()) {
      terms_.emplace(spec.graph, spec.node, workers.kernels(), false);
      stage_ = terms_->requantizer().stage();
      stage_.bias = terms_->terms()[0].start.data();
    } else {
      bias_ = real_bias(spec);
      stage_ = {.bias = bias_.data(), .clamp = spec.node.clamp()};
    }
    padding_ = padding_of(shape.window.channels, input_bytes, terms_ ? terms_->input_zero_point() : 0);
    constexpr int64_t kCachedBytes = 640 << 10;
    const bool is_cached = memory_bytes() <= kCachedBytes;
    const int64_t groups = ceil_div(tiles_, kTileRows);
    const int64_t most_groups = is_cached ? 2 : 9;
    blocks_ = ceil_div(groups, most_groups);
    if (blocks_ > 1) blocks_ = std::min(groups, round_up(blocks_, workers.count()));
    // Each slice repeats the input's transform.
    slices_ = std::min(ceil_div(workers.count(), blocks_), panels_.count());
    const int64_t block_tiles = std::min(ceil_div(groups, blocks_) * kTileRows, tiles_);
    input_stride_ = round_up(block_tiles * tile_bytes(), 2 * kPlaneGap) + kPlaneGap;
    sums_stride_ = round_up(block_tiles * panels_.width(0) * 4, 2 * kPlaneGap) + kPlaneGap;
    reserve_epilogue(block_tiles * scheme.outputs * shape.outputs);
    inputs_at_ = scratch_.add(planes_ * input_stride_);
    sums_at_ = scratch_.add(planes_ * sums_stride_);
    targets_at_ = scratch_.add(block_tiles * scheme.outputs * scheme.outputs * int64_t{sizeof(std::byte*)});
  }

  std::string_view method() const override { return scheme_.outputs == 4 ? "winograd 4" : "winograd 2"; }
  int64_t memory_bytes() const final { return checked_mul(planes_, panels_.bytes()); }

  void run(Workers& workers, const Operands& operands, const std::byte* input,
           RowsOut output) const override {
    const int64_t groups = ceil_div(tiles_, kTileRows);
    workers.run(blocks_ * slices_, [&](int64_t task, std::byte* scratch) {
      const int64_t block = task / slices_;
      const int64_t slice = task % slices_;
      const int64_t first = groups * block / blocks_ * kTileRows;
      const int64_t count = std::min(groups * (block + 1) / blocks_ * kTileRows, tiles_) - first;
      const int64_t first_panel = panels_.count() * slice / slices_;
      const int64_t end_panel = panels_.count() * (slice + 1) / slices_;
      for (int64_t i = 0; i < count; ++i) prepare_tile(input, output, first + i, i, scratch);
      for (int64_t panel = first_panel; panel < end_panel; ++panel) run_panel(panel, count, scratch);
      if (epilogue_.is_empty()) return;
      finish(output, first, first + count, panels_.first_column(first_panel),
             panels_.end_column(end_panel - 1), {operands, scratch});
    });
  }

 private:
  bool is_fixed() const { return input_bytes == 1; }
  const Multiplier& multiplier(const Workers& workers) const {
    return is_fixed() ? workers.kernels().words : workers.kernels().floats;
  }
  int64_t plane_bytes(int64_t panel) const { return panels_.offset(panel + 1) - panels_.offset(panel); }
  int64_t tile_bytes() const { return std::max(panels_.piece_bytes(), kMostLanes * 4); }
  int64_t tile_pixels() const { return scheme_.outputs * scheme_.outputs; }
  std::byte** targets(std::byte* scratch, int64_t tile) const {
    return reinterpret_cast<std::byte**>(scratch + targets_at_) + tile * tile_pixels();
  }

  void pack(const LayerSpec& spec, Workers& workers, std::byte* packed) const {
    const int64_t channels = shape.window.channels;
    const Panels taps(workers.kernels(), multiplier(workers), kTaps, channels, shape.outputs);
    workers.reserve_scratch(taps.offset(1));
    workers.run(panels_.count(), [&](int64_t panel, std::byte* scratch) {
      if (is_fixed()) {
        const WeightCodes codes(spec.graph.input(spec.node, 1));
        taps.pack<int16_t>(panel, scratch, [&](int64_t tap, int64_t column) {
          return [&, column, first = column * channels * kTaps + tap](int64_t k) {
            return codes.steps(column, first + k * kTaps);
          };
        });
      } else {
        taps.pack<float>(panel, scratch, [&](int64_t tap, int64_t column) {
          return [first = &spec.graph.constant_input(spec.node, 1)
                               ->elements<float>()[column * channels * kTaps + tap]](int64_t k) {
            return first[k * kTaps];
          };
        });
      }
      scheme_.weights(scratch, plane_bytes(panel) / (is_fixed() ? 2 : 4),
                      packed + planes_ * panels_.offset(panel), plane_bytes(panel));
    });
  }

  // Transforms the tile's input, and notes where its outputs go.
  void prepare_tile(const std::byte* input, RowsOut output, int64_t tile, int64_t slot,
                    std::byte* scratch) const {
    const WindowAxis& rows = shape.window.rows;
    const WindowAxis& columns = shape.window.columns;
    const int64_t outputs = scheme_.outputs;
    const int64_t across = ceil_div(columns.out, outputs);
    const int64_t down = ceil_div(rows.out, outputs);
    const int64_t image = tile / across / down;
    const int64_t top = tile / across % down * outputs;
    const int64_t left = tile % across * outputs;
    const int64_t pitch = shape.window.channels * input_bytes;
    std::array<const std::byte*, kMostPlanes> pixels;
    const std::byte** pixel = pixels.data();
    const int64_t side = scheme_.side();
    const int64_t first = left - columns.pad_begin;
    const int64_t begin = std::clamp<int64_t>(-first, 0, side);
    const int64_t end = std::clamp(columns.in - first, begin, side);
    const bool is_inside = end - begin == side;
    for (int64_t y = top - rows.pad_begin, bottom = y + side; y < bottom; ++y, pixel += side) {
      if (!is_inside || !rows.inside(y)) std::fill_n(pixel, side, padding_.data());
      const int64_t start = (image * rows.in + y) * columns.in + first;
      for (int64_t x = begin; x < end && rows.inside(y); ++x) pixel[x] = input + (start + x) * pitch;
    }
    std::byte* row = scratch + inputs_at_ + slot * tile_bytes();
    scheme_.input(pixels.data(), shape.window.channels, row, input_stride_);

    std::byte** target = targets(scratch, slot);
    for (int64_t y = top; y < top + outputs; ++y) {
      for (int64_t x = left; x < left + outputs; ++x) {
        *target++ = y < rows.out && x < columns.out
                        ? output.from_row((image * rows.out + y) * columns.out + x).data
                        : nullptr;
      }
    }
  }

  void run_panel(int64_t panel, int64_t tiles, std::byte* scratch) const {
    const int64_t width = panels_.width(panel);
    const int64_t bytes = plane_bytes(panel);
    const std::byte* packed = weights_.get() + planes_ * panels_.offset(panel);
    for (int64_t plane = 0; plane < planes_; ++plane, packed += bytes) {
      panels_.multiply({.rows = {scratch + inputs_at_ + plane * input_stride_, tile_bytes()},
                        .row_count = tiles,
                        .columns = width,
                        .sums = {scratch + sums_at_ + plane * sums_stride_, width * 4},
                        .next = packed + bytes},
                       panel, packed);
    }
    const int64_t first = panels_.first_column(panel);
    const int64_t columns = panels_.columns(panel);
    for (int64_t tile = 0; tile < tiles; ++tile) {
      scheme_.output(scratch + sums_at_ + tile * width * 4, sums_stride_, first, columns, stage_,
                     targets(scratch, tile));
    }
  }

  // Tiles that lie side by side are finished together, a row of pixels at a time.
  void finish(RowsOut output, int64_t first_tile, int64_t end_tile, int64_t first_channel,
              int64_t end_channel, const Task& task) const {
    const Window& window = shape.window;
    const int64_t side = scheme_.outputs;
    const int64_t across = ceil_div(window.columns.out, side);
    const int64_t down = ceil_div(window.rows.out, side);
    for (int64_t tile = first_tile; tile < end_tile; tile = round_up(tile + 1, across)) {
      const int64_t top = tile / across % down * side;
      const int64_t left = tile % across * side;
      const int64_t pixels = std::min((end_tile - tile) * side, window.columns.out - left);
      for (int64_t y = top; y < std::min(top + side, window.rows.out); ++y) {
        const int64_t pixel = (tile / across / down * window.rows.out + y) * window.columns.out + left;
        const RowsOut target = output.from_row(pixel) + first_channel * epilogue_.output_bytes();
        epilogue_.run({pixel, pixels, first_channel, end_channel - first_channel}, target.to_read(), target,
                      task);
      }
    }
  }

  const WinogradScheme& scheme_;
  int64_t planes_;
  int64_t tiles_;
  Panels panels_;
  PackedWeights weights_;
  std::optional<ConvTerms> terms_;
  Floats bias_;
  OutputStage stage_;
  AlignedBuffer padding_;
  int64_t blocks_ = 0;
  int64_t slices_ = 0;
  int64_t input_stride_ = 0;
  int64_t sums_stride_ = 0;
  int64_t inputs_at_ = 0;
  int64_t sums_at_ = 0;
  int64_t targets_at_ = 0;
};

// In multiplications for each pair of channels. Fetching a weight costs as much as using it for a dozen rows.
double cost(int64_t rows, int64_t weights) {
  return static_cast<double>(std::max<int64_t>(rows, 12) * weights);
}

double cost(const ConvShape& shape, const WinogradScheme& scheme) {
  constexpr double kTransformCost = 10;  // For each element.
  const double overhead = kTransformCost / static_cast<double>(shape.window.channels) +
                          kTransformCost / static_cast<double>(shape.outputs);
  return cost(count_tiles(shape.window, scheme.outputs), scheme.side() * scheme.side()) * (1 + overhead);
}

const WinogradScheme& best_scheme(const Node& node, const ConvShape& shape, const Microkernels& kernels) {
  if (node.op == Op::kFixedConv) return kernels.winograd_words;
  return cost(shape, kernels.winograd_4) < cost(shape, kernels.winograd_2) ? kernels.winograd_4
                                                                           : kernels.winograd_2;
}

}  // namespace

bool suits_winograd(const Graph& graph, const Node& node, const Microkernels& kernels) {
  const ConvShape shape = ConvShape::of(graph, node);
  const auto suits = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!suits(shape.window.rows) || !suits(shape.window.columns) || shape.groups != 1 ||
      shape.window.channels < (node.op == Op::kConv ? 8 : 32)) {
    return false;
  }
  // A product of bytes is as fast already. Four times the largest sum must fit 32 bits.
  if (node.op == Op::kFixedConv &&
      (kernels.bytes.multiply != nullptr || CodeWidths(graph, node).inputs != std::array{false, false} ||
       shape.depth() > INT32_MAX / (4 * 255 * 255))) {
    return false;
  }
  return cost(shape, best_scheme(node, shape, kernels)) < cost(shape.window.output_pixels(), kTaps);
}

std::shared_ptr<const Layer> make_winograd(const LayerSpec& spec, Workers& workers) {
  return std::make_shared<const WinogradConv>(spec, best_scheme(spec.node, spec.shape, workers.kernels()),
                                              workers);
}

}  // namespace staffa::cpu
