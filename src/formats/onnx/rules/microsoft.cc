// The fused float operators that ONNX Runtime's optimisers leave in a model.
#include "formats/onnx/rules/rules.h"

namespace staffa::onnx {
namespace {

ValueId fused_activation(NodeLowering& n, ValueId x) {
  Floats settings = n.attributes().get<Floats>("activation_params", {});
  for (const std::string_view name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (n.attributes().has(name)) settings.push_back(n.attributes().get<float>(name));
  }
  const std::string name = n.text_attribute("activation", "");
  return name.empty() ? x : activate(n, x, name, settings);
}

Values lower_fused_conv(NodeLowering& n) {
  return {fused_activation(
      n, n.plus(convolve(n, n.input(0), n.input(1), n.optional_input(2)), n.optional_input(3)))};
}

Values lower_fused_gemm(NodeLowering& n) {
  return {fused_activation(n, gemm(n, n.input(0), n.input(1), n.optional_input(2)))};
}

Values lower_fused_matmul(NodeLowering& n) {
  const auto operand = [&](size_t index, const std::string& letter) {
    const ValueId x =
        n.attributes().flag("transBatch" + letter) ? n.move_axis(n.input(index), 0, -2) : n.input(index);
    return n.attributes().flag("trans" + letter) ? n.move_axis(x, -1, -2) : x;
  };
  return {n.times(n.emit(Op::kMatMul, {operand(0, "A"), operand(1, "B")}), n.real_attribute("alpha", 1))};
}

Values lower_fused_gelu(NodeLowering& n) {
  return {
      n.emit(n.op() == "FastGelu" ? Op::kTanhGelu : Op::kGelu, {n.plus(n.input(0), n.optional_input(1))})};
}

Values lower_quick_gelu(NodeLowering& n) {
  return {activate(n, n.input(0), "Swish", {n.real_attribute("alpha", 1.702F)})};
}

ValueId layer_norm(NodeLowering& n, ValueId x, ValueId scale, ValueId bias, bool centers = true) {
  return n.emit(Op::kLayerNorm, {x, scale, bias},
                {{"epsilon", n.real_attribute("epsilon", 1e-12F)}, {"uncentered", int64_t{!centers}}});
}

Values lower_skip_norm(NodeLowering& n) {
  const bool centers = n.op() == "SkipLayerNormalization";
  const ValueId sum = n.add(n.plus(n.input(0), n.optional_input(centers ? 4 : 3)), n.input(1));
  return {layer_norm(n, sum, n.input(2), centers ? n.optional_input(3) : kNoValue, centers), kNoValue,
          kNoValue, sum};
}

Values lower_embed_norm(NodeLowering& n) {
  enum : uint8_t {
    kIds,
    kSegments,
    kWordTable,
    kPositionTable,
    kSegmentTable,
    kScale,
    kBias,
    kMask,
    kPositions
  };
  const ValueId ids = n.input(kIds);
  const ValueId positions = n.has_input(kPositions)
                                ? n.input(kPositions)
                                : n.emit(Op::kRange, {n.integer(0), n.size_of_axis(ids, 1), n.integer(1)});
  ValueId sum =
      n.emit(Op::kAdd, {n.gather(n.input(kWordTable), ids), n.gather(n.input(kPositionTable), positions)});
  if (n.has_input(kSegments)) sum = n.add(sum, n.gather(n.input(kSegmentTable), n.input(kSegments)));
  const ValueId lengths =
      n.reduce(Op::kReduceSum, n.has_input(kMask) ? n.input(kMask) : n.times(ids, 0), {1}, false);
  return {layer_norm(n, sum, n.input(kScale), n.optional_input(kBias)), lengths, sum};
}

// `inputs` are those of ONNX's Attention, with an additive mask or none.
Values attend(NodeLowering& n, Values inputs, ValueId key_mask) {
  if (n.attributes().flag("do_rotary") || n.attributes().flag("past_present_share_buffer")) {
    n.refuse("rotary embeddings and shared buffers are not supported");
  }
  if (key_mask != kNoValue) {
    const ValueId keys = n.plus(n.size_of_axis(inputs[1], -2),
                                inputs[4] != kNoValue ? n.size_of_axis(inputs[4], -2) : kNoValue);
    const ValueId allowed =
        n.emit_as(Type::kBool, Op::kKeyMask, {key_mask, keys, n.size_of_axis(inputs[0], 0)});
    inputs[3] = n.plus(n.where(allowed, n.number(0), n.number(n.real_attribute("mask_filter_value", -10000))),
                       inputs[3]);
  }
  const auto heads = n.attributes().get<int64_t>("num_heads");
  AttentionParameters parameters{heads, heads};
  parameters.is_causal = n.attributes().flag("unidirectional");
  if (const float scale = n.real_attribute("scale", 0); scale != 0) parameters.scale = scale;
  Values results = n.emit_node({.op = Op::kAttention, .inputs = std::move(inputs), .parameters = parameters},
                               std::vector(4, Type::kFloat32));
  results.pop_back();
  return results;
}

// The past and the present stack keys on values.
Values project_and_attend(NodeLowering& n, ValueId x, ValueId weights, ValueId key_mask, ValueId past,
                          ValueId bias) {
  const ValueId projected = n.plus(n.matmul(x, weights), n.optional_input(2));
  Values inputs =
      n.emit_node({.op = Op::kSplit,
                   .inputs = {projected, n.ints(n.attributes().get<Ints>("qkv_hidden_sizes", {}))},
                   .parameters = AxisParameters{-1}},
                  std::vector(3, Type::kFloat32));
  inputs.push_back(bias);
  for (const int64_t half : {0, 1}) {
    inputs.push_back(past != kNoValue ? n.gather(past, n.integer(half)) : kNoValue);
  }
  const Values results = attend(n, inputs, key_mask);
  return {results[0], n.concat({n.unsqueeze(results[1], {0}), n.unsqueeze(results[2], {0})}, 0)};
}

Values lower_fused_attention(NodeLowering& n) {
  return project_and_attend(n, n.input(0), n.input(1), n.optional_input(3), n.optional_input(4),
                            n.optional_input(5));
}

Values lower_quantized_attention(NodeLowering& n) {
  const ValueId x = dequantize(n, n.input(0), n.input(3), n.optional_input(6));
  const ValueId weights = dequantize(n, n.input(1), n.input(4), n.optional_input(7));
  return project_and_attend(n, x, weights, n.optional_input(5), n.optional_input(8), kNoValue);
}

// Keys or values of rank 4 come from a cache, and have had their bias. Ranks are not known yet, so this is
// shape arithmetic, which gives a lone zero for them.
ValueId bias_unless_cached(NodeLowering& n, ValueId x, ValueId bias, ValueId start, ValueId end) {
  const ValueId is_cached = n.equal(n.shape_of(n.shape_of(x)), n.ints({4}));
  const ValueId padded = n.concat({bias, n.unsqueeze(n.number_like(0, bias), {0})}, 0);
  return n.emit(Op::kSlice, {padded, n.where(is_cached, n.ints({-1}), start),
                             n.where(is_cached, n.ints({INT64_MAX}), end)});
}

Values lower_multi_head_attention(NodeLowering& n) {
  if (!n.has_input(1) || !n.has_input(2) || n.has_input(8) || n.has_input(9)) {
    n.refuse("packed inputs and shared buffers are not supported");
  }
  Values inputs = {n.input(0),          n.input(1),          n.input(2),
                   n.optional_input(5), n.optional_input(6), n.optional_input(7)};
  if (n.has_input(3)) {
    const ValueId width = n.unsqueeze(n.size_of_axis(n.input(0), -1), {0});
    const Values cuts = {n.ints({0}), width, n.times(width, 2), n.shape_of(n.input(3))};
    for (size_t i = 0; i < 3; ++i) {
      inputs[i] = n.add(inputs[i], bias_unless_cached(n, inputs[i], n.input(3), cuts[i], cuts[i + 1]));
    }
  }
  return attend(n, inputs, n.optional_input(4));
}

Values lower_group_attention(NodeLowering& n) {
  constexpr size_t kInputs = 9;
  for (size_t i = kInputs; i < n.inputs().size(); ++i) {
    if (n.has_input(i))
      n.refuse("position_ids, attention_bias, head_sink and scaled caches are not supported");
  }
  if (n.int_attribute("smooth_softmax", 0) > 0) n.refuse("smooth_softmax is not supported");
  if (n.int_attribute("qk_output", 0) != 0) n.refuse("qk_output is not supported");
  require(n.has_input(1) == n.has_input(2) && n.has_input(3) == n.has_input(4), "it has keys without values");
  Values inputs = n.inputs();
  inputs.resize(kInputs, kNoValue);
  GroupAttentionParameters parameters{.query_heads = n.attributes().get<int64_t>("num_heads"),
                                      .key_heads = n.attributes().get<int64_t>("kv_num_heads"),
                                      .softcap = n.real_attribute("softcap", 0),
                                      .window = n.int_attribute("local_window_size", -1),
                                      .rotates = n.attributes().flag("do_rotary"),
                                      .is_interleaved = n.attributes().flag("rotary_interleaved")};
  if (const float scale = n.real_attribute("scale", 0); scale != 0) parameters.scale = scale;
  return n.emit_node({.op = Op::kGroupAttention, .inputs = std::move(inputs), .parameters = parameters},
                     std::vector(3, Type::kFloat32));
}

Values lower_rotary_embedding(NodeLowering& n) {
  if (n.attributes().flag("is_packed_batching") || n.real_attribute("scale", 1) != 1)
    n.refuse("packed batches, and a scale other than 1, are not supported");
  const RotaryEmbeddingParameters parameters{.heads = n.int_attribute("num_heads", 0),
                                             .rotated_size = n.int_attribute("rotary_embedding_dim", 0),
                                             .is_interleaved = n.attributes().flag("interleaved"),
                                             .counts_on = true};
  return n.emit_node({.op = Op::kRotaryEmbedding,
                      .inputs = {n.input(0), n.input(2), n.input(3), n.input(1)},
                      .parameters = parameters},
                     {Type::kFloat32});
}

}  // namespace

std::vector<Rule> microsoft_rules() {
  constexpr std::string_view kAttention =
      "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes rotary_embedding_dim "
      "scale unidirectional";
  return {
      {"com.microsoft.FusedConv", lower_fused_conv, 4,
       "activation activation_params auto_pad dilations group kernel_shape pads strides"},
      {"com.microsoft.FusedGemm", lower_fused_gemm, 3,
       "activation activation_alpha activation_beta activation_gamma alpha beta transA transB"},
      {"com.microsoft.FusedMatMul com.microsoft.TransposeMatMul", lower_fused_matmul, 2,
       "alpha transA transB transBatchA transBatchB"},
      {"com.microsoft.BiasGelu com.microsoft.FastGelu com.microsoft.Gelu", lower_fused_gelu, 2, ""},
      {"com.microsoft.QuickGelu", lower_quick_gelu, 1, "alpha"},
      {"com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization", lower_skip_norm,
       5, "epsilon"},
      {"com.microsoft.EmbedLayerNormalization", lower_embed_norm, 9, "epsilon mask_index_type"},
      {"com.microsoft.Attention", lower_fused_attention, 7, kAttention},
      {"com.microsoft.QAttention", lower_quantized_attention, 9, kAttention},
      {"com.microsoft.GroupQueryAttention", lower_group_attention, 14,
       "do_rotary kv_num_heads local_window_size num_heads qk_output rotary_interleaved scale smooth_softmax "
       "softcap"},
      {"com.microsoft.RotaryEmbedding", lower_rotary_embedding, 4,
       "interleaved is_packed_batching num_heads rotary_embedding_dim scale"},
      {"com.microsoft.MultiHeadAttention", lower_multi_head_attention, 10,
       "mask_filter_value num_heads scale unidirectional"},
  };
}

}  // namespace staffa::onnx
