// Operators whose indices or places are data.
#include "formats/mnn/rules.h"

namespace staffa::mnn {
namespace {

int64_t axis_input(NodeLowering& n, size_t input, int64_t fallback) {
  return n.has_input(input) ? constant_integer(n, input) : fallback;
}

ValueId gather(NodeLowering& n, const Layer& layer, ValueId x) {
  constexpr uint8_t kAxisSettings = 4;
  if (layer.table.number<uint8_t>(OpField::kMainType) == kAxisSettings)
    return n.gather(x, n.input(1), layer.integer(AxisField::kAxis));
  return n.has_input(2) ? n.emit(Op::kGatherAlong, {x, n.input(1), n.reshape(n.input(2), {1})})
                        : n.gather(x, n.input(1));
}

// MNN's kernel knows no batch axes. Its converter adds each batch's start to the indices instead.
ValueId gather_slices(NodeLowering& n, const Layer& layer, ValueId x) {
  if (const int64_t batch_axes = layer.integer(AxisField::kAxis); batch_axes > 0)
    x = n.emit(Op::kReshape, {x, n.concat({n.ints({-1}), n.slice(n.shape_of(x), 0, batch_axes + 1)}, 0)});
  return n.as_onnx("GatherND", {x, n.input(1)});
}

std::string scatter_reduction(const Layer& layer) {
  if (!layer.table.has(OpField::kMain)) return "none";
  return meaning_of<std::string>("opType", layer.integer(BinaryOpField::kOpType),
                                 {{-1, "none"}, {0, "add"}, {2, "mul"}, {8, "min"}, {9, "max"}});
}

ValueId scatter_elements(NodeLowering& n, const Layer& layer, ValueId x) {
  return n.as_onnx("ScatterElements", {x, n.input(1), n.input(2)},
                   {{"axis", axis_input(n, 3, 0)}, {"reduction", scatter_reduction(layer)}});
}

// Its inputs are the indices, the updates, the result's shape, and perhaps the tensor to update.
ValueId scatter_slices(NodeLowering& n, const Layer& layer, ValueId indices) {
  if (!n.has_input(3))
    return scatter_onto_zeros(n, indices, n.input(1), n.input(2), scatter_reduction(layer));
  return n.as_onnx("ScatterND", {n.input(3), indices, n.input(1)}, {{"reduction", scatter_reduction(layer)}});
}

ValueId cumulative_sum(NodeLowering& n, const Layer& layer, ValueId x) {
  return n.emit(Op::kCumSum, {x, n.input(1)},
                {{"exclusive", int64_t{layer.settings().flag(CumSumField::kExclusive)}},
                 {"reverse", int64_t{layer.settings().flag(CumSumField::kReverse)}}});
}

Values top_k(NodeLowering& n, const Layer& layer) {
  return n.as_onnx_many("TopK", {n.input(0), n.reshape(n.input(1), {1})},
                        {{"axis", axis_input(n, 2, -1)},
                         {"largest", int64_t{layer.settings().flag(TopKV2Field::kLargest, true)}}},
                        2);
}

ValueId grid_sample(NodeLowering& n, const Layer& layer, ValueId x) {
  using enum GridSampleField;
  if (layer.settings().flag(kBackward)) n.refuse("its gradient is not supported");
  return n.as_onnx(
      "GridSample", {x, n.input(1)},
      {{"mode", meaning_of<std::string>("mode", layer.choice(kMode), {{0, "linear"}, {1, "nearest"}})},
       {"padding_mode", meaning_of<std::string>("paddingMode", layer.choice(kPaddingMode),
                                                {{0, "zeros"}, {1, "border"}, {2, "reflection"}})},
       {"align_corners", int64_t{layer.settings().flag(kAlignCorners)}}});
}

ValueId roi_align(NodeLowering& n, const Layer& layer, ValueId x) {
  using enum RoiField;
  if (!n.has_input(2) || layer.settings().number<uint8_t>(kPoolType, 1) != 1 ||
      layer.settings().flag(kOutputGrad))
    n.refuse("only its averaging form, with a list of images, is supported");
  return n.as_onnx("RoiAlign", {x, n.input(1), n.input(2)},
                   {{"output_width", layer.integer(kPooledWidth)},
                    {"output_height", layer.integer(kPooledHeight)},
                    {"spatial_scale", layer.real(kSpatialScale)},
                    {"sampling_ratio", std::max<int64_t>(layer.integer(kSamplingRatio, -1), 0)},
                    {"coordinate_transformation_mode",
                     layer.settings().flag(kAligned) ? "half_pixel" : "output_half_pixel"}});
}

}  // namespace

std::vector<Rule> indexing_rules() {
  using N = NodeLowering&;
  return {
      {"Gather GatherV2", gather},
      {"GatherND", gather_slices},
      {"GatherElements",
       [](N n, const Layer&, ValueId x) {
         return n.as_onnx("GatherElements", {x, n.input(1)}, {{"axis", axis_input(n, 2, 0)}});
       }},
      {"ScatterElements", scatter_elements},
      {"ScatterNd", scatter_slices},
      {.operators = "TopKV2", .lower_to_many = top_k},
      {"CumSum", cumulative_sum},
      {"GridSample", grid_sample, true},
      {"ROIAlign", roi_align, true},
  };
}

}  // namespace staffa::mnn
