// The product of two activations. A task packs some panels of the right-hand one, unless that is one constant
// matrix, and multiplies a stretch of rows by them.
#include "backends/cpu/conv_layer.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/matrices.h"
#include "backends/cpu/packed_weights.h"

namespace staffa::cpu {
namespace {

constexpr int64_t kBandRows = 8 * kTileRows;

// Element is float, uint8_t for codes, or int16_t for IntegerMatMul.
template <typename Element>
class MatMul {
  static constexpr bool kIsFloat = std::is_same_v<Element, float>;
  static constexpr bool kIsFixed = std::is_same_v<Element, uint8_t>;
  using Result = std::conditional_t<std::is_same_v<Element, int16_t>, int32_t, Element>;

 public:
  MatMul(const Graph& graph, const Node& node, Workers& workers)
      : workers_(workers),
        shape_(MatMulShape::of(graph, node)),
        offsets_(matrix_offsets(shape_)),
        panels_(workers.kernels(), kIsFloat ? workers.kernels().floats : workers.kernels().words, 1,
                shape_.depth, shape_.columns),
        clamp_(node.clamp()) {
    if constexpr (kIsFixed) {
      const FixedMatMul fixed = FixedMatMul::of(graph, node);
      zero_points_ = {fixed.a_zero_point, fixed.b_zero_point};
      tables_.emplace(std::vector<int32_t>(), std::vector(kMostPanelColumns, fixed.rescale), fixed.output);
    }
    const Value& right = graph.input(node, 1);
    if (right.constant && right.shape.size() == 2) {
      constant_ = packed_weights(graph, node, workers, {}, panels_.bytes(), [&](std::byte* packed) {
        workers.run(panels_.count(), [&](int64_t panel, std::byte*) {
          pack(panel, right.constant->elements<Element>().data(), packed + panels_.offset(panel));
        });
      });
    }
    constexpr int64_t kCachedBytes = 512 << 10;
    const int64_t wanted = ceil_div(workers.wanted_tasks(), std::ssize(offsets_));
    slices_ = std::min(std::max(wanted, ceil_div(panels_.bytes(), kCachedBytes)), panels_.count());
    stretches_ = std::min(ceil_div(wanted, slices_), ceil_div(shape_.rows, kBandRows));
    ScratchLayout scratch;
    scratch.add(constant_ ? 0 : ceil_div(panels_.count(), slices_) * panels_.offset(1));
    rows_at_ = scratch.add(kBandRows * int64_t{sizeof(std::byte*)});
    words_at_ = scratch.add(kIsFloat ? 0 : kBandRows * panels_.piece_bytes());
    sums_at_ = scratch.add(kBandRows * kMostPanelColumns * 4);
    workers.reserve_scratch(scratch.size());
  }

  int64_t memory_bytes() const { return constant_ ? panels_.bytes() : 0; }

  void run(const Operands& operands) const {
    workers_.run(std::ssize(offsets_) * slices_ * stretches_, [&](int64_t task, std::byte* scratch) {
      const int64_t stretch = task % stretches_;
      const int64_t slice = task / stretches_ % slices_;
      const int64_t matrix = task / stretches_ / slices_;
      const int64_t first = panels_.count() * slice / slices_;
      const int64_t end = panels_.count() * (slice + 1) / slices_;
      const auto place = [&](int64_t panel) {
        return panels_.offset(panel) - (constant_ ? 0 : panels_.offset(first));
      };
      for (int64_t panel = first; panel < end && !constant_; ++panel) {
        pack(panel, operands.in<Element>(1) + offsets_[matrix][1], scratch + place(panel));
      }
      const std::byte* packed = constant_ ? constant_.get() : scratch;
      const int64_t end_row = shape_.rows * (stretch + 1) / stretches_;
      for (int64_t row = shape_.rows * stretch / stretches_; row < end_row; row += kBandRows) {
        Product product{.row_count = std::min(kBandRows, end_row - row), .clamp = clamp_};
        product.rows = left_rows(operands.in<Element>(0) + offsets_[matrix][0] + row * shape_.depth,
                                 product.row_count, scratch);
        Result* output = operands.out<Result>() + (matrix * shape_.rows + row) * shape_.columns;
        for (int64_t panel = first; panel < end; ++panel) {
          product.next = packed + place(panel + 1);
          multiply(product, panel, packed + place(panel), output + panels_.first_column(panel), scratch);
        }
      }
    });
  }

 private:
  void pack(int64_t panel, const Element* matrix, std::byte* packed) const {
    if constexpr (kIsFloat) {
      pack_float_panel(panels_, panel, matrix, shape_.depth, shape_.columns, packed);
    } else {
      panels_.pack<int16_t>(panel, packed, [&](int64_t, int64_t column) {
        return [top = matrix + column, stride = shape_.columns, zero = zero_points_[1]](int64_t k) {
          return top[k * stride] - zero;
        };
      });
    }
  }

  const std::byte* const* left_rows(const Element* first, int64_t count, std::byte* scratch) const {
    if constexpr (kIsFloat) {
      return list_rows(first, count, panels_.piece_bytes(), scratch + rows_at_);
    } else {
      for (int64_t row = 0; row < count; ++row, first += shape_.depth) {
        auto* words = reinterpret_cast<int16_t*>(scratch + words_at_ + row * panels_.piece_bytes());
        if constexpr (kIsFixed) {
          workers_.kernels().widen_codes(first, words, shape_.depth, zero_points_[0]);
        } else {
          std::copy_n(first, shape_.depth, words);
        }
      }
      return list_rows(scratch + words_at_, count, panels_.piece_bytes(), scratch + rows_at_);
    }
  }

  void multiply(Product product, int64_t panel, const std::byte* packed, Result* output,
                std::byte* scratch) const {
    product.columns = kIsFixed ? panels_.width(panel) : panels_.columns(panel);
    product.sums = kIsFixed ? static_cast<void*>(scratch + sums_at_) : output;
    product.sums_stride = kIsFixed ? product.columns : shape_.columns;
    panels_.multiply(product, panel, packed);
    if constexpr (kIsFixed) {
      workers_.kernels().requantize({static_cast<const int32_t*>(product.sums), product.sums_stride,
                                     product.row_count, 0, panels_.columns(panel), output, shape_.columns},
                                    tables_->stage());
    }
  }

  Workers& workers_;
  MatMulShape shape_;
  std::vector<std::array<int64_t, 2>> offsets_;
  Panels panels_;
  Clamp clamp_;
  std::array<int32_t, 2> zero_points_{};
  std::optional<ChannelTables> tables_;
  PackedWeights constant_;
  int64_t slices_ = 0;
  int64_t stretches_ = 0;
  int64_t rows_at_ = 0;
  int64_t words_at_ = 0;
  int64_t sums_at_ = 0;
};

template <typename Element>
std::optional<HostKernel> make(const Graph& graph, const Node& node, Workers& workers) {
  if (graph.input(node, 0).bytes() == 0) return std::nullopt;
  const auto matmul = std::make_shared<const MatMul<Element>>(graph, node, workers);
  return HostKernel{[matmul](const Operands& operands) { matmul->run(operands); }, "matmul",
                    matmul->memory_bytes()};
}

}  // namespace

std::optional<HostKernel> matmul_kernel(const Graph& graph, const Node& node, Workers& workers) {
  if (node.op == Op::kMatMul && graph.output(node).type == Type::kFloat32) {
    return make<float>(graph, node, workers);
  }
  if (node.op == Op::kIntegerMatMul) return make<int16_t>(graph, node, workers);
  if (node.op == Op::kFixedMatMul) return make<uint8_t>(graph, node, workers);
  return std::nullopt;
}

}  // namespace staffa::cpu
