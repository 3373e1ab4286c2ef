// BlockMatMul, on the model's own weights, which are neither packed nor widened as a whole.
//
// A few lines of input are multiplied straight by the codes. With more, the roles are swapped: the lines are
// packed into panels, and a band of the weights' rows at a time becomes the left-hand matrix.
#include <numeric>

#include "backends/cpu/layer.h"
#include "backends/cpu/panels.h"
#include "ops/block_product.h"

namespace staffa::cpu {
namespace {

class BlockLayer : public Layer {
 public:
  BlockLayer(const LayerSpec& spec, const Microkernels& kernels)
      : Layer(spec),
        kernels_(kernels),
        weights_(spec.graph, spec.node),
        block_kernels_(kernels.find_block_kernels(weights_.bits(), weights_.has_zero_points())),
        bias_(real_bias(spec)),
        fields_(32 / weights_.bits()),
        chunk_(kernels.lanes * fields_),
        chunks_(ceil_div(weights_.row_bytes() / 4, kernels.lanes)),
        lines_(std::min(shape.window.output_pixels(), kMostLines)) {
    const int64_t words = weights_.row_bytes() / 4;
    for (int64_t word = 0; word < chunks_ * kernels.lanes; ++word) {
      const auto block = static_cast<int32_t>(std::min(word, words - 1) / (words / weights_.blocks()));
      if (word % kernels.lanes == 0) first_blocks_.push_back(block);
      lane_blocks_.push_back(block - first_blocks_.back());
    }
    reserve_epilogue(lines_ * kBandRows);
    const int64_t width = is_swapped(lines_) ? round_up(lines_, kernels.lanes) : lines_;
    lines_at_ = scratch_.add(checked_mul(width * 4, chunks_ * chunk_));
    zero_points_at_ = scratch_.add((kBandRows * weights_.blocks() + kMostLanes) * 4);
    reals_at_ = scratch_.add(is_swapped(lines_) ? kBandRows * kRealsPitch : 0);
    sums_at_ = scratch_.add(kBandRows * width * 4);
  }

  std::string_view method() const override { return "blocks"; }

  void run(Workers& workers, const Operands& operands, const std::byte* input,
           RowsOut output) const override {
    const int64_t all_lines = shape.window.output_pixels();
    const int64_t groups = ceil_div(all_lines, kMostLines);
    const int64_t tiles = ceil_div(shape.outputs, kTileRows);
    // Each slice orders its lines again.
    const int64_t wanted =
        std::min<int64_t>(workers.wanted_tasks(all_lines * shape.outputs * shape.depth()), workers.count());
    const int64_t slices = std::min(wanted / std::gcd(wanted, groups), tiles);
    workers.run(groups * slices, [&](int64_t index, std::byte* scratch) {
      const int64_t first_line = index / slices * kMostLines;
      const int64_t count = std::min(kMostLines, all_lines - first_line);
      const RowsIn lines = rows_in(reinterpret_cast<const float*>(input), shape.depth()).from_row(first_line);
      is_swapped(count) ? pack_lines(lines, count, scratch + lines_at_)
                        : order_lines(lines, count, scratch + lines_at_);
      const int64_t end = std::min(tiles * (index % slices + 1) / slices * kTileRows, shape.outputs);
      for (int64_t row = tiles * (index % slices) / slices * kTileRows; row < end; row += kBandRows) {
        run_band({first_line, count, row, std::min(kBandRows, end - row)},
                 output.from_row(first_line) + row * epilogue_.output_bytes(), {operands, scratch});
      }
    });
  }

 private:
  static constexpr int64_t kMostLines = 64;
  static constexpr int64_t kBandRows = 16 * kTileRows;
  static constexpr int64_t kDepthBlock = 256;
  // The gap keeps the rows out of each other's sets in the cache.
  static constexpr int64_t kRealsPitch = (kDepthBlock + kMostLanes) * 4;

  bool is_swapped(int64_t lines) const { return lines > std::max<int64_t>(kernels_.lanes / 2, 4); }
  // These two are the depth in whole blocks, and in whole chunks.
  int64_t stored_depth() const { return weights_.row_bytes() / 4 * fields_; }
  int64_t padded_depth() const { return chunks_ * chunk_; }
  Panels panels_for(int64_t lines) const { return {kernels_, kernels_.floats, 1, stored_depth(), lines}; }

  void order_lines(RowsIn lines, int64_t count, std::byte* memory) const {
    const RowsOut ordered{memory, padded_depth() * 4};
    for (int64_t line = 0; line < count; ++line) {
      const float* from = lines.row<float>(line);
      float* to = ordered.row<float>(line);
      int64_t k = 0;
      for (; k + chunk_ <= shape.depth(); k += chunk_) {
        kernels_.transpose[4](rows_in(from + k, fields_), kernels_.lanes, fields_,
                              rows_out(to + k, kernels_.lanes));
      }
      std::fill(to + k, to + padded_depth(), 0.0F);
      for (int64_t i = 0; k + i < shape.depth(); ++i)
        to[k + i % fields_ * kernels_.lanes + i / fields_] = from[k + i];
    }
  }

  void pack_lines(RowsIn lines, int64_t count, std::byte* memory) const {
    const Panels panels = panels_for(count);
    for (int64_t panel = 0; panel < panels.count(); ++panel) {
      const RowsOut packed{memory + panels.offset(panel), panels.width(panel) * 4};
      const int64_t filled =
          panels.columns(panel) < panels.width(panel) ? 0 : shape.depth() / chunk_ * chunk_;
      std::fill(packed.from_row(filled).data, packed.from_row(stored_depth()).data, std::byte{0});
      for (int64_t k = 0; k < shape.depth(); k += fields_) {
        const int64_t chunk = k / chunk_ * chunk_;
        const int64_t lanes = std::min(chunk_, stored_depth() - chunk) / fields_;
        kernels_.transpose[4](lines.from_row(panels.first_column(panel)) + k * 4, panels.columns(panel),
                              std::min(fields_, shape.depth() - k),
                              {packed.from_row(chunk + (k - chunk) / fields_).data, packed.pitch * lanes});
      }
    }
  }

  BlockRows rows_of(const Region& band, std::byte* scratch) const {
    const int64_t blocks = weights_.blocks();
    const RowsOut zero_points{scratch + zero_points_at_, blocks * 4};
    for (int64_t row = 0; weights_.has_zero_points() && row < band.channels; ++row) {
      weights_.list_zero_points(band.first_channel + row, zero_points.row<float>(row));
    }
    return {rows_in(weights_.codes().data(), weights_.row_bytes()).from_row(band.first_channel),
            weights_.row_bytes() / 4,
            rows_in(weights_.scales().data(), blocks).from_row(band.first_channel),
            std::to_address(weights_.scales().end()),
            zero_points.to_read(),
            first_blocks_.data(),
            lane_blocks_.data(),
            band.channels};
  }

  void run_band(const Region& band, RowsOut target, const Task& task) const {
    const BlockRows rows = rows_of(band, task.scratch);
    const RowsOut entry = epilogue_.entry(band, target, task.scratch);
    if (is_swapped(band.pixels)) {
      multiply_swapped(rows, band.pixels, entry, task.scratch);
    } else {
      block_kernels_.multiply(rows, {task.scratch + lines_at_, padded_depth() * 4}, band.pixels, entry);
    }
    const FloatSettings settings;
    kernels_.find_float_kernel(Op::kAdd)(
        {{entry.to_read()}, {rows_in(&bias_[band.first_channel], 0)}, entry, 4, band.pixels, band.channels},
        &settings);
    epilogue_.run(band, entry.to_read(), target, task);
  }

  void multiply_swapped(const BlockRows& rows, int64_t lines, RowsOut output, std::byte* scratch) const {
    const Panels panels = panels_for(lines);
    const RowsOut reals{scratch + reals_at_, kRealsPitch};
    const RowsOut sums{scratch + sums_at_, round_up(lines, kernels_.lanes) * 4};
    for (int64_t k = 0; k < stored_depth(); k += kDepthBlock) {
      const int64_t depth = std::min(kDepthBlock, stored_depth() - k);
      block_kernels_.widen(rows, k / chunk_, ceil_div(k + depth, chunk_), reals);
      for (int64_t panel = 0; panel < panels.count(); ++panel) {
        const RowsIn packed{scratch + lines_at_ + panels.offset(panel), panels.width(panel) * 4};
        const RowsOut own = sums + panels.first_column(panel) * 4;
        kernels_.floats.multiply({.rows = reals.to_read(),
                                  .row_count = rows.count,
                                  .groups = depth,
                                  .panel = packed.from_row(k).data,
                                  .columns = panels.width(panel),
                                  .start = k > 0 ? own.to_read() : RowsIn(),
                                  .sums = own,
                                  .next = packed.from_row((k + depth) % stored_depth()).data});
      }
    }
    kernels_.transpose[4](sums.to_read(), rows.count, lines, output);
  }

  const Microkernels& kernels_;
  BlockWeights weights_;
  BlockKernels block_kernels_;
  Floats bias_;
  int64_t fields_;  // The weights in a word.
  int64_t chunk_;   // Those in a vector of words.
  int64_t chunks_;  // In a row.
  int64_t lines_;   // That a task has at most.
  std::vector<int32_t> first_blocks_;
  std::vector<int32_t> lane_blocks_;
  int64_t lines_at_ = 0;
  int64_t zero_points_at_ = 0;
  int64_t reals_at_ = 0;
  int64_t sums_at_ = 0;
};

}  // namespace

std::shared_ptr<const Layer> make_block_product(const LayerSpec& spec, Workers& workers) {
  return std::make_shared<const BlockLayer>(spec, workers.kernels());
}

}  // namespace staffa::cpu
