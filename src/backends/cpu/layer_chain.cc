// Each thread takes a stretch of the last layer's rows. Every earlier layer keeps a ring of its latest rows
// in that thread's working memory, and makes more as the next layer asks for them. Rows come in pairs where
// they can, since depthwise kernels make two at once.
#include "backends/cpu/layer.h"

namespace staffa::cpu {
namespace {

class LayerChain : public Layer {
 public:
  LayerChain(const LayerSpec& last, const std::vector<std::shared_ptr<const RowLayer>>& layers)
      : Layer(last) {
    // Enough to fill the tiles of a product, and to make light of each call.
    constexpr int64_t kLeastPixels = 192;
    constexpr int64_t kLeastBytes = 48 << 10;
    int64_t most_scratch = 0;
    for (const auto& layer : layers) {
      const Window& window = layer->shape.window;
      const int64_t pixels = std::max(
          kLeastPixels, kLeastBytes / std::max(layer->pixel_bytes(), window.channels * layer->input_bytes));
      const int64_t step = std::min(round_up(ceil_div(pixels, window.columns.out), 2), window.rows.out);
      if (!links_.empty()) {
        const WindowAxis& axis = window.rows;
        links_.back().ring_rows =
            std::min(round_up((step - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 2, 2), axis.in);
      }
      links_.push_back({layer, step});
      most_scratch = std::max(most_scratch, layer->scratch_bytes());
    }
    scratch_.add(most_scratch);
    made_at_ = scratch_.add(std::ssize(links_) * int64_t{sizeof(int64_t)});
    for (Link& link : links_) link.ring_at = scratch_.add(link.ring_rows * link.row_bytes());
  }

  std::string_view method() const override { return "chain"; }
  int64_t memory_bytes() const override {
    int64_t total = 0;
    for (const Link& link : links_) total += link.layer->memory_bytes();
    return total;
  }

  void run(Workers& workers, const Operands& operands, const std::byte* input,
           RowsOut output) const override {
    const int64_t rows = shape.window.batch * shape.window.rows.out;
    const int64_t tasks = std::min<int64_t>(workers.count(), rows);
    workers.run(tasks, [&](int64_t task, std::byte* scratch) {
      const Run run{input, output, {operands, scratch}, reinterpret_cast<int64_t*>(scratch + made_at_)};
      std::fill_n(run.made, links_.size(), 0);
      make(links_.size() - 1, rows * task / tasks, rows * (task + 1) / tasks, run);
    });
  }

 private:
  struct Link {
    int64_t row_bytes() const { return layer->shape.window.columns.out * layer->pixel_bytes(); }

    std::shared_ptr<const RowLayer> layer;
    int64_t step;           // The rows that it makes at once.
    int64_t ring_rows = 0;  // The last layer has no ring.
    int64_t ring_at = 0;
  };
  struct Run {
    const std::byte* input;
    RowsOut output;
    Task task;
    int64_t* made;  // For each layer, the end of the rows that it has made.
  };

  void make(size_t index, int64_t first, int64_t end, const Run& run) const {
    const Link& link = links_[index];
    const RowLayer& layer = *link.layer;
    const WindowAxis& axis = layer.shape.window.rows;
    for (int64_t row = std::max(first, run.made[index]); row < end; row = run.made[index]) {
      const int64_t image = row / axis.out;
      const int64_t y = row % axis.out;
      int64_t count = std::min({link.step - (link.step > 1 ? y % 2 : 0), end - row, axis.out - y});
      RowsOut target = run.output;
      if (link.ring_rows > 0) {
        count = std::min(count, link.ring_rows - row % link.ring_rows);
        target = {run.task.scratch + link.ring_at + row % link.ring_rows * link.row_bytes(),
                  layer.pixel_bytes()};
      } else {
        target = target.from_row(row * layer.shape.window.columns.out);
      }
      PixelSource source = layer.whole(run.input);
      if (index > 0) {
        const auto inside = [&](int64_t source_y) {
          return image * axis.in + std::clamp<int64_t>(source_y, 0, axis.in);
        };
        const int64_t last = std::max<int64_t>(axis.source(y + count - 1, axis.kernel - 1), -1);
        make(index - 1, inside(axis.source(y, 0)), inside(round_up(last + 1, 2)), run);
        const Link& before = links_[index - 1];
        source = {run.task.scratch + before.ring_at, before.ring_rows, before.row_bytes()};
      }
      layer.run_rows(source, row, row + count, target, run.task);
      run.made[index] = row + count;
    }
  }

  std::vector<Link> links_;
  int64_t made_at_ = 0;
};

}  // namespace

std::shared_ptr<const Layer> make_chain(const LayerSpec& last,
                                        const std::vector<std::shared_ptr<const RowLayer>>& layers) {
  return std::make_shared<const LayerChain>(last, layers);
}

}  // namespace staffa::cpu
