// Each thread takes a stretch of the last layer's rows. Every earlier layer keeps a few of its rows in that
// thread's working memory, and makes more as the next layer asks for them.
#include <array>
#include <cstring>

#include "backends/cpu/conv_layer.h"

namespace staffa::cpu {
namespace {

constexpr size_t kMostLayers = 3;

int64_t row_bytes(const ConvLayer& layer) { return layer.shape.window.columns.out * layer.pixel_bytes(); }

class ConvChain : public ConvLayer {
 public:
  ConvChain(const ConvSpec& last, std::vector<std::shared_ptr<const RowLayer>> layers)
      : ConvLayer(last), layers_(std::move(layers)) {
    constexpr int64_t kCachedBytes = 384 << 10;
    while (step_ < shape.window.rows.out && lay_out(step_ + 1) <= kCachedBytes) ++step_;
    lay_out(step_);
  }

  std::string_view method() const override { return "chain"; }
  int64_t memory_bytes() const override {
    int64_t total = 0;
    for (const auto& layer : layers_) total += layer->memory_bytes();
    return total;
  }
  int64_t scratch_bytes() const override {
    int64_t most = 0;
    for (const auto& layer : layers_) most = std::max(most, layer->scratch_bytes());
    return buffers_.size() + most;
  }

  void run(Workers& workers, const std::byte* input, PixelTarget output) const override {
    const int64_t height = shape.window.rows.out;
    const int64_t rows = shape.window.batch * height;
    const int64_t tasks = std::min<int64_t>(workers.count(), rows);
    workers.run(tasks, [&](int64_t task, std::byte* scratch) {
      Held held{};
      for (int64_t first = rows * task / tasks, last = rows * (task + 1) / tasks; first < last;) {
        const int64_t end = std::min({first + step_, last, (first / height + 1) * height});
        make(layers_.size() - 1, {first, end}, input, output + first * row_bytes(*this), held, scratch);
        first = end;
      }
    });
  }

 private:
  struct Rows {
    int64_t first;
    int64_t end;
  };
  using Held = std::array<Rows, kMostLayers>;

  int64_t lay_out(int64_t rows) {
    buffers_ = {};
    for (size_t i = layers_.size() - 1; i > 0; --i) {
      const WindowAxis& axis = layers_[i]->shape.window.rows;
      rows = std::min((rows - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1, axis.in);
      offsets_[i - 1] = buffers_.add(rows * row_bytes(*layers_[i - 1]));
    }
    return buffers_.size();
  }

  // The rows lie in one image.
  void make(size_t index, Rows wanted, const std::byte* input, PixelTarget output, Held& held,
            std::byte* scratch) const {
    const RowLayer& layer = *layers_[index];
    PixelSource source = layer.whole(input);
    if (index > 0) {
      const WindowAxis& axis = layer.shape.window.rows;
      const auto source_row = [&](int64_t row, int64_t tap, int64_t past) {
        return row / axis.out * axis.in +
               std::clamp<int64_t>(axis.source(row % axis.out, tap) + past, 0, axis.in);
      };
      const Rows needed{source_row(wanted.first, 0, 0), source_row(wanted.end - 1, axis.kernel - 1, 1)};
      std::byte* buffer = scratch + offsets_[index - 1];
      const int64_t bytes = row_bytes(*layers_[index - 1]);
      const Rows had = std::exchange(held[index - 1], needed);
      const int64_t kept = std::max<int64_t>(had.end - needed.first, 0);
      if (kept > 0) std::memmove(buffer, buffer + (needed.first - had.first) * bytes, kept * bytes);
      if (needed.first + kept < needed.end) {
        make(index - 1, {needed.first + kept, needed.end}, input, {buffer + kept * bytes}, held, scratch);
      }
      const int64_t width = layer.shape.window.columns.in;
      source = {buffer, needed.first * width, needed.end * width};
    }
    layer.run_rows(source, wanted.first, wanted.end, output, scratch + buffers_.size());
  }

  std::vector<std::shared_ptr<const RowLayer>> layers_;
  int64_t step_ = 1;  // In rows of the last layer.
  ScratchLayout buffers_;
  std::array<int64_t, kMostLayers> offsets_{};
};

}  // namespace

std::shared_ptr<const ConvLayer> make_chain(const ConvSpec& last,
                                            std::vector<std::shared_ptr<const RowLayer>> layers) {
  return std::make_shared<const ConvChain>(last, std::move(layers));
}

}  // namespace staffa::cpu
