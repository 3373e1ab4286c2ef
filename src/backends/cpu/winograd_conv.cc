// 3x3 convolution by Winograd's method. A task transforms a block of tiles, multiplies each plane of them by
// its own weights, and transforms the sums back.
#include <array>

#include "backends/cpu/conv_layer.h"
#include "backends/cpu/packed_weights.h"
#include "backends/cpu/panels.h"

namespace staffa::cpu {
namespace {

constexpr int64_t kTaps = 9;
constexpr int64_t kMostPlanes = 36;
// Between planes, so that they do not all fall into one set of the cache.
constexpr int64_t kPlaneGap = 64;

int64_t count_tiles(const Window& window, int64_t outputs) {
  return window.batch * ceil_div(window.rows.out, outputs) * ceil_div(window.columns.out, outputs);
}

class WinogradConv : public ConvLayer {
 public:
  WinogradConv(const ConvSpec& spec, const WinogradScheme& scheme, Workers& workers)
      : ConvLayer(spec),
        scheme_(scheme),
        planes_(scheme.side() * scheme.side()),
        tiles_(count_tiles(shape.window, scheme.outputs)),
        panels_(workers.kernels(), spec.fixed ? workers.kernels().words : workers.kernels().floats, 1,
                shape.window.channels, shape.outputs),
        tables_(spec.tables()),
        padding_(shape.window.channels * element_bytes, spec.padding()),
        weights_(packed_weights(spec.graph, spec.node, workers, {-scheme.outputs}, memory_bytes(),
                                [&](std::byte* packed) { pack(spec, workers, packed); })) {
    constexpr int64_t kCachedBytes = 640 << 10;
    const bool is_cached = memory_bytes() <= kCachedBytes;
    const int64_t groups = ceil_div(tiles_, kTileRows);
    const int64_t most_groups = is_cached ? 2 : 9;
    blocks_ = ceil_div(groups, most_groups);
    if (blocks_ > 1) blocks_ = std::min(groups, round_up(blocks_, workers.count()));
    // Each slice repeats the input's transform.
    slices_ = std::min(ceil_div(workers.count(), blocks_), panels_.count());
    const int64_t block_tiles = std::min(ceil_div(groups, blocks_) * kTileRows, tiles_);
    input_stride_ = round_up(block_tiles * panels_.piece_bytes(), 2 * kPlaneGap) + kPlaneGap;
    sums_stride_ = round_up(block_tiles * panels_.width(0) * 4, 2 * kPlaneGap) + kPlaneGap;
    inputs_at_ = scratch_.add(planes_ * input_stride_);
    sums_at_ = scratch_.add(planes_ * sums_stride_);
    rows_at_ = scratch_.add(block_tiles * int64_t{sizeof(std::byte*)});
    targets_at_ = scratch_.add(block_tiles * scheme.outputs * scheme.outputs * int64_t{sizeof(std::byte*)});
  }

  std::string_view method() const override { return scheme_.outputs == 4 ? "winograd 4" : "winograd 2"; }
  int64_t memory_bytes() const override { return checked_mul(planes_, panels_.bytes()); }
  int64_t scratch_bytes() const override { return scratch_.size(); }

  void run(Workers& workers, const std::byte* input, PixelTarget output) const override {
    const int64_t groups = ceil_div(tiles_, kTileRows);
    workers.run(blocks_ * slices_, [&](int64_t task, std::byte* scratch) {
      const int64_t block = task / slices_;
      const int64_t slice = task % slices_;
      const int64_t first = groups * block / blocks_ * kTileRows;
      const int64_t count = std::min(groups * (block + 1) / blocks_ * kTileRows, tiles_) - first;
      const int64_t first_panel = panels_.count() * slice / slices_;
      const int64_t end_panel = panels_.count() * (slice + 1) / slices_;
      for (int64_t i = 0; i < count; ++i) prepare_tile(input, output.data, first + i, i, scratch);
      for (int64_t panel = first_panel; panel < end_panel; ++panel) run_panel(panel, count, scratch);
      finish(output, count, panels_.first_column(first_panel), panels_.end_column(end_panel - 1), scratch);
    });
  }

 private:
  int64_t plane_bytes(int64_t panel) const { return panels_.offset(panel + 1) - panels_.offset(panel); }
  int64_t tile_pixels() const { return scheme_.outputs * scheme_.outputs; }
  std::byte** targets(std::byte* scratch, int64_t tile) const {
    return reinterpret_cast<std::byte**>(scratch + targets_at_) + tile * tile_pixels();
  }

  void pack(const ConvSpec& spec, Workers& workers, std::byte* packed) const {
    const int64_t channels = shape.window.channels;
    const Panels taps(workers.kernels(), spec.fixed ? workers.kernels().words : workers.kernels().floats,
                      kTaps, channels, shape.outputs);
    workers.reserve_scratch(taps.offset(1));
    workers.run(panels_.count(), [&](int64_t panel, std::byte* scratch) {
      if (spec.fixed) {
        taps.pack<int16_t>(panel, scratch, [&](int64_t tap, int64_t column) {
          return [&, column, first = column * channels * kTaps + tap](int64_t k) {
            return spec.fixed->weights.steps(column, first + k * kTaps);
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
      scheme_.weights(scratch, plane_bytes(panel) / (spec.fixed ? 2 : 4),
                      packed + planes_ * panels_.offset(panel), plane_bytes(panel));
    });
  }

  // Transforms the tile's input, and notes where its outputs go.
  void prepare_tile(const std::byte* input, std::byte* output, int64_t tile, int64_t slot,
                    std::byte* scratch) const {
    const WindowAxis& rows = shape.window.rows;
    const WindowAxis& columns = shape.window.columns;
    const int64_t outputs = scheme_.outputs;
    const int64_t across = ceil_div(columns.out, outputs);
    const int64_t down = ceil_div(rows.out, outputs);
    const int64_t image = tile / across / down;
    const int64_t top = tile / across % down * outputs;
    const int64_t left = tile % across * outputs;
    const int64_t pitch = std::ssize(padding_);
    std::array<const std::byte*, kMostPlanes> pixels;
    const std::byte** pixel = pixels.data();
    for (int64_t y = top - rows.pad_begin, bottom = y + scheme_.side(); y < bottom; ++y) {
      for (int64_t x = left - columns.pad_begin, right = x + scheme_.side(); x < right; ++x) {
        *pixel++ = rows.inside(y) && columns.inside(x)
                       ? input + ((image * rows.in + y) * columns.in + x) * pitch
                       : padding_.data();
      }
    }
    std::byte* row = scratch + inputs_at_ + slot * panels_.piece_bytes();
    reinterpret_cast<const std::byte**>(scratch + rows_at_)[slot] = row;
    scheme_.input(pixels.data(), shape.window.channels, row, input_stride_);

    std::byte** target = targets(scratch, slot);
    for (int64_t y = top; y < top + outputs; ++y) {
      for (int64_t x = left; x < left + outputs; ++x) {
        *target++ = y < rows.out && x < columns.out
                        ? output + ((image * rows.out + y) * columns.out + x) * pixel_bytes()
                        : nullptr;
      }
    }
  }

  void run_panel(int64_t panel, int64_t tiles, std::byte* scratch) const {
    const int64_t width = panels_.width(panel);
    const int64_t bytes = plane_bytes(panel);
    const std::byte* packed = weights_.get() + planes_ * panels_.offset(panel);
    for (int64_t plane = 0; plane < planes_; ++plane, packed += bytes) {
      panels_.multiply({.rows = reinterpret_cast<const std::byte**>(scratch + rows_at_),
                        .row_count = tiles,
                        .offset = plane * input_stride_,
                        .columns = width,
                        .sums = scratch + sums_at_ + plane * sums_stride_,
                        .sums_stride = width,
                        .next = packed + bytes},
                       panel, packed);
    }
    const OutputStage stage = tables_.stage();
    const int64_t first = panels_.first_column(panel);
    const int64_t columns = panels_.columns(panel);
    for (int64_t tile = 0; tile < tiles; ++tile) {
      scheme_.output(scratch + sums_at_ + tile * width * 4, sums_stride_, first, columns, stage,
                     targets(scratch, tile));
    }
  }

  void finish(PixelTarget output, int64_t tiles, int64_t first_channel, int64_t end_channel,
              std::byte* scratch) const {
    for (int64_t i = 0; i < tiles * tile_pixels(); i += scheme_.outputs) {
      const std::span<std::byte*> row(targets(scratch, 0) + i, scheme_.outputs);
      if (row[0] == nullptr) continue;
      const PixelTarget block = output + (row[0] - output.data + first_channel * element_bytes);
      epilogue_.run(block.data, block.residual, std::ranges::find(row, nullptr) - row.begin(),
                    end_channel - first_channel, shape.outputs, element_bytes);
    }
  }

  const WinogradScheme& scheme_;
  int64_t planes_;
  int64_t tiles_;
  Panels panels_;
  ChannelTables tables_;
  std::vector<std::byte> padding_;
  PackedWeights weights_;
  int64_t blocks_ = 0;
  int64_t slices_ = 0;
  int64_t input_stride_ = 0;
  int64_t sums_stride_ = 0;
  ScratchLayout scratch_;
  int64_t inputs_at_ = 0;
  int64_t sums_at_ = 0;
  int64_t rows_at_ = 0;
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

}  // namespace

std::shared_ptr<const ConvLayer> make_winograd(const ConvSpec& spec, Workers& workers) {
  const Microkernels& kernels = workers.kernels();
  const ConvShape& shape = spec.shape;
  const auto suits = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!suits(shape.window.rows) || !suits(shape.window.columns) || shape.groups != 1 ||
      shape.window.channels < 2 * kMostLanes) {
    return nullptr;
  }
  // A product of bytes is as fast already. Four times the largest sum must fit 32 bits.
  if (spec.fixed && (kernels.bytes.multiply != nullptr || shape.depth() > INT32_MAX / (4 * 255 * 255))) {
    return nullptr;
  }
  const WinogradScheme* scheme = spec.fixed ? &kernels.winograd_words : &kernels.winograd_2;
  if (!spec.fixed && cost(shape, kernels.winograd_4) < cost(shape, *scheme)) scheme = &kernels.winograd_4;
  if (cost(shape, *scheme) >= cost(shape.window.output_pixels(), kTaps)) return nullptr;
  return std::make_shared<const WinogradConv>(spec, *scheme, workers);
}

}  // namespace staffa::cpu
