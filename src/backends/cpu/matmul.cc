// The product of two activations. A task packs some panels of the right-hand one, unless that is one constant
// matrix, and multiplies a stretch of rows by them. 16-bit codes are multiplied as two planes: the steps of
// their low bytes, and those of their high bytes.
#include "backends/cpu/kernels.h"
#include "backends/cpu/matrices.h"
#include "backends/cpu/packed_weights.h"
#include "backends/cpu/requantizer.h"

namespace staffa::cpu {
namespace {

constexpr int64_t kBandRows = 8 * kTileRows;

// What makes each plane of an operand: none for float32, and one that changes nothing for IntegerMatMul.
std::vector<Conversion> planes_of(const Graph& graph, const Node& node, size_t input) {
  if (node.op == Op::kMatMul) return {Conversion{4, 4}};
  if (node.op == Op::kIntegerMatMul) return {Conversion{2, 2}};
  const Encoding& encoding = encoding_of(graph.input(node, input));
  std::vector<Conversion> planes;
  for (int32_t shift = 0; shift < (encoding.is_wide() ? 16 : 8); shift += 8) {
    planes.push_back({encoding.is_wide() ? 2 : 1, 2, shift, UINT8_MAX,
                      static_cast<uint8_t>(encoding.zero_point() >> shift)});
  }
  return planes;
}

template <typename Code, int64_t kGroup>
void pack_word_panel(const Panels& panels, int64_t panel, RowsIn matrix, int64_t depth, Conversion plane,
                     std::byte* packed) {
  const int64_t used = panels.columns(panel);
  const int64_t width = panels.width(panel);
  auto* to = reinterpret_cast<uint16_t*>(packed);
  for (int64_t k = 0; k < depth; k += kGroup, to += width * kGroup) {
    std::array<const Code*, kGroup> rows;
    for (int64_t i = 0; i < kGroup; ++i)
      rows[i] = matrix.row<Code>(std::min(k + i, depth - 1)) + panels.first_column(panel);
    for (int64_t c = 0; c < used; ++c) {
      for (int64_t i = 0; i < kGroup; ++i)
        to[c * kGroup + i] = static_cast<uint16_t>((rows[i][c] >> plane.shift & plane.mask) - plane.offset);
    }
    for (int64_t c = 0; k + kGroup > depth && c < used; ++c) to[c * kGroup + kGroup - 1] = 0;
    std::fill(to + used * kGroup, to + width * kGroup, 0);
  }
}

class MatMul {
 public:
  MatMul(const Graph& graph, const Node& node, Workers& workers)
      : workers_(workers),
        shape_(MatMulShape::of(graph, node)),
        offsets_(matrix_offsets(shape_)),
        left_(planes_of(graph, node, 0)),
        right_(planes_of(graph, node, 1)),
        panels_(workers.kernels(), is_float() ? workers.kernels().floats : workers.kernels().words, 1,
                shape_.depth, shape_.columns),
        clamp_(node.clamp()),
        output_bytes_(size_of(graph.output(node).type)) {
    if (node.op == Op::kFixedMatMul) {
      const FixedMatMul fixed = FixedMatMul::of(graph, node);
      std::vector<int32_t> places;
      for (const Conversion& left : left_) {
        for (const Conversion& right : right_) places.push_back(left.shift + right.shift);
      }
      requantizer_.emplace(workers.kernels(), places, fixed.drop, std::span<const int32_t>(),
                           std::vector(kMostPanelColumns, fixed.rescale), fixed.output);
    }
    const Value& right = graph.input(node, 1);
    if (right.constant && right.shape.size() == 2) {
      constant_ = packed_weights(graph, node, workers, {}, place(panels_.count()), [&](std::byte* packed) {
        workers.run(panels_.count(), [&](int64_t panel, std::byte*) {
          pack(panel, right.constant->bytes().data(), packed + place(panel));
        });
      });
    }
    constexpr int64_t kCachedBytes = 512 << 10;
    const int64_t wanted = ceil_div(workers.wanted_tasks(), std::ssize(offsets_));
    slices_ = std::min(std::max(wanted, ceil_div(place(panels_.count()), kCachedBytes)), panels_.count());
    stretches_ = std::min(ceil_div(wanted, slices_), ceil_div(shape_.rows, kBandRows));
    ScratchLayout scratch;
    scratch.add(constant_ ? 0 : ceil_div(panels_.count(), slices_) * place(1));
    words_at_ = scratch.add(is_float() ? 0 : std::ssize(left_) * kBandRows * panels_.piece_bytes());
    sums_at_ = scratch.add(std::ssize(left_) * std::ssize(right_) *
                           Requantizer::term_bytes(kBandRows * kMostPanelColumns));
    workers.reserve_scratch(scratch.size());
  }

  int64_t memory_bytes() const { return constant_ ? place(panels_.count()) : 0; }

  void run(const Operands& operands) const {
    workers_.run(std::ssize(offsets_) * slices_ * stretches_, [&](int64_t task, std::byte* scratch) {
      const int64_t stretch = task % stretches_;
      const int64_t slice = task / stretches_ % slices_;
      const int64_t matrix = task / stretches_ / slices_;
      const int64_t first = panels_.count() * slice / slices_;
      const int64_t end = panels_.count() * (slice + 1) / slices_;
      for (int64_t panel = first; panel < end && !constant_; ++panel) {
        pack(panel, operands.in<std::byte>(1) + offsets_[matrix][1] * right_[0].code_bytes,
             scratch + place(panel) - place(first));
      }
      const std::byte* packed = constant_ ? constant_.get() + place(first) : scratch;
      const RowsIn left{operands.in<std::byte>(0) + offsets_[matrix][0] * left_[0].code_bytes,
                        shape_.depth * left_[0].code_bytes};
      const RowsOut output{operands.out<std::byte>(), shape_.columns * output_bytes_};
      const int64_t end_row = shape_.rows * (stretch + 1) / stretches_;
      for (int64_t row = shape_.rows * stretch / stretches_; row < end_row; row += kBandRows) {
        const int64_t count = std::min(kBandRows, end_row - row);
        const RowsIn rows = is_float() ? left.from_row(row) : widen(left.from_row(row), count, scratch);
        for (int64_t panel = first; panel < end; ++panel) {
          multiply(rows, count, panel, packed + place(panel) - place(first),
                   output.from_row(matrix * shape_.rows + row) + panels_.first_column(panel) * output_bytes_,
                   scratch);
        }
      }
    });
  }

 private:
  bool is_float() const { return left_[0].code_bytes == 4; }
  // Of a packed panel, whose planes follow each other.
  int64_t place(int64_t panel) const { return checked_mul(panels_.offset(panel), std::ssize(right_)); }
  int64_t plane_bytes(int64_t panel) const { return panels_.offset(panel + 1) - panels_.offset(panel); }

  void pack(int64_t panel, const std::byte* matrix, std::byte* packed) const {
    if (is_float()) {
      return pack_float_panel(panels_, panel, reinterpret_cast<const float*>(matrix), shape_.depth,
                              shape_.columns, packed);
    }
    const bool in_pairs = workers_.kernels().words.group == 2;
    const int64_t bytes = right_[0].code_bytes;
    const auto pack_plane = bytes == 2
                                ? (in_pairs ? pack_word_panel<uint16_t, 2> : pack_word_panel<uint16_t, 1>)
                                : (in_pairs ? pack_word_panel<uint8_t, 2> : pack_word_panel<uint8_t, 1>);
    for (const Conversion& plane : right_) {
      pack_plane(panels_, panel, {matrix, shape_.columns * bytes}, shape_.depth, plane, packed);
      packed += plane_bytes(panel);
    }
  }

  // Each plane's rows follow the last one's. A row may end in part of the next, which meets zeros.
  RowsIn widen(RowsIn rows, int64_t count, std::byte* scratch) const {
    const RowsOut words{scratch + words_at_, shape_.depth * 2};
    for (int64_t plane = 0; plane < std::ssize(left_); ++plane) {
      workers_.kernels().convert(rows.data, words.from_row(plane * count).data, count * shape_.depth,
                                 left_[plane]);
    }
    return words.to_read();
  }

  void multiply(RowsIn rows, int64_t count, int64_t panel, const std::byte* packed, RowsOut output,
                std::byte* scratch) const {
    const int64_t columns = panels_.columns(panel);
    RowsOut sums = requantizer_ ? RowsOut{scratch + sums_at_, columns * 4} : output;
    for (int64_t left = 0; left < std::ssize(left_); ++left) {
      for (int64_t right = 0; right < std::ssize(right_); ++right) {
        const std::byte* plane = packed + right * plane_bytes(panel);
        panels_.multiply({.rows = rows.from_row(left * count),
                          .row_count = count,
                          .columns = columns,
                          .sums = sums,
                          .clamp = clamp_,
                          .next = plane + plane_bytes(panel)},
                         panel, plane);
        if (requantizer_) sums.data += Requantizer::term_bytes(count * columns);
      }
    }
    if (requantizer_) (*requantizer_)(scratch + sums_at_, count, 0, columns, output);
  }

  Workers& workers_;
  MatMulShape shape_;
  std::vector<std::array<int64_t, 2>> offsets_;
  std::vector<Conversion> left_;
  std::vector<Conversion> right_;
  Panels panels_;
  Clamp clamp_;
  int64_t output_bytes_;
  std::optional<Requantizer> requantizer_;
  PackedWeights constant_;
  int64_t slices_ = 0;
  int64_t stretches_ = 0;
  int64_t words_at_ = 0;
  int64_t sums_at_ = 0;
};

}  // namespace

std::optional<HostKernel> matmul_kernel(const Graph& graph, const Node& node, Workers& workers) {
  const bool is_served = node.op == Op::kMatMul ? graph.output(node).type == Type::kFloat32
                                                : is_one_of(node.op, Op::kIntegerMatMul, Op::kFixedMatMul);
  if (!is_served || graph.input(node, 0).bytes() == 0) return std::nullopt;
  const auto matmul = std::make_shared<const MatMul>(graph, node, workers);
  return HostKernel{[matmul](const Operands& operands) { matmul->run(operands); }, "matmul",
                    matmul->memory_bytes()};
}

}  // namespace staffa::cpu
