// ONNX's DFT(x, length?, axis) and STFT(signal, step, window?, length?). Both are a product with a table of
// sines and cosines in float64, which suits the short frames of audio models.
#include <cmath>
#include <numbers>

#include "ops/emitter.h"
#include "ops/families.h"
#include "ops/movement.h"

namespace staffa {
namespace {

constexpr int64_t kLongest = 4096;

// `x` is [..., points, 1 or 2]: real, or complex. So is the result.
ValueId transform(Emitter& e, ValueId x, int64_t length, bool inverse, bool onesided) {
  require(length > 0, "its length is ", length);
  if (length > kLongest) {
    fail(Status::kUnsupported, "it has ", length, " points, and the limit is ", kLongest);
  }
  const bool gives_reals = inverse && onesided;
  x = e.slice(x, -2, 0, gives_reals ? length / 2 + 1 : length);
  Shape shape = e.shape(x);
  const int64_t parts = shape.back();
  require(parts == 1 || parts == 2, "its last axis must have size 1 or 2, but it has shape ", shape);
  shape.pop_back();
  const int64_t rows = shape.back() *= parts;
  const int64_t points = onesided && !inverse ? length / 2 + 1 : length;
  const int64_t result_parts = gives_reals ? 1 : 2;

  std::vector<double> table;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t from = row / parts;
    // Half a spectrum also stands for its mirror image.
    const double copies = gives_reals && from > 0 && 2 * from != length ? 2 : 1;
    const double scale = inverse ? copies / static_cast<double>(length) : 1;
    for (int64_t to = 0; to < points; ++to) {
      const double turns =
          (inverse ? 1 : -1) * static_cast<double>(from * to % length) / static_cast<double>(length);
      const double angle = 2 * std::numbers::pi * (turns + (row % parts == 1 ? 0.25 : 0));
      table.push_back(scale * std::cos(angle));
      if (!gives_reals) table.push_back(scale * std::sin(angle));
    }
  }
  const ValueId basis =
      e.constant(Tensor::from(Type::kFloat64, {rows, points * result_parts}, std::move(table)));
  const ValueId product = e.matmul(e.cast(e.reshape(x, shape), Type::kFloat64), basis);
  shape.back() = points;
  shape.push_back(result_parts);
  return e.reshape(e.cast(product, e.type(x)), shape);
}

Values expand_dft(Emitter& e) {
  const int64_t axis = e.size(2);
  const auto [inverse, onesided] = e.parameters<DftParameters>();
  const int64_t points = e.shape(e.input(0))[normalize_axis(axis, e.rank(e.input(0)))];
  const int64_t length = e.has_input(1) ? e.size(1) : (inverse && onesided ? 2 * (points - 1) : points);
  return {e.move_axis(transform(e, e.move_axis(e.input(0), axis, -2), length, inverse, onesided), -2, axis)};
}

Values expand_stft(Emitter& e) {
  const ValueId signal = e.rank(e.input(0)) == 2 ? e.unsqueeze(e.input(0), {2}) : e.input(0);
  const Shape shape = e.shape(signal, 3);
  const int64_t step = e.size(1);
  const int64_t length = e.has_input(3) ? e.size(3) : e.shape(e.input(2), 1)[0];
  require(step > 0 && length > 0 && length <= shape[1], "it cannot cut ", shape[1],
          " samples into frames of ", length, " that lie ", step, " apart");
  const int64_t count = (shape[1] - length) / step + 1;
  Rearrangement framing = Rearrangement::whole(shape);
  framing.factors[1] = {1, count, 1, step};
  framing.factors.push_back({1, length, 1, 1});
  ValueId frames = e.reshape(framing.emit(e, signal), {shape[0], count, length, shape[2]});
  if (e.has_input(2)) frames = e.mul(frames, e.reshape(e.input(2), {length, 1}));
  return {transform(e, frames, length, false, e.parameters<StftParameters>().is_onesided)};
}

}  // namespace

std::vector<Operator> fourier_operators() {
  return {{.op = Op::kDFT, .expand = expand_dft, .size_inputs = inputs_at(1, 2)},
          {.op = Op::kSTFT, .expand = expand_stft, .size_inputs = inputs_at(1, 3)}};
}

}  // namespace staffa
