#include "backends/opencl/conv_weights.h"

#include <algorithm>

#include "backends/opencl/rules.h"
#include "backends/opencl/storage.h"

namespace staffa::opencl {
namespace {

// `place_all(put)` calls `put(to, from)` for each weight; the places that it leaves out feed only sums that
// are dropped. `layout` tells that order from any other.
template <typename PlaceAll>
TensorId arranged_weights(Builder& builder, const Node& node, const Ints& layout, int64_t count,
                          const Range& sides, const PlaceAll& place_all) {
  const Value& weights = builder.graph().input(node, 1);
  const Type storage = builder.storage(node.inputs[1]);
  if (weights.constant) {
    const auto arrange = [&graph = builder.graph(), &node, storage, count, place_all] {
      const Value source = real_weights(graph, node);
      with_context([&] { return describe(node); }, [&] { require_in_range(source, storage); });
      Floats arranged(count);
      const float* given = source.constant->elements<float>().data();
      place_all([&](int64_t to, int64_t from) { arranged[to] = given[from]; });
      release_pages(source.constant->storage());
      return Tensor::from(Type::kFloat32, {count}, std::move(arranged));
    };
    return builder.add_tensor(
        {storage, count, arrange, builder.store().key_of(builder.graph(), node, layout), sides});
  }
  std::vector<int32_t> order(count);
  place_all([&](int64_t to, int64_t from) { order[to] = static_cast<int32_t>(from); });
  const TensorId sources = builder.add_constant(Tensor::from(Type::kInt32, {count}, std::move(order)));
  const TensorId arranged = builder.add_tensor({storage, count});
  launch_gather(builder, builder.input(node, 1), {1, element_count(weights.shape), 1}, count, sources,
                std::nullopt, Finish(Places::dense(arranged, count)));
  return arranged;
}

// It takes a few outputs at a time, which fill whole cache lines of a row.
void place_in_panels(const Panels& panels, const auto& put) {
  constexpr int64_t kTogether = 16;
  const ConvShape& shape = panels.shape;
  const int64_t inputs = shape.group_inputs();
  const int64_t taps = shape.window.taps();
  for (int64_t first = 0; first < shape.outputs; first += kTogether) {
    const int64_t count = std::min(kTogether, shape.outputs - first);
    std::array<int64_t, kTogether> starts{};
    for (int64_t i = 0; i < count; ++i) starts[i] = panels.place_of(first + i);
    for (int64_t c = 0; c < inputs; ++c) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        for (int64_t i = 0; i < count; ++i)
          put(starts[i] + (tap * inputs + c) * panels.row_stride, ((first + i) * inputs + c) * taps + tap);
      }
    }
  }
}

// The kernel's bytes are signed, so that symmetric weights have no zero point.
PanelWeights byte_weights(Builder& builder, const Node& node, const Panels& panels) {
  constexpr int kMiddle = 128;
  const Value& weights = builder.graph().input(node, 1);
  // Only half arithmetic multiplies them by their scales first.
  if (builder.target().precision == Precision::kHalf) require_in_range(weights, Type::kFloat16);
  const auto arrange = [&weights, panels] {
    const WeightCodes codes(weights);
    std::vector<int8_t> arranged(panels.size());
    place_in_panels(panels, [&](int64_t to, int64_t from) {
      arranged[to] = static_cast<int8_t>(codes.code(from) - kMiddle);
    });
    release_pages(weights.constant->storage());
    return Tensor::from(Type::kInt8, {panels.size()}, std::move(arranged));
  };
  const WeightCodes codes(weights);
  Floats scales(panels.columns());
  Floats zero_points(panels.columns());
  for (int64_t output = 0; output < panels.shape.outputs; ++output) {
    scales[panels.column_of(output)] = weights.encoding->scales[weights.encoding->per_tensor() ? 0 : output];
    zero_points[panels.column_of(output)] = static_cast<float>(codes.zero_point(output) - kMiddle);
  }
  const auto add_columns = [&](const Floats& values) {
    return builder.add_constant(Tensor::from(Type::kFloat32, {panels.columns()}, values));
  };
  PanelWeights added = {
      builder.add_tensor({Type::kInt8, panels.size(), arrange,
                          builder.store().key_of(builder.graph(), node, panels.layout()), panels.sides}),
      add_columns(scales)};
  if (std::ranges::any_of(zero_points, [](float zero) { return zero != 0; }))
    added.zero_points = add_columns(zero_points);
  return added;
}

}  // namespace

// A depthwise layer has too few weights for their size to matter.
bool reads_bytes(const Graph& graph, const Node& node, const Value& weights) {
  return node.op == Op::kConv && weights.constant && weights.holds_codes() &&
         (weights.type == Type::kInt8 || weights.type == Type::kUint8) && weights.encoding->axis <= 0 &&
         weights.encoding->block_size == 0 && !ConvShape::of(graph, node).is_depthwise();
}

PanelWeights panel_weights(Builder& builder, const Node& node, const Panels& panels) {
  if (reads_bytes(builder.graph(), node, builder.graph().input(node, 1)))
    return byte_weights(builder, node, panels);
  return {arranged_weights(builder, node, panels.layout(), panels.size(), panels.sides,
                           [panels](const auto& put) { place_in_panels(panels, put); })};
}

TensorId depthwise_weights(Builder& builder, const Node& node, const ConvShape& shape) {
  const int64_t taps = shape.window.taps();
  return arranged_weights(builder, node, {shape.groups}, shape.outputs * taps, {},
                          [shape, taps](const auto& put) {
                            for (int64_t c = 0; c < shape.outputs; ++c) {
                              for (int64_t tap = 0; tap < taps; ++tap)
                                put(tap * shape.outputs + c, shape.weight_index(c, 0, tap));
                            }
                          });
}

}  // namespace staffa::opencl
