#include "udo/numbers.h"

#include <algorithm>

#include <cmath>
#include <iomanip>

#include "base/arithmetic.h"
#include "base/convert.h"

namespace staffa::udo {
namespace {

double steps_in(int bits) { return power_of_two(bits) - 1; }

void check_fit(const Tensor& numbers, DataType type) {
  const Type storage = storage_of(type);
  const Tensor back = convert(convert(numbers, storage), Type::kFloat64);
  for (int64_t i = 0; i < numbers.count(); ++i) {
    const double given = numbers.elements<double>()[i];
    const double kept = back.elements<double>()[i];
    if (is_float(storage) ? std::isfinite(given) && !std::isfinite(kept) : given != kept) {
      fail(Status::kInvalidModel, type_name(type), " cannot hold ", std::setprecision(10), given);
    }
  }
}

}  // namespace

Grid Grid::spanning(const Encoding& encoding, int bits) {
  const double finer = steps_in(bits) / steps_in(encoding.bits);
  return {bits, encoding.scale() / finer,
          round_to_int(static_cast<double>(encoding.zero_point() - encoding.lowest()) * finer)};
}

Grid Grid::spanning(double low, double high, int bits) {
  low = std::min(low, 0.0);
  high = std::max(high, 0.0);
  const double step = (high > low ? high - low : 1) / steps_in(bits);
  return {bits, step, round_to_int(-low / step)};
}

// The range is all that a kernel sees, and at 32 bits its rounding to float32 matters.
Grid Grid::of(const Range& range, int bits) { return spanning(range.minValue, range.maxValue, bits); }

Range Grid::range() const { return {decode(0), decode(static_cast<uint32_t>(steps_in(bits)))}; }

Encoding Grid::encoding() const {
  return {.bits = std::max(bits, 8),
          .scales = {static_cast<float>(step)},
          .zero_points = {static_cast<int32_t>(zero_point)}};
}

uint32_t Grid::encode(double real) const {
  return static_cast<uint32_t>(
      std::clamp(round_to_int(real / step) + zero_point, int64_t{0}, (int64_t{1} << bits) - 1));
}

Numbers convert_constant(const Tensor& stored, const std::optional<Encoding>& encoding, DataType type,
                         int bits) {
  const Tensor numbers = convert(encoding ? dequantize(stored, *encoding) : stored, Type::kFloat64);
  if (bits == 0) {
    check_fit(numbers, type);
    return {convert(numbers, storage_of(type))};
  }
  double low = 0;
  double high = 0;
  for (const double number : numbers.elements<double>()) {
    require(std::abs(number) <= std::numeric_limits<float>::max(), type_name(type), " cannot hold ", number);
    low = std::min(low, number);
    high = std::max(high, number);
  }
  // Codes that the model already has are not rounded again.
  const bool keeps_codes = encoding && encoding->per_tensor() && encoding->bits == bits;
  const Range range =
      (keeps_codes ? Grid::spanning(*encoding, bits) : Grid::spanning(low, high, bits)).range();
  const Grid grid = Grid::of(range, bits);
  std::vector<uint32_t> codes(numbers.count());
  std::ranges::transform(numbers.elements<double>(), codes.begin(),
                         [&](double real) { return grid.encode(real); });
  return {convert(Tensor::from(Type::kUint32, stored.shape(), std::move(codes)), storage_of(type)), range};
}

}  // namespace staffa::udo
