#include "ops/resize.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "ops/cubic.h"
#include "ops/emitter.h"
#include "ops/families.h"

#include "ops/movement.h"

namespace staffa {
namespace {

struct ResizedAxis {
  int64_t axis;
  int64_t in;
  int64_t out = 0;
  double scale = 1;
  double extent = 0;  // The output's length before it is rounded.
  double roi_start = 0;
  double roi_end = 1;
};

std::vector<double> reals_in(const Emitter& e, size_t index) {
  if (!e.has_input(index)) return {};
  return e.graph()
      .real_constant(e.node(), index)
      .value_or(*e.graph().constant_input(e.node(), index))
      .converted<double>();
}

void apply_sizes(std::vector<ResizedAxis>& axes, const Ints& sizes, ResizeParameters::Aspect policy) {
  using enum ResizeParameters::Aspect;
  for (size_t i = 0; i < axes.size(); ++i) {
    require(sizes[i] >= 0 && (axes[i].in > 0 || sizes[i] == 0), "it cannot resize an axis of ", axes[i].in,
            " to ", sizes[i]);
    axes[i].extent = static_cast<double>(axes[i].out = sizes[i]);
    if (axes[i].in > 0) axes[i].scale = axes[i].extent / static_cast<double>(axes[i].in);
  }
  if (policy == kStretch) return;
  const auto [least, most] = std::ranges::minmax(axes, {}, &ResizedAxis::scale);
  for (ResizedAxis& axis : axes) {
    axis.scale = policy == kNotLarger ? least.scale : most.scale;
    axis.extent = axis.scale * static_cast<double>(axis.in);
    axis.out = round_to_int(std::floor(axis.extent + 0.5));
  }
}

std::vector<ResizedAxis> resized_axes(const Emitter& e, bool crops) {
  const Shape shape = e.shape(e.input(0));
  const auto& p = e.parameters<ResizeParameters>();
  const Ints listed = p.axes.value_or(first_integers(shape.size()));
  mark_axes(listed, shape.size());
  const std::vector<double> roi = crops ? reals_in(e, 1) : std::vector<double>();
  const std::vector<double> scales = reals_in(e, 2);
  const Ints sizes = e.has_input(3) ? e.sizes(3) : Ints();
  require(!listed.empty() && scales.size() + sizes.size() == listed.size() && scales.empty() != sizes.empty(),
          "it needs ", listed.size(), " scales or sizes, but has ", scales, " and ", sizes);
  require(!crops || roi.size() == 2 * listed.size(), "its region needs ", 2 * listed.size(),
          " numbers, but is ", roi);

  std::vector<ResizedAxis> axes;
  for (size_t i = 0; i < listed.size(); ++i) {
    const size_t d = normalize_axis(listed[i], shape.size());
    ResizedAxis& axis = axes.emplace_back(ResizedAxis{static_cast<int64_t>(d), shape[d]});
    if (crops) std::tie(axis.roi_start, axis.roi_end) = std::pair(roi[i], roi[listed.size() + i]);
    if (scales.empty()) continue;
    require(scales[i] > 0 && std::isfinite(scales[i]), "its scales are ", scales);
    axis.scale = scales[i];
    axis.extent = axis.scale * static_cast<double>(axis.in);
    // In float32, so that 10 times 0.7 gives 7.
    axis.out = round_to_int(std::floor(static_cast<float>(axis.extent)));
  }
  if (!sizes.empty()) apply_sizes(axes, sizes, p.aspect);
  return axes;
}

// Where in the input the output's position `index` lies.
double source_position(const ResizedAxis& axis, ResizeParameters::Coordinates mode, int64_t index) {
  using enum ResizeParameters::Coordinates;
  const auto x = static_cast<double>(index);
  const auto in = static_cast<double>(axis.in);
  // With whole sizes, one division keeps a position that lies exactly on a tie there.
  const auto unscaled = [&](double at) { return at * in / axis.extent; };
  if (mode == kAsymmetric) return unscaled(x);
  if (mode == kHalfPixel) return unscaled(x + 0.5) - 0.5;
  if (mode == kPytorchHalfPixel) return axis.out > 1 ? unscaled(x + 0.5) - 0.5 : 0;
  if (mode == kTensorFlowHalfPixel) return unscaled(x + 0.5);
  if (mode == kHalfPixelSymmetric) {
    return in / 2 * (1 - static_cast<double>(axis.out) / axis.extent) + unscaled(x + 0.5) - 0.5;
  }
  // These two put the last position on the far corner, as ONNX Runtime and MNN do. ONNX's reference divides
  // by the length before rounding, and falls short of it.
  const auto steps = static_cast<double>(axis.out - 1);
  if (mode == kAlignCorners) return steps > 0 ? x * (in - 1) / steps : 0;

  const double span = (axis.roi_end - axis.roi_start) * (in - 1);
  return axis.roi_start * (in - 1) + (steps > 0 ? x * span / steps : span / 2);
}

double nearest(double position, ResizeParameters::Nearest mode, double scale) {
  using enum ResizeParameters::Nearest;
  // A scale such as 1/3 is only known to float32, which must not push a position across a whole number.
  const double near_tie = std::nearbyint(position * 2) / 2;
  if (std::abs(position - near_tie) <= 0x1p-24 * (std::abs(position) + 1)) position = near_tie;
  if (mode == kRoundPreferFloor) return std::ceil(position - 0.5);
  if (mode == kRoundPreferCeil) return std::floor(position + 0.5);
  return mode == kCeil || (mode == kLegacy && scale < 1) ? std::ceil(position) : std::floor(position);
}

ValueId pick_nearest(Emitter& e, ValueId x, const ResizedAxis& axis, const std::vector<double>& positions) {
  const auto mode = e.parameters<ResizeParameters>().nearest;
  const int64_t repeats = axis.out / axis.in;
  bool only_repeats = axis.out % axis.in == 0;
  Ints sources(axis.out);
  for (int64_t i = 0; i < axis.out; ++i) {
    sources[i] = std::clamp<int64_t>(round_to_int(nearest(positions[i], mode, axis.scale)), 0, axis.in - 1);
    only_repeats = only_repeats && sources[i] == i / repeats;
  }
  if (!only_repeats) return e.gather(x, e.ints(sources), axis.axis);
  Rearrangement copy = Rearrangement::whole(e.shape(x));
  if (repeats > 1) copy.factors.push_back({axis.axis, repeats, axis.axis, 0});
  return copy.emit(e, x);
}

ValueId interpolate(Emitter& e, ValueId x, const ResizedAxis& axis, const std::vector<double>& positions) {
  const auto& p = e.parameters<ResizeParameters>();
  const bool is_cubic = p.mode == Interpolation::kCubic;
  const double squeeze = p.antialiases ? std::min(axis.scale, 1.0) : 1;
  const int64_t reach = round_to_int(std::ceil((is_cubic ? 2 : 1) / squeeze));
  const Shape table = {axis.out, 2 * reach};
  Ints sources(element_count(table));
  Floats weights(sources.size());
  for (int64_t i = 0; i < axis.out; ++i) {
    const std::span row = std::span(weights).subspan(i * table[1], table[1]);
    double total = 0;
    for (int64_t tap = 0; tap < table[1]; ++tap) {
      const int64_t source = round_to_int(std::floor(positions[i])) - reach + 1 + tap;
      const int64_t inside = sources[i * table[1] + tap] = std::clamp<int64_t>(source, 0, axis.in - 1);
      const double distance = std::abs(static_cast<double>(source) - positions[i]) * squeeze;
      const double weight = is_cubic ? cubic_weight(distance, p.cubic_slope) : std::max(0.0, 1 - distance);
      total += row[tap] = p.excludes_outside && inside != source ? 0 : static_cast<float>(weight);
    }
    for (float& weight : row) weight = static_cast<float>(total != 0 ? weight / total : 0);
  }
  return e.emit(Op::kResample, {x},
                ResampleParameters{{axis.axis}, table[1], std::move(sources), std::move(weights)});
}

// Positions outside the input get the stated value.
ValueId extrapolate(Emitter& e, ValueId x, const ResizedAxis& axis, const std::vector<double>& positions) {
  std::vector<uint8_t> inside(positions.size());
  std::ranges::transform(positions, inside.begin(),
                         [&](double at) { return at >= 0 && at <= static_cast<double>(axis.in - 1); });
  Shape shape(e.rank(x) - axis.axis, 1);
  shape[0] = axis.out;
  return e.where(e.constant(Tensor::from(Type::kBool, shape, inside)), x,
                 e.number_like(e.parameters<ResizeParameters>().outside_value, x));
}

Values expand_resize(Emitter& e) {
  using enum Interpolation;
  const Interpolation mode = e.parameters<ResizeParameters>().mode;
  const auto transform = e.parameters<ResizeParameters>().coordinates;
  const bool crops = transform == ResizeParameters::Coordinates::kCropAndResize;
  const Type type = e.type(e.input(0));
  ValueId x = mode == kNearest ? e.input(0) : e.cast(e.input(0), Type::kFloat32);
  // The inner axes go first: they have the fewest elements after them, which is slow, so they get the least
  // data.
  std::vector<ResizedAxis> axes = resized_axes(e, crops);
  std::ranges::sort(axes, std::greater(), &ResizedAxis::axis);
  // Between two axes, a linear result lies in the input's range, and a cubic one may overshoot it.
  const std::optional<Encoding> output_encoding = e.graph().output(e.node()).encoding;
  const std::optional<Encoding> between =
      mode == kLinear && output_encoding ? e.value(x).encoding : output_encoding;
  for (const ResizedAxis& axis : axes) {
    if (axis.out == 0) x = e.slice(x, axis.axis, 0, 0);
    if (axis.out == 0 || (axis.scale == 1 && axis.roi_start == 0 && axis.roi_end == 1)) continue;
    require(axis.in > 0, "axis ", axis.axis, " is empty");
    if (x != e.input(0) && mode != kNearest && !crops) e.encode(x, between);
    std::vector<double> positions(axis.out);
    for (int64_t i = 0; i < axis.out; ++i) positions[i] = source_position(axis, transform, i);
    x = mode == kNearest ? pick_nearest(e, x, axis, positions) : interpolate(e, x, axis, positions);
    if (crops) x = extrapolate(e, x, axis, positions);
  }
  if (e.type(x) == type || is_float(type)) return {e.cast(x, type)};
  // A cubic overshoots, and must not wrap round.
  const auto [low, high] = visit_arithmetic(type, []<typename T>(T) {
    return std::pair(static_cast<float>(std::numeric_limits<T>::lowest()),
                     static_cast<float>(std::numeric_limits<T>::max()));
  });
  return {e.cast(e.emit(Op::kRound, {e.clip(x, {low, high})}), type)};
}

std::vector<TensorInfo> infer_resample(const Graph& graph, const Node& node) {
  require_float(graph.input(node, 0));
  Shape shape = graph.input(node, 0).shape;
  shape[axis_of(graph, node)] = node.parameters.as<ResampleParameters>().positions();
  return {{Type::kFloat32, shape}};
}

Kernel prepare_resample(const Graph& graph, const Node& node) {
  return [split = AxisSplit::around(graph.input(node, 0).shape, axis_of(graph, node)),
          p = node.parameters.as<ResampleParameters>()](const Operands& operands) {
    const int64_t length = p.positions();
    const int64_t taps = p.taps;
    for (int64_t row = 0; row < split.outer * length; ++row) {
      const float* input = operands.in<float>(0) + row / length * split.length * split.inner;
      float* output = operands.out<float>() + row * split.inner;
      std::fill_n(output, split.inner, 0.0F);
      for (int64_t entry = row % length * taps, end = entry + taps; entry < end; ++entry) {
        const float weight = p.weights[entry];
        const float* source = input + p.sources[entry] * split.inner;
        for (int64_t i = 0; weight != 0 && i < split.inner; ++i) output[i] += weight * source[i];
      }
    }
  };
}

Kernel prepare_fixed_resample(const Graph& graph, const Node& node) {
  return [split = AxisSplit::around(graph.input(node, 0).shape, axis_of(graph, node)),
          p = node.parameters.as<FixedResampleParameters>(),
          zero_point = encoding_of(graph.input(node, 0)).zero_point(), codes = OutputCodes::of(graph, node),
          widths = CodeWidths(graph, node)](const Operands& operands) {
    const int64_t length = p.positions();
    const int64_t taps = p.taps;

    for (int64_t row = 0; row < split.outer * length; ++row) {
      const CodesIn input = widths.in(operands) + row / length * split.length * split.inner;
      const int64_t* places = p.sources.data() + row % length * taps;
      const int16_t* shares = p.shares.data() + row % length * taps;
      for (int64_t i = 0; i < split.inner; ++i) {
        int32_t sum = 0;
        for (int64_t tap = 0; tap < taps; ++tap) {
          sum += shares[tap] * (input[places[tap] * split.inner + i] - zero_point);
        }
        widths.out(operands).set(row * split.inner + i, codes.code(p.rescale(sum)));
      }
    }
  };
}

}  // namespace

std::vector<Operator> resize_operators() {
  return {{.op = Op::kResize, .expand = expand_resize, .size_inputs = inputs_at(1, 2, 3)},
          {.op = Op::kResizeNearest,
           .expand = expand_resize,
           .size_inputs = inputs_at(1, 2, 3),
           .only_selects = true},
          {.op = Op::kFixedResample, .prepare = prepare_fixed_resample},
          {.op = Op::kResample,
           .infer = infer_resample,
           .prepare = prepare_resample,
           .layout = LayoutRule::kAlongAxis}};
}

}  // namespace staffa
