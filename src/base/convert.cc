#include "base/convert.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/arithmetic.h"

namespace staffa {
namespace {

constexpr int kHalfFractionBits = 10;
constexpr uint16_t kHalfSign = 0x8000;
constexpr uint16_t kHalfInfinity = 0x7C00;

double from_half(uint16_t bits) {
  const int exponent = (bits & kHalfInfinity) >> kHalfFractionBits;
  const int fraction = bits & ((1 << kHalfFractionBits) - 1);
  double size = exponent == 0 ? fraction * 0x1p-24
                              : (fraction + (1 << kHalfFractionBits)) * 0x1p-25 * power_of_two(exponent);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return (bits & kHalfSign) != 0 ? -size : size;
}

uint16_t to_half(double x) {
  const int sign = std::signbit(x) ? kHalfSign : 0;
  const double size = std::abs(x);
  if (!(size < 0x1p16)) return static_cast<uint16_t>(sign | kHalfInfinity | (std::isnan(x) ? 0x200 : 0));
  // Counted from that of the subnormals. A fraction that rounds up carries into it.
  const int exponent = std::max(static_cast<int>(std::bit_cast<uint64_t>(size) >> 52) - 1023 + 14, 0);
  const int64_t steps = round_to_int(size * 0x1p24 / power_of_two(exponent));
  return static_cast<uint16_t>(sign | ((exponent << kHalfFractionBits) + steps));
}

template <typename To, typename Wide>
To narrowed(Wide x) {
  if constexpr (std::is_integral_v<To> && std::is_floating_point_v<Wide>) {
    if (x >= 0x1p63) {
      if (!std::is_same_v<To, uint64_t> || x >= 0x1p64) return std::numeric_limits<To>::max();
      return static_cast<To>(static_cast<uint64_t>(x));
    }
    if (x <= -0x1p63) return std::numeric_limits<To>::min();
    return std::isnan(x) ? 0 : static_cast<To>(static_cast<int64_t>(x));
  } else {
    return static_cast<To>(x);
  }
}

template <typename Wide>
void store(std::span<const Wide> values, Type to, std::byte* target) {
  if (to == Type::kFloat16) {
    std::ranges::transform(values, reinterpret_cast<uint16_t*>(target),
                           [](Wide x) { return to_half(static_cast<double>(x)); });
  } else if (to == Type::kBool) {
    std::ranges::transform(values, reinterpret_cast<uint8_t*>(target), [](Wide x) { return x != 0; });
  } else {
    visit_arithmetic(to, [&]<typename To>(To) {
      std::ranges::transform(values, reinterpret_cast<To*>(target), [](Wide x) { return narrowed<To>(x); });
    });
  }
}

// Every value passes through a type that holds it exactly, which saves a loop for each pair of types.
template <typename Wide, typename Load>
void convert_through(const Load& load, Type to, std::byte* target, int64_t count) {
  std::array<Wide, 256> block;
  for (int64_t first = 0; first < count; first += std::ssize(block)) {
    const auto values = std::span(block).first(std::min(count - first, std::ssize(block)));
    for (size_t i = 0; i < values.size(); ++i) values[i] = load(first + i);
    store<Wide>(values, to, target + first * size_of(to));
  }
}

}  // namespace

void convert(Type from, const std::byte* source, Type to, std::byte* target, int64_t count) {
  if (from == Type::kFloat16) {
    const auto* halves = reinterpret_cast<const uint16_t*>(source);
    return convert_through<double>([=](size_t i) { return from_half(halves[i]); }, to, target, count);
  }
  visit_arithmetic(bool_as_byte(from), [&]<typename From>(From) {
    using Integer = std::conditional_t<std::is_signed_v<From>, int64_t, uint64_t>;
    using Wide = std::conditional_t<std::is_floating_point_v<From>, double, Integer>;
    const auto* elements = reinterpret_cast<const From*>(source);
    convert_through<Wide>([=](size_t i) { return Wide{elements[i]}; }, to, target, count);
  });
}

Tensor convert(const Tensor& tensor, Type to) {
  if (tensor.type() == to) return tensor;
  return Tensor::filled(to, tensor.shape(), [&](std::byte* target) {
    convert(tensor.type(), tensor.bytes().data(), to, target, tensor.count());
  });
}

}  // namespace staffa
