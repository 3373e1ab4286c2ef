#include "ops/block_product.h"

#include "ops/families.h"

namespace staffa {
namespace {

// The first lies in the low bits of its byte.
int32_t field_at(std::span<const uint8_t> bytes, int64_t index, int64_t bits) {
  return bytes[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1);
}

// A byte at a time, so that the compiler makes vector code of it.
template <int64_t kBits>
void unpack_fields(std::span<const uint8_t> bytes, int64_t count, float* __restrict fields) {
  constexpr int64_t kInByte = 8 / kBits;
  for (int64_t byte = 0; byte < count / kInByte; ++byte) {
    for (int64_t i = 0; i < kInByte; ++i)
      fields[byte * kInByte + i] = static_cast<float>(field_at(bytes.subspan(byte), i, kBits));
  }
  for (int64_t i = count / kInByte * kInByte; i < count; ++i)
    fields[i] = static_cast<float>(field_at(bytes, i, kBits));
}

const Tensor& block_constant(const Graph& graph, const Node& node, size_t index, Type type, int64_t count) {
  const Value& value = graph.input(node, index);
  require(value.constant.has_value() && !value.encoding, quote(value.name), " must be a plain constant");
  require_type(value, type);
  require(value.constant->count() == count, quote(value.name), " has ", value.constant->count(),
          " elements, not ", count);
  return *value.constant;
}

std::vector<TensorInfo> infer_block_product(const Graph& graph, const Node& node) {
  const PackedLayout layout = BlockWeights(graph, node).layout();
  const Value& input = graph.input(node, 0);
  require_float(input);
  require(!input.shape.empty() && input.shape.back() == layout.depth, "its input has shape ", input.shape,
          ", but its weights have a depth of ", layout.depth);
  if (node.has_input(kBlockBiasInput)) {
    require_float(graph.input(node, kBlockBiasInput));
    require_shape(graph.input(node, kBlockBiasInput), {layout.rows});
  }
  Shape shape = input.shape;
  shape.back() = layout.rows;
  return {{Type::kFloat32, shape}};
}

Kernel prepare_block_product(const Graph& graph, const Node& node) {
  const auto& p = node.parameters.as<BlockMatMulParameters>();
  return [p, weights = BlockWeights(graph, node), row = make_scratch<float>(p.depth),
          lines = element_count(graph.output(node).shape) / p.rows](const Operands& operands) {
    const auto* bias = operands.in<float>(kBlockBiasInput);
    for (int64_t column = 0; column < p.rows; ++column) {
      weights.widen_row(column, row->data());
      for (int64_t line = 0; line < lines; ++line) {
        const float* x = operands.in<float>(0) + line * p.depth;
        double sum = bias != nullptr ? bias[column] : 0;
        for (int64_t k = 0; k < p.depth; ++k) sum += double{x[k]} * (*row)[k];
        operands.out<float>()[line * p.rows + column] = static_cast<float>(sum);
      }
    }
  };
}

}  // namespace

BlockWeights::BlockWeights(const Graph& graph, const Node& node)
    : rows_(node.parameters.as<BlockMatMulParameters>().rows),
      depth_(node.parameters.as<BlockMatMulParameters>().depth),
      bits_(node.parameters.as<BlockMatMulParameters>().bits),
      block_size_(node.parameters.as<BlockMatMulParameters>().block_size),
      zero_points_(nullptr) {
  require(rows_ > 0 && (bits_ == 2 || bits_ == 4 || bits_ == 8) && suits(depth_, block_size_), "it has ",
          rows_, " rows of ", depth_, " weights of ", bits_, " bits in blocks of ", block_size_);
  blocks_ = ceil_div(depth_, block_size_);
  const int64_t count = checked_mul(rows_, blocks_);
  codes_ = block_constant(graph, node, 1, Type::kUint8, checked_mul(count, block_size_ / 8 * bits_))
               .elements<uint8_t>();
  scales_ = block_constant(graph, node, 2, Type::kFloat32, count).elements<float>();
  if (!node.has_input(3)) return;
  zero_points_ = graph.input(node, 3).type == Type::kFloat32
                     ? &block_constant(graph, node, 3, Type::kFloat32, count)
                     : &block_constant(graph, node, 3, Type::kUint8, rows_ * ceil_div(blocks_ * bits_, 8));
}

bool BlockWeights::suits(int64_t depth, int64_t block_size) {
  const auto fits = [](int64_t size) { return size > 0 && size <= PackedLayout::kDeepest; };
  return fits(depth) && fits(block_size) && block_size % PackedLayout::kBlock == 0;
}

int32_t BlockWeights::code(int64_t row, int64_t index) const {
  return field_at(codes_, row * blocks_ * block_size_ + index, bits_);
}

float BlockWeights::zero_point(int64_t row, int64_t index) const {
  if (zero_points_ == nullptr) return static_cast<float>(1 << (bits_ - 1));
  const int64_t block = index / block_size_;
  if (zero_points_->type() == Type::kFloat32) return zero_points_->elements<float>()[row * blocks_ + block];
  return static_cast<float>(
      field_at(zero_points_->elements<uint8_t>(), row * round_up(blocks_, 8 / bits_) + block, bits_));
}

void BlockWeights::list_zero_points(int64_t row, float* zero_points) const {
  if (zero_points_->type() == Type::kFloat32) {
    std::ranges::copy(zero_points_->elements<float>().subspan(row * blocks_, blocks_), zero_points);
  } else {
    const auto unpack = bits_ == 2 ? unpack_fields<2> : (bits_ == 4 ? unpack_fields<4> : unpack_fields<8>);
    unpack(zero_points_->elements<uint8_t>().subspan(row * ceil_div(blocks_ * bits_, 8)), blocks_,
           zero_points);
  }
}

void BlockWeights::widen_row(int64_t row, float* reals) const {
  for (int64_t first = 0; first < depth_; first += block_size_) {
    const float zero = zero_point(row, first);
    const float step = scale(row, first);
    for (int64_t i = first; i < std::min(first + block_size_, depth_); ++i)
      reals[i] = (static_cast<float>(code(row, i)) - zero) * step;
  }
}

Tensor BlockWeights::widened() const {
  return Tensor::filled(Type::kFloat32, {rows_, depth_}, [&](std::byte* data) {
    for (int64_t row = 0; row < rows_; ++row) widen_row(row, reinterpret_cast<float*>(data) + row * depth_);
  });
}

PackedLayout BlockWeights::layout() const {
  return {rows_, depth_, std::max<int64_t>(bits_, 4), zero_points_ != nullptr};
}

void BlockWeights::pack(std::byte* packed) const {
  const int32_t centre = 1 << (bits_ - 1);
  const auto read_row = [&](int64_t row, const SourceRow& target) {
    for (int64_t i = 0; i < depth_; ++i) target.codes[i] = static_cast<int8_t>(code(row, i) - centre);
    for (int64_t block = 0; block < std::ssize(target.scales); ++block) {
      const int64_t first = block * PackedLayout::kBlock;
      target.scales[block] = scale(row, first);
      if (zero_points_ != nullptr)
        target.offsets[block] = (static_cast<float>(centre) - zero_point(row, first)) * scale(row, first);
    }
  };
  pack_matrix(layout(), read_row, packed);
}

std::vector<Operator> block_product_operators() {
  return {{.op = Op::kBlockMatMul,
           .infer = infer_block_product,
           .prepare = prepare_block_product,
           .depth = [](const Graph&, const Node& node) {
             return node.parameters.as<BlockMatMulParameters>().depth;
           }}};
}

}  // namespace staffa
