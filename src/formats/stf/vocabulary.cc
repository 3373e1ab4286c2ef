#include "formats/stf/vocabulary.h"

#include <set>

#include "ops/fixed_point.h"
#include "ops/unary.h"

namespace staffa::stf {
namespace {

// Spaces part the names, and '#' stands for a number. Files hold some attributes that nothing reads, left
// from a source model or from what the node was before a pass changed it. Never remove a name.
constexpr std::pair<std::string_view, std::string_view> kAttributes[] = {
    {"AveragePool Col2Im Conv ConvTranspose IntegerConv MaxPool MaxPoolIndices MaxUnpool", "pads strides"},
    {"AveragePool Conv ConvTranspose IntegerConv MaxPool MaxPoolIndices",
     "auto_pad ceil_mode dilations kernel_shape"},
    {"AveragePool Conv ConvTranspose MaxPool", "channels_last"},
    {"Conv ConvTranspose IntegerConv", "group"},
    {"Conv", "keeps_weights rank"},
    {"ConvTranspose", "output_padding output_shape rank"},
    {"AveragePool MaxPool", "count_include_pad"},
    {"AveragePool", "sum"},
    {"MaxPoolIndices", "storage_order"},
    {"MaxUnpool", "kernel_shape"},
    {"Col2Im", "dilations"},
    {"MatMul", "rank"},
    {"Add Clip Conv Div MatMul Mul Sub", "max min"},
    {"BlockMatMul", "K N accuracy_level bits block_size"},
    {"PackedMatMul", "N bits has_offsets is_wide"},
    {"Einsum", "equation"},
    {"Attention", "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision"},
    {"RotaryEmbedding", "interleaved num_heads rotary_embedding_dim"},
    {"Recurrent", "activations alphas betas cell clip input_forget linear_before_reset reverse"},
    {"BatchNorm", "epsilon"},
    {"LayerNorm", "axis epsilon last_axis uncentered"},
    {"Softmax", "axis flatten"},
    {"ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum", "keepdims noop_with_empty_axes"},
    {"CumProd CumSum", "exclusive reverse"},
    {"BitCast Cast QuantizeLinear", "to"},
    {"DequantizeLinear Identity QuantizeLinear", "axis block_size"},
    {"Identity RoundToCodes", "high low scale"},
    {"Concat Flatten Gather GatherElements Split", "axis"},
    {"GatherND", "batch_dims"},
    {"ScatterElements ScatterND", "axis combine"},
    {"TensorScatter", "axis mode"},
    {"ReverseSequence", "batch_axis time_axis"},
    {"TopIndices", "axis largest prefer_last"},
    {"FindUnique", "sorted"},
    {"Reshape", "allowzero"},
    {"Shape", "end start"},
    {"Range", "stash_type"},
    {"Transpose", "perm"},
    {"MoveAxis", "from to"},
    {"View", "offset shape strides"},
    {"DepthToSpace", "blocksize mode"},
    {"SpaceToDepth", "blocksize"},
    {"PadByCopy", "mode"},
    {"CenterCropPad", "axes"},
    {"Resize ResizeNearest",
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode"},
    {"GridSample", "align_corners mode padding_mode"},
    {"AffineGrid", "align_corners"},
    {"RoiAlign",
     "coordinate_transformation_mode half_pixel mode output_height output_width sampling_ratio "
     "spatial_scale"},
    {"Suppress", "center_point_box"},
    {"DFT", "axis inverse onesided"},
    {"STFT", "onesided"},
    {"Random", "normal offset scale seed"},
    {"Loop", "carried"},
    {"Udo",
     "ignored input.# output.# package parameter.# parameter.#.kind parameter.#.name parameter.#.value type"},
    {"UdoResult", "layout"},
};

std::string without_numbers(std::string_view name) {
  std::string pattern;
  for (const char c : name) {
    const bool is_digit = c >= '0' && c <= '9';
    if (!is_digit || !pattern.ends_with('#')) pattern += is_digit ? '#' : c;
  }
  return pattern;
}

bool is_known(const std::string& op, const std::string& name) {
  static const auto kPairs = [] {
    std::set<std::pair<std::string, std::string>> pairs;
    for (const auto& [operators, names] : kAttributes) {
      for (const std::string& each_op : split(operators, ' ')) {
        for (const std::string& each_name : split(names, ' ')) pairs.emplace(each_op, each_name);
      }
    }
    return pairs;
  }();
  if (name == "last_layer" || name == "channel_factors" || name == kFormat1Arithmetic) return true;
  if (find_unary(op) != nullptr) return name == "alpha" || name == "beta" || name == "least_rank";
  return kPairs.contains({op, without_numbers(name)});
}

}  // namespace

const std::string* find_unknown_attribute(const Node& node) {
  for (const auto& [name, value] : node.attributes.entries()) {
    if (!is_known(node.op, name)) return &name;
  }
  return nullptr;
}

}  // namespace staffa::stf
