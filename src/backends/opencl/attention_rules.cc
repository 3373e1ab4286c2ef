// FusedAttention. It reads and extends a stream's keys and values where they lie.
#include "backends/opencl/rules.h"
#include "ops/fused_attention.h"

namespace staffa::opencl {
namespace {

// Gives the kernel the pointer `name`, and the place NAME_start at which the value lies.
void add_in_place(Builder& builder, KernelCall& call, const std::string& name, const Node& node, size_t input,
                  int64_t loads) {
  const std::optional<StatePlace> place = builder.state_place(node.inputs[input]);
  const bool is_cache = input >= AttentionShape::kKeyCache;
  if (place || is_cache) call.count_floats(loads, 0);
  if (place) return call.state(name, *place);
  is_cache ? call.output(name, builder.edited_input(node.inputs[input]), 0)
           : call.input(name, builder.input(node, input), {loads});
  call.number(name + "_start", 0);
}

void append_to_cache(Builder& builder, const Node& node, const AttentionShape& shape, size_t fresh,
                     const AttentionShape::Rows& cache) {
  KernelCall call = builder.call({"append"}, 1);
  call.define("WIDTH", 1);
  const int64_t items = cache.stride * shape.fresh;
  call.input("fresh", builder.input(node, fresh), {items});
  call.input("length", builder.input(node, AttentionShape::kLength), {items});
  call.count_floats(0, items);
  call.number("capacity", shape.most_keys);
  add_in_place(builder, call, "cache", node, cache.input, 0);
  builder.launch(std::move(call), cache.stride, shape.fresh);
}

void add_attention(Builder& builder, const Node& node) {
  const AttentionShape shape = AttentionShape::of(builder.graph(), node);
  if (shape.has_caches) {
    append_to_cache(builder, node, shape, AttentionShape::kKeys, shape.keys);
    append_to_cache(builder, node, shape, AttentionShape::kValues, shape.values);
  }
  const int team = builder.target().wave;
  const Finish finish = builder.finish(node);
  KernelCall call = builder.call({"attention"}, 1);
  call.define("TEAM", team);
  call.define("SHARE", ceil_div(shape.values.depth, team));
  call.define("HAS_CACHES", shape.has_caches);
  call.define("HAS_BIAS", !shape.bias_offsets.empty());
  const int64_t items = team * shape.heads * shape.rows;
  const int64_t scores = shape.heads * shape.rows * shape.most_keys;
  call.input("queries", builder.input(node, AttentionShape::kQueries), {scores * shape.keys.depth});
  for (const auto& [name, rows] :
       {std::pair<std::string, AttentionShape::Rows>("keys", shape.keys), {"values", shape.values}}) {
    add_in_place(builder, call, name, node, rows.input, scores * rows.depth);
    call.number(name + "_depth", rows.depth);
    call.number(name + "_head_stride", rows.head_stride);
    call.number(name + "_stride", rows.stride);
  }
  if (!shape.bias_offsets.empty()) {
    const std::vector<int32_t> offsets(shape.bias_offsets.begin(), shape.bias_offsets.end());
    call.input("bias", builder.input(node, AttentionShape::kBias), {scores});
    call.input("bias_offsets",
               builder.add_constant(Tensor::from(Type::kInt32, {std::ssize(offsets)}, offsets)), {scores});
  }
  if (shape.has_caches) call.input("length", builder.input(node, AttentionShape::kLength), {items});
  call.number(shape.has_caches ? "fresh" : "past", shape.has_caches ? shape.fresh : shape.past);
  call.number("rows", shape.rows);
  call.number("most_keys", shape.most_keys);
  call.number("causal_queries", shape.causal_queries);
  call.real("scale", node.parameters.as<FusedAttentionParameters>().scale);
  finish.write(call, 1);
  builder.launch(std::move(call), team, shape.heads * shape.rows).team = team > 1 ? team : 0;
}

}  // namespace

Rules attention_rules() { return {{Op::kFusedAttention, add_attention}}; }

}  // namespace staffa::opencl
