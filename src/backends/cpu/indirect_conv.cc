// Convolution as a matrix product whose left-hand rows are lists of pointers into the input.

#include <numeric>

#include "backends/cpu/packed_weights.h"
#include "backends/cpu/panels.h"
#include "backends/cpu/window_pieces.h"

namespace staffa::cpu {
namespace {

constexpr int32_t kMiddleCode = 128;

const Multiplier& multiplier_for(const ConvSpec& spec, const Microkernels& kernels) {
  if (!spec.fixed) return kernels.floats;
  return kernels.bytes.multiply != nullptr ? kernels.bytes : kernels.words;
}

class IndirectConv : public RowLayer {
 public:
  IndirectConv(const ConvSpec& spec, Workers& workers)
      : RowLayer(spec),
        kernels_(workers.kernels()),
        multiplier_(multiplier_for(spec, kernels_)),
        pieces_(spec, kernels_, multiplier_),
        panels_(kernels_, multiplier_, pieces_.count(), pieces_.depth(), shape.group_outputs()),
        tables_(spec.tables(multiplier_.code_offset)),
        keeps_bytes_(can_keep_bytes(spec)),
        weights_(packed_weights(spec.graph, spec.node, workers, {shape.groups, pieces_.taps()},
                                memory_bytes(), [&](std::byte* packed) { pack(spec, workers, packed); })) {
    if (multiplier_.element_bytes == 1) note_weight_offsets(spec.fixed->weights);
    const bool has_limits = spec.clamp.low != Clamp().low || spec.clamp.high != Clamp().high;
    if (!has_limits && shape.group_outputs() % kernels_.lanes == 0) sum_in_product_ = epilogue_.only_sum();
    plan_tasks(workers);
  }

  std::string_view method() const override { return "indirect"; }
  int64_t memory_bytes() const override { return stored(checked_mul(panels_.bytes(), shape.groups)); }
  int64_t scratch_bytes() const override { return scratch_.size(); }

  void run(Workers& workers, const std::byte* input, PixelTarget output) const override {
    const int64_t pixels = shape.window.output_pixels();
    const int64_t tiles = ceil_div(pixels, kTileRows);
    workers.run(bands_ * slices_, [&](int64_t task, std::byte* scratch) {
      const int64_t band = task / slices_;
      const int64_t slice = task % slices_;
      const int64_t first = tiles * band / bands_ * kTileRows;
      const int64_t end = std::min(tiles * (band + 1) / bands_ * kTileRows, pixels);
      run_band(whole(input), first, end - first, all_panels() * slice / slices_,
               all_panels() * (slice + 1) / slices_, output + first * pixel_bytes(), scratch);
    });
  }

  void run_rows(PixelSource input, int64_t first_row, int64_t end_row, PixelTarget output,
                std::byte* scratch) const override {
    const int64_t first = first_row * shape.window.columns.out;
    const int64_t count = (end_row - first_row) * shape.window.columns.out;
    for (int64_t done = 0; done < count; done += band_rows_) {
      run_band(input, first + done, std::min(band_rows_, count - done), 0, all_panels(),
               output + done * pixel_bytes(), scratch);
    }
  }

 private:
  bool widens() const { return multiplier_.element_bytes == 2; }
  int64_t all_panels() const { return shape.groups * panels_.count(); }

  int64_t stored(int64_t bytes) const { return keeps_bytes_ ? bytes / 2 : bytes; }

  // Large weights that are multiplied as words stay bytes in memory, and are widened a panel at a time.
  bool can_keep_bytes(const ConvSpec& spec) const {
    constexpr int64_t kLargeBytes = 128 << 10;
    if (!widens() || panels_.bytes() < kLargeBytes) return false;
    for (int64_t c = 0; c < shape.outputs; ++c) {
      if (spec.fixed->weights.zero_point(c) != kMiddleCode) return false;
    }
    return true;
  }

  int64_t panel_words(int64_t panel) const { return (panels_.offset(panel + 1) - panels_.offset(panel)) / 2; }

  const std::byte* ready_panel(const std::byte* packed, int64_t panel, std::byte* scratch) const {
    packed += stored(panels_.offset(panel));
    if (!keeps_bytes_) return packed;
    kernels_.widen_codes(reinterpret_cast<const uint8_t*>(packed),
                         reinterpret_cast<int16_t*>(scratch + panel_at_), panel_words(panel), kMiddleCode);
    return scratch + panel_at_;
  }

  void pack(const ConvSpec& spec, Workers& workers, std::byte* packed) const {
    const int64_t inputs = shape.group_inputs();
    Ints order(pieces_.depth());
    for (int64_t k = 0; k < pieces_.depth(); ++k) order[k] = shape.weight_index(0, k % inputs, k / inputs);
    const int64_t depth = shape.depth();
    const Tensor reals = *real_weights(spec.graph, spec.node).constant;
    if (keeps_bytes_) workers.reserve_scratch(panels_.offset(1));
    workers.run(all_panels(), [&](int64_t task, std::byte* scratch) {
      const int64_t panel = task % panels_.count();
      const int64_t first_output = task / panels_.count() * shape.group_outputs();
      std::byte* to = packed + stored(task / panels_.count() * panels_.bytes() + panels_.offset(panel));
      const auto start = [&](int64_t piece, int64_t column) {
        return (first_output + column) * depth + piece * pieces_.taps();
      };
      const auto codes = [&](int64_t piece, int64_t column) {
        const WeightCodes& weights = spec.fixed->weights;
        return [weights, places = order.data(), first = start(piece, column),
                zero = widens() ? weights.zero_point(first_output + column) : kMiddleCode](int64_t k) {
          return weights.code(first + places[k]) - zero;
        };
      };
      if (keeps_bytes_) {
        panels_.pack<int16_t>(panel, scratch, codes);
        const std::span steps(reinterpret_cast<const int16_t*>(scratch), panel_words(panel));
        std::ranges::transform(steps, to,
                               [](int16_t step) { return static_cast<std::byte>(step + kMiddleCode); });
        return;
      }
      if (widens()) return panels_.pack<int16_t>(panel, to, codes);
      if (spec.fixed) return panels_.pack<int8_t>(panel, to, codes);
      panels_.pack<float>(panel, to, [&](int64_t piece, int64_t column) {
        return [first = &reals.elements<float>()[start(piece, column)], places = order.data()](int64_t k) {
          return first[places[k]];
        };
      });
    });
  }

  // An int8 weight is its code less 128. What that lacks of its step is made up from each window's sum.
  void note_weight_offsets(const WeightCodes& weights) {
    weight_offsets_.resize(shape.outputs + kMostLanes);
    for (int64_t c = 0; c < shape.outputs; ++c) weight_offsets_[c] = kMiddleCode - weights.zero_point(c);
    if (std::ranges::none_of(weight_offsets_, std::identity())) weight_offsets_.clear();
  }

  void plan_tasks(const Workers& workers) {
    // Weights that do not stay in the cache should be read few times.
    constexpr int64_t kCachedBytes = 384 << 10;
    constexpr int64_t kMostBandBytes = 4 << 20;
    const int64_t row_bytes = pieces_.count() * panels_.piece_bytes();
    const int64_t tiles = ceil_div(shape.window.output_pixels(), kTileRows);
    const bool is_cached = memory_bytes() <= kCachedBytes && !keeps_bytes_;
    const int64_t most_tiles =
        std::clamp<int64_t>(kMostBandBytes / (kTileRows * row_bytes), 1, is_cached ? 8 : 40);
    bands_ = ceil_div(tiles, most_tiles);
    if (is_cached) bands_ = std::min(tiles, round_up(bands_, workers.wanted_tasks()));
    slices_ = std::min(ceil_div(workers.wanted_tasks(), bands_), all_panels());
    band_rows_ = std::min(most_tiles * kTileRows, shape.window.output_pixels());
    pointers_at_ = scratch_.add(band_rows_ * pieces_.count() * int64_t{sizeof(std::byte*)});
    copies_at_ = scratch_.add(band_rows_ * row_bytes);
    sums_at_ = scratch_.add(band_rows_ * kMostPanelColumns * 4);
    window_sums_at_ = scratch_.add(band_rows_ * 4);
    panel_at_ = scratch_.add(keeps_bytes_ ? panels_.offset(1) : 0);
  }

  void sum_windows(const std::byte* const* pointers, int64_t count, uint32_t* sums) const {
    std::fill_n(sums, count, 0);
    for (int64_t i = 0; i < pieces_.count() * count; ++i) {
      const auto* codes = reinterpret_cast<const uint8_t*>(pointers[i]);
      sums[i % count] += std::accumulate(codes, codes + pieces_.depth(), 0U);
    }
  }

  void multiply_codes(Product product, int64_t panel, const std::byte* packed, int64_t channel,
                      std::byte* output, std::byte* scratch) const {
    const OutputStage stage = tables_.stage();
    auto* sums = reinterpret_cast<uint32_t*>(scratch + sums_at_);
    const int64_t width = panels_.width(panel);
    product.columns = product.sums_stride = width;
    product.sums = sums;
    if (!weight_offsets_.empty()) {
      const auto* bias = static_cast<const uint32_t*>(product.start);
      const auto* window_sums = reinterpret_cast<const uint32_t*>(scratch + window_sums_at_);
      for (int64_t row = 0; row < product.row_count; ++row) {
        std::transform(
            bias, bias + width, &weight_offsets_[channel], sums + row * width,
            [sum = window_sums[row]](uint32_t start, uint32_t offset) { return start + offset * sum; });
      }
      product.start = sums;
      product.start_stride = width;
    }
    panels_.multiply(product, panel, packed);
    kernels_.requantize({reinterpret_cast<const int32_t*>(sums), width, product.row_count, channel,
                         panels_.columns(panel), reinterpret_cast<uint8_t*>(output), shape.outputs},
                        stage);
  }

  // The panels are counted over all groups.
  void run_band(PixelSource input, int64_t first, int64_t count, int64_t first_panel, int64_t end_panel,
                PixelTarget output, std::byte* scratch) const {
    const OutputStage stage = tables_.stage();
    auto* pointers = reinterpret_cast<const std::byte**>(scratch + pointers_at_);
    int64_t first_channel = 0;
    int64_t end_channel = 0;
    for (int64_t index = first_panel; index < end_panel; ++index) {
      const int64_t group = index / panels_.count();
      const int64_t panel = index % panels_.count();
      const int64_t channel = group * shape.group_outputs() + panels_.first_column(panel);
      if (index == first_panel) first_channel = channel;
      if (index == first_panel || panel == 0) {
        pieces_.list(input, group, first, count, pointers, scratch + copies_at_);
        if (!weight_offsets_.empty()) {
          sum_windows(pointers, count, reinterpret_cast<uint32_t*>(scratch + window_sums_at_));
        }
      }
      const std::byte* packed = weights_.get() + stored(group * panels_.bytes());
      std::byte* to = output.data + channel * element_bytes;
      const Product product{
          .rows = pointers,
          .row_count = count,
          .columns = panels_.columns(panel),
          .start = static_cast<const std::byte*>(stage.bias) + 4 * channel,
          .sums = to,
          .sums_stride = shape.outputs,
          .clamp = sum_in_product_.value_or(stage.clamp),
          .residual = sum_in_product_ ? reinterpret_cast<const float*>(output.residual) + channel : nullptr,
          .next = index + 1 < all_panels() ? packed + stored(panels_.offset(panel + 1)) : weights_.get()};
      if (element_bytes == 1) {
        multiply_codes(product, panel, ready_panel(packed, panel, scratch), channel, to, scratch);
      } else {
        panels_.multiply(product, panel, packed + panels_.offset(panel));
      }
      end_channel = channel + product.columns;
    }
    if (sum_in_product_) return;
    const PixelTarget block = output + first_channel * element_bytes;
    epilogue_.run(block.data, block.residual, count, end_channel - first_channel, shape.outputs,
                  element_bytes);
  }

  const Microkernels& kernels_;
  const Multiplier& multiplier_;
  WindowPieces pieces_;
  Panels panels_;
  ChannelTables tables_;
  bool keeps_bytes_;
  PackedWeights weights_;
  std::vector<uint32_t> weight_offsets_;  // Empty when all are zero.
  std::optional<Clamp> sum_in_product_;   // Set when the product adds the residual itself.
  int64_t band_rows_ = 0;
  int64_t bands_ = 0;
  int64_t slices_ = 0;  // Of the panels, so that few pixels still make work for every thread.
  ScratchLayout scratch_;
  int64_t pointers_at_ = 0;
  int64_t copies_at_ = 0;
  int64_t sums_at_ = 0;
  int64_t window_sums_at_ = 0;
  int64_t panel_at_ = 0;
};

}  // namespace

std::shared_ptr<const RowLayer> make_indirect(const ConvSpec& spec, Workers& workers) {
  return std::make_shared<const IndirectConv>(spec, workers);
}

}  // namespace staffa::cpu
