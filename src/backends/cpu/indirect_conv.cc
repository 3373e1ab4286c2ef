// Convolution as a matrix product whose left-hand rows are lists of pointers into the input.
#include <numeric>

#include "backends/cpu/conv_panels.h"

namespace staffa::cpu {
namespace {

std::optional<ConvTerms> terms_for(const LayerSpec& spec, const Microkernels& kernels) {
  if (spec.node.op != Op::kFixedConv) return std::nullopt;
  return ConvTerms(spec.graph, spec.node, kernels, true);
}

// Where `part` is among those seen so far. It is added if it is new.
size_t index_among(std::vector<Part>& parts, Part part) {
  if (std::ranges::count(parts, part) == 0) parts.push_back(part);
  return std::ranges::find(parts, part) - parts.begin();
}

class IndirectConv : public RowLayer {
 public:
  IndirectConv(const LayerSpec& spec, Workers& workers)
      : RowLayer(spec), terms_(terms_for(spec, workers.kernels())) {
    const Microkernels& kernels = workers.kernels();
    const Multiplier& multiplier = terms_ ? terms_->multiplier() : kernels.floats;
    std::vector<Part> inputs;
    std::vector<Part> weights;
    for (const ConvTerm& term : terms_ ? terms_->terms() : std::vector{ConvTerm{}})
      pairings_.push_back({index_among(inputs, term.input), index_among(weights, term.weights)});
    for (const Part part : inputs) {
      pieces_.emplace_back(shape, kernels, multiplier, terms_ ? terms_->conversion(part) : Conversion{4, 4},
                           terms_ ? terms_->input_zero_point() : 0);
    }
    const Panels& panels = panels_.emplace(
        kernels, multiplier.suited_to(pieces_[0].depth(), ceil_div(shape.group_outputs(), kernels.lanes)),
        pieces_[0].count(), pieces_[0].depth(), shape.group_outputs());
    for (const Part part : weights)
      weights_.emplace_back(spec, workers, panels, pieces_[0], terms_ ? &*terms_ : nullptr, part);
    if (multiplier.element_bytes == 1 && !terms_->are_digits_bytes()) note_byte_excess();
    if (!terms_) prepare_floats(spec, kernels);
    plan_tasks(workers);
  }

  std::string_view method() const override { return "indirect"; }
  int64_t memory_bytes() const final {
    return std::transform_reduce(weights_.begin(), weights_.end(), int64_t{0}, std::plus(),
                                 std::mem_fn(&ConvPanels::bytes));
  }

  void run(Workers& workers, const Operands& operands, const std::byte* input,
           RowsOut output) const override {
    const int64_t pixels = shape.window.output_pixels();
    const int64_t tiles = ceil_div(pixels, tile_rows_);
    workers.run(stretches_ * slices_, [&](int64_t task, std::byte* scratch) {
      const int64_t stretch = task / slices_;
      const int64_t slice = task % slices_;
      const int64_t first = tiles * stretch / stretches_ * tile_rows_;
      const int64_t end = std::min(tiles * (stretch + 1) / stretches_ * tile_rows_, pixels);
      run_stretch(whole(input), {first, end},
                  {all_panels() * slice / slices_, all_panels() * (slice + 1) / slices_},
                  output.from_row(first), {operands, scratch});
    });
  }

  void run_rows(PixelSource input, int64_t first_row, int64_t end_row, RowsOut output,
                const Task& task) const override {
    const int64_t width = shape.window.columns.out;
    for (int64_t row = first_row; row < end_row;) {
      const int64_t end =
          pieces_[0].is_pointwise() ? std::min(end_row, round_up(row + 1, input.rows)) : end_row;
      run_stretch(input, {row * width, end * width}, {0, all_panels()},
                  output.from_row((row - first_row) * width), task);
      row = end;
    }
  }

 private:
  struct Range {
    int64_t first;
    int64_t end;
  };
  // A term's place in `pieces_` and in `weights_`.
  struct Pairing {
    size_t input;
    size_t weights;
  };
  // Where a panel lies, worked out once.
  struct Panel {
    int64_t group;
    int64_t index;
    int64_t first_channel;
    int64_t channels;
  };

  int64_t all_panels() const { return std::ssize(all_panels_); }

  void note_byte_excess() {
    byte_excess_.resize(shape.outputs);
    for (int64_t c = 0; c < shape.outputs; ++c) byte_excess_[c] = terms_->byte_excess(Part::kWhole, c);
  }

  void prepare_floats(const LayerSpec& spec, const Microkernels& kernels) {
    bias_ = real_bias(spec);
    clamp_ = spec.node.clamp();
    if (clamp_.low != Clamp().low || clamp_.high != Clamp().high ||
        shape.group_outputs() % kernels.lanes != 0)
      return;
    sum_ = epilogue_.take_sum();
    if (sum_) clamp_ = sum_->node->clamp();
  }

  void plan_tasks(const Workers& workers) {
    for (int64_t group = 0; group < shape.groups; ++group) {
      for (int64_t panel = 0; panel < panels_->count(); ++panel) {
        all_panels_.push_back({group, panel, group * shape.group_outputs() + panels_->first_column(panel),
                               panels_->columns(panel)});
      }
    }
    // Weights that do not stay in the cache should be read few times.
    constexpr int64_t kCachedBytes = 384 << 10;
    constexpr int64_t kMostBandBytes = 4 << 20;
    const int64_t pixels = shape.window.output_pixels();
    const bool is_cached = memory_bytes() <= kCachedBytes && !weights_[0].keeps_bytes();
    tile_rows_ = 2 * panels_->width(0) <= workers.kernels().lanes * workers.kernels().panel_vectors
                     ? kTallTileRows
                     : kTileRows;
    const int64_t tiles = ceil_div(pixels, tile_rows_);
    // With one panel and nothing to finish, no band is read twice.
    const bool streams = !terms_ && epilogue_.is_empty() && all_panels() == 1 && pieces_[0].is_pointwise();
    const int64_t cached_rows = streams ? 1536 : std::clamp<int64_t>(kPieceElements / shape.outputs, 48, 192);
    const int64_t wanted_rows = is_cached ? cached_rows : 240;
    const int64_t row_bytes = pieces_[0].count() * panels_->piece_bytes();
    const int64_t most_tiles =
        std::max<int64_t>(std::min(wanted_rows, kMostBandBytes / row_bytes) / tile_rows_, 1);
    band_rows_ = std::min(most_tiles, tiles) * tile_rows_;
    const int64_t tasks = workers.wanted_tasks(pixels * shape.groups *
                                               panels_->first_column(panels_->count()) * (shape.depth() + 8));
    stretches_ = is_cached ? std::min(tiles, tasks) : ceil_div(tiles, most_tiles);
    slices_ = std::min(ceil_div(tasks, stretches_), all_panels());
    block_panels_ =
        is_cached ? std::max<int64_t>(kPieceElements * 3 / 2 / (band_rows_ * all_panels_[0].channels), 1) : 1;

    const int64_t block = band_rows_ * std::min(block_panels_ * all_panels_[0].channels, shape.outputs);
    reserve_epilogue(block);
    for (size_t i = 0; i < pieces_.size(); ++i)
      pieces_at_[i] = scratch_.add(pieces_[i].scratch_bytes(band_rows_));
    if (!terms_) return;
    sums_at_ = scratch_.add(std::ssize(pairings_) * Requantizer::term_bytes(block));
    window_sums_at_ = scratch_.add(band_rows_ * 4);
    panel_at_ = scratch_.add(std::max(weights_.front().scratch_bytes(), weights_.back().scratch_bytes()));
  }

  void run_stretch(PixelSource input, Range pixels, Range panels, RowsOut output, const Task& task) const {
    std::array<Product, 2> windows{};
    const int64_t width = shape.window.columns.out;
    for (int64_t first = pixels.first, count = 0; first < pixels.end; first += count) {
      count = std::min(
          {band_rows_, pixels.end - first, pieces_[0].copies_rows() ? width - first % width : band_rows_});
      // A block is the panels whose sums are finished together.
      for (int64_t next = panels.first; next < panels.end;) {
        const int64_t end = std::min(next + block_panels_, panels.end);
        const int64_t channel = all_panels_[next].first_channel;
        const Panel& last = all_panels_[end - 1];
        const Region block{first, count, channel, last.first_channel + last.channels - channel};
        const RowsOut target = output.from_row(first - pixels.first) + channel * epilogue_.output_bytes();
        const RowsOut entry = epilogue_.entry(block, target, task.scratch);
        for (; next < end; ++next) {
          const Panel& panel = all_panels_[next];
          if (next == panels.first || panel.index == 0)
            list_windows(input, panel.group, block, windows, task.scratch);
          terms_ ? multiply_codes(windows, next, block, task.scratch)
                 : multiply_floats(windows[0], next, block, entry, task.operands);
        }
        if (terms_) terms_->requantizer()(task.scratch + sums_at_, count, channel, block.channels, entry);
        epilogue_.run(block, entry.to_read(), target, task);
      }
    }
  }

  void list_windows(PixelSource input, int64_t group, const Region& block, std::array<Product, 2>& windows,
                    std::byte* scratch) const {
    for (size_t i = 0; i < pieces_.size(); ++i)
      windows[i] = pieces_[i].list(input, group, block.first_pixel, block.pixels, scratch + pieces_at_[i]);
    if (byte_excess_.empty()) return;
    const Product& listed = windows[0];
    auto* sums = reinterpret_cast<uint32_t*>(scratch + window_sums_at_);
    for (int64_t row = 0; row < block.pixels; ++row) {
      sums[row] = 0;
      for (int64_t piece = 0; piece < pieces_[0].count(); ++piece) {
        const auto* codes = reinterpret_cast<const uint8_t*>(
            listed.pieces != nullptr ? listed.pieces[piece * block.pixels + row]
                                     : listed.rows.from_row(row).data + piece * listed.piece_pitch);
        sums[row] = std::accumulate(codes, codes + pieces_[0].depth(), sums[row]);
      }
    }
  }

  const std::byte* next_panel(const ConvPanels& weights, int64_t index) const {
    const Panel& next = all_panels_[index + 1 < all_panels() ? index + 1 : 0];
    return weights.packed(next.group, next.index);
  }

  void multiply_floats(Product product, int64_t index, const Region& block, RowsOut sums,
                       const Operands& operands) const {
    const Panel& panel = all_panels_[index];
    const int64_t skipped = (panel.first_channel - block.first_channel) * 4;
    product.columns = panel.channels;
    product.start = rows_in(&bias_[panel.first_channel], 0);
    product.sums = sums + skipped;
    product.clamp = clamp_;
    if (sum_) product.residual = sum_->other(operands, block).rows + skipped;
    product.next = next_panel(weights_[0], index);
    panels_->multiply(product, panel.index, weights_[0].packed(panel.group, panel.index));
  }

  void multiply_codes(const std::array<Product, 2>& windows, int64_t index, const Region& block,
                      std::byte* scratch) const {
    const Panel& panel = all_panels_[index];
    std::byte* sums = scratch + sums_at_ + (panel.first_channel - block.first_channel) * 4;
    for (size_t term = 0; term < pairings_.size();
         ++term, sums += Requantizer::term_bytes(block.pixels * block.channels)) {
      const ConvPanels& weights = weights_[pairings_[term].weights];
      Product product = windows[pairings_[term].input];
      product.columns = panel.channels;
      product.start = rows_in(&terms_->terms()[term].start[panel.first_channel], 0);
      product.sums = {sums, block.channels * 4};
      product.next = next_panel(weights, index);
      if (!byte_excess_.empty()) start_from_window_sums(product, panel, scratch);
      panels_->multiply(product, panel.index, weights.ready(panel.group, panel.index, scratch + panel_at_));
    }
  }

  void start_from_window_sums(Product& product, const Panel& panel, const std::byte* scratch) const {
    const auto* window_sums = reinterpret_cast<const uint32_t*>(scratch + window_sums_at_);
    const std::span bias(product.start.row<uint32_t>(0), panel.channels);
    for (int64_t row = 0; row < product.row_count; ++row) {
      std::transform(
          bias.begin(), bias.end(), &byte_excess_[panel.first_channel], product.sums.row<uint32_t>(row),
          [sum = window_sums[row]](uint32_t start, uint32_t excess) { return start + excess * sum; });
    }
    product.start = product.sums.to_read();
  }

  std::optional<ConvTerms> terms_;
  std::vector<Pairing> pairings_;
  std::vector<WindowPieces> pieces_;
  std::optional<Panels> panels_;
  std::vector<ConvPanels> weights_;
  std::vector<Panel> all_panels_;
  std::vector<uint32_t> byte_excess_;  // Empty when all are zero.
  Floats bias_;
  Clamp clamp_;
  std::optional<Epilogue::Step> sum_;  // Set when the product adds the residual itself.
  int64_t tile_rows_ = 0;
  int64_t band_rows_ = 0;
  int64_t block_panels_ = 0;
  int64_t stretches_ = 0;
  int64_t slices_ = 0;  // Of the panels, so that few pixels still make work for every thread.
  std::array<int64_t, 2> pieces_at_{};
  int64_t sums_at_ = 0;
  int64_t window_sums_at_ = 0;
  int64_t panel_at_ = 0;
};

}  // namespace

std::shared_ptr<const RowLayer> make_indirect(const LayerSpec& spec, Workers& workers) {
  return std::make_shared<const IndirectConv>(spec, workers);
}

}  // namespace staffa::cpu
