#include "ops/packed_product.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "ops/families.h"

namespace staffa {
namespace {

constexpr int64_t kRowBlock = PackedLayout::kBlock;

int64_t rounded_shift(int64_t x, int bits) { return (x + (int64_t{1} << (bits - 1))) >> bits; }
int length_in_bits(int64_t x) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(x))); }

// sum * 2^exponent. Ties round away from zero, and what would be subnormal is zero.
float to_float(int64_t sum, int exponent) {
  using Limits = std::numeric_limits<float>;
  const int length = length_in_bits(std::abs(sum));
  if (sum == 0 || length + exponent < Limits::min_exponent) return 0;
  const int drop = std::max(length - Limits::digits, 0);
  const auto rounded = static_cast<float>(drop > 0 ? rounded_shift(std::abs(sum), drop) : std::abs(sum));
  return std::ldexp(sum < 0 ? -rounded : rounded, exponent + drop);
}

// A number is code * scale * 2^(exponent - 12), and 2^8 less if the codes are wide.
class CodedRow {
 public:
  CodedRow(int64_t depth, bool is_wide)
      : is_wide_(is_wide),
        reals_(round_up(depth, 4 * kRowBlock)),
        codes_(reals_.size()),
        scales_(reals_.size() / kRowBlock) {}

  void assign(std::span<const float> row) {
    // Below this, zeros would count: like subnormal numbers, they are given a leading bit.
    constexpr int kLeastExponent = 48;
    // It leaves room for rounding each scale up.
    constexpr int64_t kScaleBudget = 28672;
    std::ranges::transform(row, reals_.begin(), [](float x) { return std::bit_cast<int32_t>(x); });
    top_exponent_ = kLeastExponent;
    for (const int32_t x : reals_) top_exponent_ = std::max(top_exponent_, exponent_of(x));
    std::ranges::fill(scales_, 0);
    for (size_t i = 0; i < reals_.size(); ++i)
      scales_[i / kRowBlock] = std::max(scales_[i / kRowBlock], fixed(reals_[i], 7));
    const int64_t total = std::reduce(scales_.begin(), scales_.end());
    for (shift_ = 0; total >> shift_ >= kScaleBudget;) ++shift_;
    for (size_t block = 0; block < scales_.size(); ++block) round_block(block);
  }

  float times(const PackedLayout& layout, const std::byte* packed, int64_t column) const {
    if (top_exponent_ == UINT8_MAX) return std::bit_cast<float>(UINT32_MAX);
    const PackedRow weights(layout, column);
    int64_t sum = 0;
    const int64_t parts = layout.scales_in_block();
    for (int64_t part = 0; part < layout.blocks() * parts; ++part) {
      const int64_t block = part / parts;
      int64_t dot = 0;
      int64_t codes = 0;
      for (int64_t i = part * kRowBlock / parts; i < (part + 1) * kRowBlock / parts; ++i) {
        dot += codes_[i] * weights.code(packed, i) * (1 << ((is_wide_ ? 16 : 8) - layout.bits));
        codes += codes_[i];
      }
      const int64_t scale = scales_[block] * weights.scale(packed, block, part % parts);
      sum +=
          is_wide_ ? rounded_shift(scale * (dot >> 4), 31) : rounded_shift(scale * rounded_shift(dot, 4), 15);
      const int64_t total = scales_[block] * codes * 8 >> (is_wide_ ? 8 : 0);
      sum += rounded_shift(total * weights.offset(packed, block), 15);
    }
    return to_float(sum, weights.exponent(packed) + top_exponent_ + shift_ - 145);
  }

 private:
  static int exponent_of(int32_t bits) { return bits >> 23 & UINT8_MAX; }

  // The magnitude, in which the row's top exponent has the bit 30 - drop.
  int64_t fixed(int32_t bits, int drop) const {
    const int64_t mantissa = int64_t{(bits & 0x7FFFFF) | 0x800000} << 7;
    return mantissa >> std::min(top_exponent_ - exponent_of(bits) + drop, 31);
  }

  // A scale has six significant bits, so that the DSP finds its reciprocal in a table.
  void round_block(size_t block) {
    int64_t& scale = scales_[block];
    scale = ((scale + (scale >> 7)) >> shift_) + 1;
    scale = round_up(scale, int64_t{1} << std::max(length_in_bits(scale) - 6, 0));
    const int length = length_in_bits(scale);
    const int64_t reciprocal = (int64_t{1} << 35) / (scale << 6 >> length);
    for (size_t i = block * kRowBlock; i < (block + 1) * kRowBlock; ++i) {
      const int64_t steps = rounded_shift(
          rounded_shift(fixed(reals_[i], length + shift_ - 23) * reciprocal, 31), is_wide_ ? 13 : 21);
      codes_[i] = reals_[i] < 0 ? -steps : steps;
    }
  }

  bool is_wide_;
  std::vector<int32_t> reals_;  // Their bits, and zeros up to the end of a DSP's vector of codes.
  std::vector<int64_t> codes_;
  std::vector<int64_t> scales_;
  int top_exponent_ = 0;
  int shift_ = 0;
};

std::vector<TensorInfo> infer_packed_product(const Graph& graph, const Node& node) {
  require_float(graph.input(node, 0));
  const PackedLayout layout = PackedProduct::of(graph, node).layout;
  const Value& weights = graph.input(node, 1);
  require_type(weights, Type::kUint8);
  require(weights.shape == Shape{layout.bytes()}, quote(weights.name), " has shape ", weights.shape,
          ", but packed weights of these sizes have [", layout.bytes(), "]");
  Shape shape = graph.input(node, 0).shape;
  shape.back() = layout.rows;
  return {{Type::kFloat32, shape}};
}

Kernel prepare_packed_product(const Graph& graph, const Node& node) {
  const PackedProduct product = PackedProduct::of(graph, node);
  return [product, coded = std::make_shared<CodedRow>(product.layout.depth, product.is_wide)](
             const Operands& operands) {
    const PackedLayout& layout = product.layout;
    auto* output = operands.out<float>();
    for (int64_t row = 0; row < product.rows; ++row) {
      coded->assign({operands.in<float>(0) + row * layout.depth, static_cast<size_t>(layout.depth)});
      for (int64_t column = 0; column < layout.rows; ++column)
        *output++ = coded->times(layout, operands.in<std::byte>(1), column);
    }
  };
}

}  // namespace

PackedProduct PackedProduct::of(const Graph& graph, const Node& node) {
  const std::span<const int64_t> shape = graph.input(node, 0).shape;
  require(!shape.empty(), "its input is a scalar");
  const auto& p = node.parameters.as<PackedMatMulParameters>();
  return {{p.rows, shape.back(), p.bits, p.has_offsets, p.is_for_matrix_unit},
          element_count(shape.first(shape.size() - 1)),
          p.is_wide || p.bits == 16};
}

std::vector<Operator> packed_product_operators() {
  return {{.op = Op::kPackedMatMul,
           .infer = infer_packed_product,
           .prepare = prepare_packed_product,
           .depth = [](const Graph& graph, const Node& node) { return graph.input(node, 0).shape.back(); }}};
}

}  // namespace staffa
