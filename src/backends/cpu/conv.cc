// Convolution as a matrix product. A task gathers the windows of a band of pixels, and multiplies them by
// some of the weights' panels.
#include "backends/cpu/conv_arithmetic.h"
#include "backends/cpu/panels.h"

namespace staffa::cpu {
namespace {

template <typename Arithmetic>
class GemmConv {
 public:
  using Element = typename Arithmetic::Element;
  using Operand = typename Arithmetic::Operand;

  GemmConv(const ConvShape& shape, const Value& weights, const Arithmetic& arithmetic, Workers& workers)
      : shape_(shape),
        arithmetic_(arithmetic),
        workers_(workers),
        groups_(workers.packed(weights, {shape.groups}, [this] { return pack(); })) {
    constexpr int64_t kMostBandRows = 10 * kTileRows;
    constexpr int64_t kTasksPerThread = 4;
    const int64_t pixels = shape.window.output_pixels();
    band_rows_ = round_up(ceil_div(pixels, ceil_div(pixels, kMostBandRows)), kTileRows);
    bands_ = ceil_div(pixels, band_rows_);
    const int64_t wanted_tasks = workers.count() > 1 ? kTasksPerThread * workers.count() : 1;
    slices_ = std::min(ceil_div(wanted_tasks, bands_ * shape.groups), groups_->front().count());
    workers.reserve_scratch(band_rows_ * groups_->front().padded_depth() * int64_t{sizeof(Operand)});
  }

  int64_t memory_bytes() const { return groups_->front().bytes() * shape_.groups; }

  void run(const Element* input, Element* output) const {
    workers_.run(bands_ * shape_.groups * slices_, [&](int64_t task, std::byte* scratch) {
      const int64_t slice = task % slices_;
      const int64_t group = task / slices_ % shape_.groups;
      const int64_t first_pixel = task / slices_ / shape_.groups * band_rows_;
      const int64_t rows = std::min(band_rows_, shape_.window.output_pixels() - first_pixel);
      const Panels<Operand>& panels = (*groups_)[group];
      auto* windows = reinterpret_cast<Operand*>(scratch);
      for (int64_t row = 0; row < rows; ++row) {
        gather(input + group * shape_.group_inputs(), first_pixel + row,
               windows + row * panels.padded_depth());
      }
      const int64_t first_output = group * shape_.group_outputs();
      const auto finish = [&](int64_t row, int64_t column, auto sums) {
        const int64_t channel = first_output + column;
        arithmetic_.finish(sums, channel, output + (first_pixel + row) * shape_.outputs + channel);
      };
      for (int64_t p = slice * panels.count() / slices_; p < (slice + 1) * panels.count() / slices_; ++p) {
        panels.multiply(windows, panels.padded_depth(), rows, p, finish);
      }
    });
  }

 private:
  std::vector<Panels<Operand>> pack() const {
    const int64_t inputs = shape_.group_inputs();
    // A gathered window is ordered by tap, then channel.
    std::vector<int64_t> order(shape_.depth());
    for (int64_t k = 0; k < shape_.depth(); ++k) order[k] = shape_.weight_index(0, k % inputs, k / inputs);
    std::vector<Panels<Operand>> groups;
    for (int64_t group = 0; group < shape_.groups; ++group) {
      groups.emplace_back(shape_.depth(), shape_.group_outputs())
          .pack([&, first = group * shape_.group_outputs()](int64_t k, int64_t column) {
            return arithmetic_.weight(first + column, (first + column) * std::ssize(order) + order[k]);
          });
    }
    return groups;
  }

  void gather(const Element* input, int64_t pixel, Operand* row) const {
    const Window& window = shape_.window;
    const int64_t inputs = shape_.group_inputs();
    const int64_t n = pixel / window.columns.out / window.rows.out;
    Operand* filled = row;
    window.for_each_tap(pixel / window.columns.out % window.rows.out, pixel % window.columns.out,
                        [&](int64_t tap, int64_t y, int64_t x) {
                          const Element* source = input + window.input_index(n, 0, y, x);
                          std::fill(filled, row + tap * inputs, 0);
                          filled =
                              std::transform(source, source + inputs, row + tap * inputs,
                                             [&](Element element) { return arithmetic_.operand(element); });
                        });
    std::fill(filled, row + shape_.depth(), 0);
  }

  ConvShape shape_;
  Arithmetic arithmetic_;
  Workers& workers_;
  std::shared_ptr<const std::vector<Panels<Operand>>> groups_;
  int64_t band_rows_ = 0;
  int64_t bands_ = 0;
  int64_t slices_ = 0;  // Of the panels, so that few pixels still make work for every thread.
};

}  // namespace

std::optional<HostKernel> conv_kernel(const Graph& graph, const Node& node, Workers& workers) {
  return with_conv_arithmetic(
      graph, node, [&]<typename Arithmetic>(const ConvShape& shape, const Arithmetic& arithmetic) {
        using Element = typename Arithmetic::Element;
        const auto conv =
            std::make_shared<const GemmConv<Arithmetic>>(shape, graph.input(node, 1), arithmetic, workers);
        return HostKernel{
            [conv](const Operands& operands) { conv->run(operands.in<Element>(0), operands.out<Element>()); },
            conv->memory_bytes()};
      });
}

}  // namespace staffa::cpu
