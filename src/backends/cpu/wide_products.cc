// Convolutions and matrix products with 16-bit codes. A wide operand is multiplied as two planes: the steps
// of its low bytes, and those of its high bytes.
#include "backends/cpu/conv_layer.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/matrices.h"
#include "backends/cpu/packed_weights.h"

namespace staffa::cpu {
namespace {

constexpr int64_t kWideBandRows = 4 * kTileRows;

int32_t byte_of(int32_t code, int64_t plane) { return code >> (8 * plane) & 0xFF; }

// One left-hand row, in each of its planes.
class RowWriter {
 public:
  RowWriter(int16_t* low, int16_t* high, int32_t zero_point)
      : low_(low), high_(high), zero_point_(zero_point) {}

  void put(int64_t at, CodesIn codes, int64_t count) const {
    const auto fill = [&](const auto* from, int16_t* to, int64_t plane) {
      std::transform(from, from + count, to + at, [=, zero = byte_of(zero_point_, plane)](int32_t code) {
        return static_cast<int16_t>(byte_of(code, plane) - zero);
      });
    };
    if (!codes.is_wide) return fill(codes.bytes, low_, 0);
    fill(reinterpret_cast<const uint16_t*>(codes.bytes), low_, 0);
    fill(reinterpret_cast<const uint16_t*>(codes.bytes), high_, 1);
  }

 private:
  int16_t* low_;
  int16_t* high_;
  int32_t zero_point_;
};

// Multiplies a band of rows by a packed right-hand matrix.
class PlaneProduct {
 public:
  PlaneProduct(const Microkernels& kernels, int64_t depth, int64_t columns, const CodeWidths& widths,
               int32_t zero_point, int32_t drop, bool skips_low_bytes = false)
      : kernels_(kernels),
        panels_(kernels, kernels.words, 1, depth, columns),
        left_planes_(widths.inputs[0] ? 2 : 1),
        right_planes_(widths.inputs[1] ? 2 : 1),
        zero_point_(zero_point),
        drop_(drop),
        skips_low_bytes_(skips_low_bytes),
        words_at_(scratch_.add(2 * kWideBandRows * panels_.piece_bytes())),
        pointers_at_(scratch_.add(2 * kWideBandRows * int64_t{sizeof(std::byte*)})),
        sums_at_(scratch_.add(4 * kWideBandRows * kMostPanelColumns * 4)) {}

  int64_t packed_bytes() const { return checked_mul(panels_.bytes(), right_planes_); }
  int64_t scratch_bytes() const { return scratch_.size(); }

  // `step_at(plane, k, column)` gives an element.
  void pack(std::byte* packed, const auto& step_at) const {
    for (int64_t plane = 0; plane < right_planes_; ++plane, packed += panels_.bytes()) {
      for (int64_t panel = 0; panel < panels_.count(); ++panel) {
        panels_.pack<int16_t>(panel, packed + panels_.offset(panel), [&](int64_t, int64_t column) {
          return [&step_at, plane, column](int64_t k) { return step_at(plane, k, column); };
        });
      }
    }
  }

  // `write_row(row, writer)` supplies the steps that are not zero.
  void run(int64_t rows, const auto& write_row, const std::byte* packed, const OutputStage& stage,
           int64_t first_channel, CodesOut output, int64_t output_stride, std::byte* scratch) const {
    const int64_t pitch = panels_.piece_bytes() / 2;
    auto* words = reinterpret_cast<int16_t*>(scratch + words_at_);
    std::fill_n(words, left_planes_ * rows * pitch, 0);
    for (int64_t row = 0; row < rows; ++row)
      write_row(row, RowWriter(words + row * pitch, words + (rows + row) * pitch, zero_point_));
    const std::byte* const* pointers =
        list_rows(words, left_planes_ * rows, 2 * pitch, scratch + pointers_at_);
    auto* sums = reinterpret_cast<int32_t*>(scratch + sums_at_);
    for (int64_t panel = 0; panel < panels_.count(); ++panel) {
      const int64_t width = panels_.width(panel);
      const int64_t size = rows * width;
      for (int64_t plane = 0; plane < right_planes_; ++plane) {
        const std::byte* own = packed + plane * panels_.bytes();
        panels_.multiply({.rows = pointers,
                          .row_count = left_planes_ * rows,
                          .columns = width,
                          .sums = sums + plane * left_planes_ * size,
                          .sums_stride = width,
                          .next = own + panels_.offset(panel + 1)},
                         panel, own + panels_.offset(panel));
      }
      if (skips_low_bytes_) std::fill_n(sums, size, 0);
      const WideSums joined = join(sums, size);
      for (int64_t row = 0; row < rows; ++row) {
        kernels_.requantize_wide(
            {joined.low + row * width, joined.high != nullptr ? joined.high + row * width : nullptr,
             joined.left, joined.right, first_channel + panels_.first_column(panel), panels_.columns(panel),
             output + (row * output_stride + panels_.first_column(panel))},
            stage);
      }
    }
  }

 private:
  // Leaves two of the planes' products, each of which has `size` sums.
  WideSums join(int32_t* sums, int64_t size) const {
    const int64_t products = left_planes_ * right_planes_;
    if (products < 4) return {sums, products == 2 ? sums + size : nullptr, 8 - drop_, drop_};
    const int32_t early = std::min(drop_, 8);
    // Only the whole is sure to fit, so with little to drop the parts wrap.
    for (int64_t i = 0; i < size; ++i) {
      sums[i] = static_cast<int32_t>(
          (sums[i] >> early) + (static_cast<uint32_t>(sums[size + i] + sums[2 * size + i]) << (8 - early)));
    }
    return {sums, sums + 3 * size, 16 - drop_, drop_ - early};
  }

  const Microkernels& kernels_;
  Panels panels_;
  int64_t left_planes_;
  int64_t right_planes_;
  int32_t zero_point_;
  int32_t drop_;
  bool skips_low_bytes_;
  ScratchLayout scratch_;
  int64_t words_at_;
  int64_t pointers_at_;
  int64_t sums_at_;
};

// Calls `visit(tap, place)` for the taps of an output pixel's window that lie in the input.
void for_each_tap(const Window& window, int64_t pixel, const auto& visit) {
  const int64_t row = pixel / window.columns.out;
  window.for_each_tap(row % window.rows.out, pixel % window.columns.out,
                      [&](int64_t tap, int64_t y, int64_t x) {
                        visit(tap, window.input_index(row / window.rows.out, 0, y, x));
                      });
}

ChannelTables wide_tables(const FixedConv& conv) {
  return {{conv.bias.begin(), conv.bias.end()}, conv.rescale, conv.output, conv.low_bias};
}

HostKernel dense_conv(const Graph& graph, const Node& node, const FixedConv& conv, CodeWidths widths,
                      Workers& workers) {
  const ConvShape& shape = conv.shape;
  const int64_t inputs = shape.group_inputs();
  const int64_t outputs = shape.group_outputs();
  const PlaneProduct product(workers.kernels(), shape.depth(), outputs, widths, conv.input_zero_point,
                             conv.drop, conv.skips_low_bytes());
  const int64_t bytes = checked_mul(product.packed_bytes(), shape.groups);
  const PackedWeights packed =
      packed_weights(graph, node, workers, {shape.groups}, bytes, [&](std::byte* to) {
        for (int64_t group = 0; group < shape.groups; ++group) {
          product.pack(to + group * product.packed_bytes(), [&](int64_t plane, int64_t k, int64_t column) {
            const int64_t output = group * outputs + column;
            return conv.weights.plane_steps(plane, output,
                                            shape.weight_index(output, k % inputs, k / inputs));
          });
        }
      });
  workers.reserve_scratch(product.scratch_bytes());
  const auto run = [=, &workers, tables = wide_tables(conv)](const Operands& operands) {
    const int64_t pixels = shape.window.output_pixels();
    workers.run(ceil_div(pixels, kWideBandRows) * shape.groups, [&](int64_t task, std::byte* scratch) {
      const int64_t group = task % shape.groups;
      const int64_t first = task / shape.groups * kWideBandRows;
      const auto write_window = [&](int64_t row, const RowWriter& writer) {
        for_each_tap(shape.window, first + row, [&](int64_t tap, int64_t place) {
          writer.put(tap * inputs, widths.in(operands) + (place + group * inputs), inputs);
        });
      };
      product.run(std::min(kWideBandRows, pixels - first), write_window,
                  packed.get() + group * product.packed_bytes(), tables.stage(), group * outputs,
                  widths.out(operands) + (first * shape.outputs + group * outputs), shape.outputs, scratch);
    });
  };
  return {run, "planes", bytes};
}

// `size` sums for the low bytes of the weights, and then as many for the high bytes.
WideSums join_two(int32_t* sums, int64_t size, int32_t drop) {
  if (drop <= 8) return {sums, sums + size, 8 - drop, drop};
  for (int64_t i = 0; i < size; ++i) sums[i] = (sums[i] >> 8) + sums[size + i];
  return {sums, nullptr, 0, drop - 8};
}

HostKernel depthwise_conv(const FixedConv& conv, CodeWidths widths, Workers& workers) {
  const Window& window = conv.shape.window;
  const int64_t channels = window.channels;
  const int64_t taps = window.taps();
  const int64_t planes = conv.weights.planes();
  std::vector<int16_t> weights(planes * taps * channels + kMostLanes);
  for (int64_t plane = 0; plane < planes; ++plane) {
    for (int64_t i = 0; i < taps * channels; ++i) {
      weights[(plane * taps + i % taps) * channels + i / taps] =
          static_cast<int16_t>(conv.weights.plane_steps(plane, i / taps, i));
    }
  }
  const int64_t pitch = channels + kMostLanes;
  const int32_t low_mask = conv.skips_low_bytes() ? 0xFF00 : -1;
  workers.reserve_scratch(planes * pitch * 4);
  const auto run = [=, &workers, tables = wide_tables(conv)](const Operands& operands) {
    const Microkernels& kernels = workers.kernels();
    workers.run_ranges(window.output_pixels(), channels, [&](int64_t first, int64_t end, std::byte* scratch) {
      auto* sums = reinterpret_cast<int32_t*>(scratch);
      for (int64_t pixel = first; pixel < end; ++pixel) {
        std::fill_n(sums, planes * pitch, 0);
        for_each_tap(window, pixel, [&](int64_t tap, int64_t place) {
          for (int64_t plane = 0; plane < planes; ++plane) {
            kernels.multiply_wide(widths.in(operands) + place, conv.input_zero_point,
                                  plane == 0 ? low_mask : -1, &weights[(plane * taps + tap) * channels],
                                  sums + plane * pitch, channels);
          }
        });
        WideSums joined =
            planes == 1 ? WideSums{sums, nullptr, 0, conv.drop} : join_two(sums, pitch, conv.drop);
        joined.channels = channels;
        joined.output = widths.out(operands) + pixel * channels;
        kernels.requantize_wide(joined, tables.stage());
      }
    });
  };
  return {run, "depthwise"};
}

HostKernel matrix_product(const FixedMatMul& matmul, CodeWidths widths, Workers& workers) {
  const MatMulShape& shape = matmul.shape;
  const PlaneProduct product(workers.kernels(), shape.depth, shape.columns, widths, matmul.a_zero_point,
                             matmul.drop);
  workers.reserve_scratch(product.scratch_bytes() + product.packed_bytes());
  const auto run = [=, &workers, offsets = matrix_offsets(shape),
                    tables = ChannelTables({}, std::vector(shape.columns, matmul.rescale), matmul.output)](
                       const Operands& operands) {
    const int64_t stretches = std::min(ceil_div(workers.count(), std::ssize(offsets)), shape.rows);
    workers.run(std::ssize(offsets) * stretches, [&](int64_t task, std::byte* scratch) {
      const int64_t matrix = task / stretches;
      const CodesIn left = widths.in(operands, 0) + offsets[matrix][0];
      const CodesIn right = widths.in(operands, 1) + offsets[matrix][1];
      std::byte* packed = scratch + product.scratch_bytes();
      product.pack(packed, [&](int64_t plane, int64_t k, int64_t column) {
        return byte_of(right[k * shape.columns + column], plane) - byte_of(matmul.b_zero_point, plane);
      });
      const int64_t end = shape.rows * (task % stretches + 1) / stretches;
      for (int64_t first = shape.rows * (task % stretches) / stretches; first < end; first += kWideBandRows) {
        const auto write_row = [&](int64_t row, const RowWriter& writer) {
          writer.put(0, left + (first + row) * shape.depth, shape.depth);
        };
        product.run(std::min(kWideBandRows, end - first), write_row, packed, tables.stage(), 0,
                    widths.out(operands) + (matrix * shape.rows + first) * shape.columns, shape.columns,
                    scratch);
      }
    });
  };
  return {run, "planes"};
}

}  // namespace

std::optional<HostKernel> wide_product_kernel(const Graph& graph, const Node& node, Workers& workers) {
  if (graph.input(node, 0).bytes() == 0) return std::nullopt;
  const CodeWidths widths(graph, node);
  if (node.op == Op::kFixedMatMul) return matrix_product(FixedMatMul::of(graph, node), widths, workers);
  if (node.op != Op::kFixedConv || !has_channels_last(node)) return std::nullopt;
  const FixedConv conv = FixedConv::of(graph, node);
  // A short window's sum fits in 32 bits whole.
  if (conv.shape.is_depthwise() && conv.shape.depth() * UINT8_MAX <= INT16_MAX)
    return depthwise_conv(conv, widths, workers);
  return dense_conv(graph, node, conv, widths, workers);
}

}  // namespace staffa::cpu
