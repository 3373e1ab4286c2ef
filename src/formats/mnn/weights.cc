// MNN's ways of storing a layer's weights.
#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/convert.h"
#include "formats/mnn/rules.h"

namespace staffa::mnn {
namespace {

enum Method : uint8_t { kTable = 1, kSparseTable = 2, kHalves = 3, kBytes = 4 };

// Sparse weights may be far more than their file holds.
constexpr int64_t kMostWeights = 1 << 28;

class CodeStream {
 public:
  explicit CodeStream(std::span<const std::byte> bytes) : bytes_(bytes) {}

  // Little-endian.
  int64_t number(size_t size) {
    int64_t value = 0;
    std::memcpy(&value, take(size).data(), size);
    return value;
  }

  Shape shape(bool has_wide_sizes) {
    Shape sizes(number(1));
    for (int64_t& size : sizes) size = number(has_wide_sizes ? 4 : 2);
    require(!sizes.empty() && element_count(sizes) > 0 && element_count(sizes) <= kMostWeights,
            "its weights have shape ", sizes);
    return sizes;
  }

  // High bits first.
  std::vector<uint8_t> fields(int64_t count, int64_t bits) {
    require(bits <= 8 && count <= kMostWeights, "its compressed weights are damaged");
    const std::span<const std::byte> packed = take((count * bits + 7) / 8);
    const auto byte_at = [&](size_t index) {
      return index < packed.size() ? std::to_integer<unsigned>(packed[index]) : 0;
    };
    std::vector<uint8_t> values(count);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t first = i * bits;
      values[i] =
          (byte_at(first / 8) << 8 | byte_at(first / 8 + 1)) >> (16 - first % 8 - bits) & ((1U << bits) - 1);
    }
    return values;
  }

  // The codes that occur, and then each weight's rank among them.
  std::vector<int8_t> codes(int64_t count) {
    const int64_t stated = number(1);
    std::vector<int8_t> table(stated == 0 ? 256 : stated);
    for (int8_t& code : table) code = static_cast<int8_t>(number(1));
    std::ranges::sort(table);
    std::vector<int8_t> found;
    for (const uint8_t rank : fields(count, std::max<int64_t>(1, std::bit_width(table.size() - 1)))) {
      require(rank < table.size(), "its compressed weights are damaged");
      found.push_back(table[rank]);
    }
    return found;
  }

 private:
  std::span<const std::byte> take(size_t size) {
    require(size <= bytes_.size(), "its compressed weights are cut short");
    return std::exchange(bytes_, bytes_.subspan(size)).first(size);
  }

  std::span<const std::byte> bytes_;
};

Tensor widened(const SharedBytes& halves, Shape shape) {
  return convert({Type::kFloat16, std::move(shape), halves}, Type::kFloat32);
}

Floats alphas_of(const FlatTable& compressed) {
  using enum IdstQuanField;
  if (!meaning_of<bool>("scaleStorage", compressed.number<uint8_t>(kScaleStorage), {{0, false}, {1, true}}))
    return compressed.numbers<float>(kAlpha);
  const SharedBytes halves = compressed.bytes(kAlphaFp16, 2);
  const Tensor alphas = widened(halves, {std::ssize(halves.bytes) / 2});
  return {alphas.elements<float>().begin(), alphas.elements<float>().end()};
}

// `alphas` has a minimum and a step for each row, or only a step.
std::vector<int8_t> sparse_codes(CodeStream& stream, const Shape& shape, const Floats& alphas) {
  std::vector<int8_t> codes(element_count(shape));
  const int64_t depth = std::ssize(codes) / shape[0];
  for (int64_t row = 0; std::ssize(alphas) == 2 * shape[0] && row < shape[0]; ++row) {
    const float steps = alphas[2 * row + 1] > 1e-6F ? std::round(-alphas[2 * row] / alphas[2 * row + 1]) : 0;
    const int zero = steps >= 0 && steps <= UINT8_MAX ? static_cast<int>(steps) + INT8_MIN : INT8_MIN;
    std::fill_n(&codes[row * depth], depth, static_cast<int8_t>(zero));
  }
  const int64_t count = stream.number(4);
  const std::vector<uint8_t> gaps = stream.fields(count, stream.number(1));
  const std::vector<int8_t> stored = stream.codes(count);
  size_t place = 0;
  for (int64_t i = 0; i < count; ++i) {
    require((place += gaps[i]) < codes.size(), "its compressed weights are damaged");
    codes[place] = stored[i];
  }
  return codes;
}

std::vector<int8_t> stored_codes(const FlatTable& compressed, Method method) {
  using enum IdstQuanField;
  if (method == kBytes) return compressed.numbers<int8_t>(kBuffer);
  CodeStream stream(compressed.bytes(kBuffer).bytes);
  const Shape shape = stream.shape(compressed.flag(kShapeInt32));
  return method == kTable ? stream.codes(element_count(shape))
                          : sparse_codes(stream, shape, alphas_of(compressed));
}

Floats scattered_reals(const FlatTable& compressed) {
  using enum IdstQuanField;
  const Floats values = compressed.numbers<float>(kAlpha);
  const std::vector<uint32_t> places = compressed.numbers<uint32_t>(kIndex);
  const auto count = compressed.number<uint32_t>(kWeightSize);
  require(values.size() == places.size() && count <= kMostWeights, "its sparse weights are damaged");
  Floats reals(count);
  for (size_t i = 0; i < places.size(); ++i) {
    require(places[i] < count, "its sparse weights are damaged");
    reals[places[i]] = values[i];
  }
  return reals;
}

Shape filled_shape(Shape shape, size_t count) {
  const auto open = std::ranges::find(shape, -1);
  if (open == shape.end()) return shape;
  *open = 1;
  require(element_count(shape) > 0 && count % element_count(shape) == 0, "its ", count,
          " weights do not fit its sizes");
  *open = static_cast<int64_t>(count) / element_count(shape);
  return shape;
}

}  // namespace

ValueId reals_as(NodeLowering& n, Floats reals, Shape shape) {
  shape = filled_shape(std::move(shape), reals.size());
  return n.constant(Tensor::from(Type::kFloat32, std::move(shape), std::move(reals)));
}

ValueId weight_codes(NodeLowering& n, std::vector<int8_t> codes, Floats scales, Shape shape) {
  shape = filled_shape(std::move(shape), codes.size());
  require(std::ssize(scales) == shape[0] && !scales.empty(), "it has ", scales.size(), " scales for ",
          shape[0], " channels");
  const size_t depth = codes.size() / scales.size();
  for (size_t row = 0; row < scales.size(); ++row) {
    if (scales[row] != 0) continue;
    scales[row] = 1;
    std::ranges::fill(std::span(codes).subspan(row * depth, depth), 0);
  }
  const Encoding encoding{
      .is_signed = true, .axis = 0, .scales = scales, .zero_points = std::vector<int32_t>(scales.size())};
  return n.constant(Tensor::from(Type::kInt8, std::move(shape), std::move(codes)), encoding);
}

ValueId read_weights(NodeLowering& n, const Floats& plain, const FlatTable& compressed, Shape shape,
                     bool keeps_codes) {
  using enum IdstQuanField;
  if (compressed.has_beyond(kNewer))
    n.refuse("its weights are compressed in a newer way than that of MNN 3.6");
  if (compressed.has(kIndex)) return reals_as(n, scattered_reals(compressed), std::move(shape));
  if (!compressed.has(kBuffer)) return reals_as(n, plain, std::move(shape));
  const auto method = meaning_of<Method>("type of compression", compressed.number<int32_t>(kType),
                                         {{1, kTable}, {2, kSparseTable}, {3, kHalves}, {4, kBytes}});
  if (method == kHalves) {
    const SharedBytes halves = compressed.bytes(kBuffer);
    return n.constant(widened(halves, filled_shape(std::move(shape), halves.bytes.size() / 2)));
  }
  std::vector<int8_t> codes = stored_codes(compressed, method);
  Floats alphas = alphas_of(compressed);
  const auto lowest = compressed.number<int32_t>(kAMin);
  const bool is_early =
      method == kBytes && lowest == 0 && std::abs(compressed.number<float>(kQuantScale)) < 1e-6F;
  const bool has_minima = is_early || compressed.number<int32_t>(kReadType) != 0;
  if (!is_early && !compressed.flag(kHasScaleInt)) {
    for (float& alpha : alphas) alpha *= compressed.number<float>(kQuantScale);
  }
  if (keeps_codes && !has_minima && std::ssize(alphas) == shape[0])
    return weight_codes(n, std::move(codes), std::move(alphas), std::move(shape));

  const size_t blocks = alphas.size() / (has_minima ? 2 : 1);
  require(blocks > 0 && codes.size() % blocks == 0, "its ", codes.size(), " weights have ", blocks,
          " scales");
  // A minimum is the value of the lowest code, which early files do not state.
  const auto origin = static_cast<float>(lowest == 0 ? INT8_MIN : std::min(lowest, 0));
  Floats reals(codes.size());
  for (size_t i = 0; i < reals.size(); ++i) {
    const size_t block = i / (codes.size() / blocks);
    const auto code = static_cast<float>(codes[i]);
    reals[i] =
        has_minima ? alphas[2 * block] + (code - origin) * alphas[2 * block + 1] : code * alphas[block];
  }
  return reals_as(n, std::move(reals), std::move(shape));
}

}  // namespace staffa::mnn
