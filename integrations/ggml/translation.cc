#include "translation.h"

#include <ggml-backend.h>

#include <algorithm>

#include "claims.h"
#include "matrices.h"

namespace staffa::ggml {
namespace {

using Value = Recipe::Value;
constexpr int64_t kRealBytes = sizeof(float);

Sizes dense_strides(std::span<const int64_t> shape) {
  Sizes strides(shape.size(), 1);
  for (size_t d = shape.size(); d-- > 1;) strides[d - 1] = strides[d] * shape[d];
  return strides;
}

Sizes shape_of(const Region& region) { return {region.shape.begin(), region.shape.end()}; }

// Of a mask that may have rows beyond those that are needed.
Region first_rows(const ggml_tensor& mask, int64_t rows) {
  ggml_tensor fewer = mask;
  fewer.ne[1] = rows;
  return Region::of(fewer);
}

// The tensors that a node reads or writes where they lie.
std::vector<const ggml_tensor*> caches_of(const ggml_tensor& node) {
  if (node.op == GGML_OP_SET_ROWS) return {&node};
  if (node.op == GGML_OP_FLASH_ATTN_EXT) return {node.src[1], node.src[2]};
  if (node.op == GGML_OP_MUL_MAT && !has_packed_matrix(node)) return {node.src[0]};
  return {};
}

// The other regions that it reads, with none for an operand that is left out. A gate with one source has its
// two operands side by side.
std::vector<std::optional<Region>> operands_of(const ggml_tensor& node) {
  const auto source = [&](int index) {
    return node.src[index] != nullptr ? std::optional(Region::of(*node.src[index])) : std::nullopt;
  };
  const auto mask = [&](int index) {
    return node.src[index] != nullptr ? std::optional(first_rows(*node.src[index], node.src[0]->ne[1]))
                                      : std::nullopt;
  };
  if (node.op == GGML_OP_MUL_MAT) return {source(1)};
  if (node.op == GGML_OP_ROPE) return {source(0)};
  if (node.op == GGML_OP_SOFT_MAX) return {source(0), mask(1)};
  // llama.cpp has swapped the queries' tokens and heads, so this is how they lie.
  if (node.op == GGML_OP_FLASH_ATTN_EXT)
    return {Region::of(*node.src[0]).with_axes_swapped(1, 2), mask(3), source(5)};
  if (node.src[1] != nullptr) return {source(0), source(1)};
  Region first = Region::of(*node.src[0]);
  if (node.op != GGML_OP_GLU) return {first};
  first.shape.back() = node.ne[0];
  Region second = first;
  const bool is_swapped = node.op_params[1] != 0;
  (is_swapped ? first : second).data += node.ne[0] * first.byte_strides.back();
  return {first, second};
}

Recipe::Step::Attributes half_view(const ggml_tensor& view, const std::string& prefix = "") {
  const auto halves = [](size_t bytes) { return static_cast<int64_t>(bytes / sizeof(ggml_fp16_t)); };
  return {{prefix + "offset", halves(view.view_src != nullptr ? view.view_offs : 0)},
          {prefix + "shape", shape_of(Region::of(view))},
          {prefix + "strides", Sizes{halves(view.nb[3]), halves(view.nb[2]), halves(view.nb[1])}}};
}

class Translator {
 public:
  Translator(const ggml_cgraph& graph, WeightStore& store) : graph_(graph), store_(store) {}

  Translation run(int first) && {
    int& end = made_.end = first;
    for (; end < graph_.n_nodes; ++end) {
      const ggml_tensor& node = *graph_.nodes[end];
      if (is_passive(node) || ggml_is_empty(node.op == GGML_OP_SET_ROWS ? node.src[0] : &node) ||
          (node.flags & GGML_TENSOR_FLAG_COMPUTE) == 0)
        continue;
      if (!can_translate(node)) {
        throw Exception(STAFFA_UNSUPPORTED, "it was given the node '" + std::string(node.name) + "' (" +
                                                ggml_op_desc(&node) + "), which it does not take");
      }
      if (!can_follow(node)) break;
      if (node.op == GGML_OP_SET_ROWS) {
        store(node);
      } else {
        results_.push_back({end, Region::of(node), translate(node)});
      }
    }
    for (const Result& result : results_) {
      if (!is_wanted_outside(result.node)) continue;
      made_.recipe.outputs.push_back(result.value);
      made_.outputs.push_back(result.region);
    }
    if (last_store_ != Recipe::kLeftOut) made_.recipe.outputs.push_back(last_store_);
    return std::move(made_);
  }

 private:
  struct Result {
    int node;
    Region region;
    Value value;
  };

  struct Cache {
    Region region;
    Value value;
    bool is_written = false;
  };

  const Result* last_written(const void* start, size_t bytes) const {
    const auto found = std::find_if(results_.rbegin(), results_.rend(), [&](const Result& result) {
      return result.region.overlaps(start, bytes);
    });
    return found != results_.rend() ? &*found : nullptr;
  }

  bool is_in_written_cache(const void* start, size_t bytes) const {
    return std::ranges::any_of(
        caches_, [&](const Cache& cache) { return cache.is_written && cache.region.overlaps(start, bytes); });
  }

  // Whether it still holds what it will when the call starts.
  bool is_untouched(const ggml_tensor* tensor) const {
    return tensor == nullptr || (last_written(tensor->data, ggml_nbytes(tensor)) == nullptr &&
                                 !is_in_written_cache(tensor->data, ggml_nbytes(tensor)));
  }

  bool can_read(const Region& operand) const {
    if (is_in_written_cache(operand.data, operand.extent())) return false;
    const Result* result = last_written(operand.data, operand.extent());
    if (result == nullptr || result->region == operand) return true;
    const Region& whole = result->region;
    const auto is_whole_reals = [](int64_t bytes) { return bytes % kRealBytes == 0; };
    return operand.type == STAFFA_FLOAT32 && whole.is_dense() && operand.data >= whole.data &&
           operand.data + operand.extent() <= whole.data + whole.extent() &&
           is_whole_reals(operand.data - whole.data) &&
           std::ranges::all_of(operand.byte_strides, is_whole_reals);
  }

  // Two caches that overlap may each be a copy on the DSP, and would then miss each other's writes.
  bool can_reach(const ggml_tensor* view) const {
    const Region whole = Region::behind(*view);
    return last_written(whole.data, whole.extent()) == nullptr &&
           std::ranges::all_of(caches_, [&](const Cache& cache) {
             return cache.region == whole || !cache.region.overlaps(whole.data, whole.extent());
           });
  }

  bool can_follow(const ggml_tensor& node) const {
    if (node.op == GGML_OP_MUL_MAT && has_packed_matrix(node) && !is_untouched(node.src[0])) return false;
    if (node.op == GGML_OP_ROPE && !(is_untouched(node.src[1]) && is_untouched(node.src[2]))) return false;
    return std::ranges::all_of(caches_of(node), [&](const ggml_tensor* view) { return can_reach(view); }) &&
           std::ranges::all_of(operands_of(node), [&](const std::optional<Region>& operand) {
             return !operand || can_read(*operand);
           });
  }

  // A result may stay on the DSP if it lies in the scheduler's own memory, and only the nodes here read it.
  bool is_wanted_outside(int index) const {
    const ggml_tensor& node = *graph_.nodes[index];
    const bool is_scratch = node.view_src == nullptr && node.buffer != nullptr &&
                            ggml_backend_buffer_get_usage(node.buffer) == GGML_BACKEND_BUFFER_USAGE_COMPUTE;
    return !is_scratch || has_other_readers(index);
  }

  bool has_other_readers(int index) const {
    const ggml_tensor* node = graph_.nodes[index];
    if ((node->flags & GGML_TENSOR_FLAG_OUTPUT) != 0 || graph_.use_counts == nullptr) return true;
    int64_t uses = 0;
    for (int later = index + 1; later < made_.end; ++later) {
      const ggml_tensor& reader = *graph_.nodes[later];
      const int64_t count = std::ranges::count(reader.src, node);
      // A view, or a result in a view, shows this node's bytes to its own readers.
      if (count > 0 && reader.view_src == root_of(node) && has_other_readers(later)) return true;
      uses += count;
    }
    return uses == 0 || uses != ggml_node_get_use_count(&graph_, index);
  }

  Value add(Recipe::Step step) {
    made_.recipe.steps.push_back(std::move(step));
    return made_.recipe.steps.size() - 1;
  }

  Value view(Value value, const Sizes& shape, const Sizes& strides, int64_t offset = 0) {
    return add({"staffa.View", shape, {value}, {{"shape", shape}, {"strides", strides}, {"offset", offset}}});
  }

  Value value_of(const Region& region) {
    if (const Result* result = last_written(region.data, region.extent())) {
      if (result->region == region) return result->value;
      Sizes strides;
      for (const int64_t bytes : region.byte_strides) strides.push_back(bytes / kRealBytes);
      return view(result->value, shape_of(region), strides, (region.data - result->region.data) / kRealBytes);
    }
    for (const auto& [known, value] : read_) {
      if (known == region) return value;
    }
    return read_.emplace_back(region, add_input(region, shape_of(region), region.type)).second;
  }

  Value add_input(const auto& source, Sizes shape, staffa_type type) {
    made_.inputs.emplace_back(source);
    return add({.op = Recipe::Step::kInput, .shape = std::move(shape), .type = type});
  }

  Value cache_of(const ggml_tensor& view) {
    const Region whole = Region::behind(view);
    if (const auto known = std::ranges::find(caches_, whole, &Cache::region); known != caches_.end())
      return known->value;
    return caches_.emplace_back(Cache{whole, add_input(whole, shape_of(whole), whole.type)}).value;
  }

  Value reshaped(Value value, const Sizes& shape) { return view(value, shape, dense_strides(shape)); }

  // ggml repeats an axis of any size, where ONNX broadcasts only those of size one.
  Value repeated(Value value, const Sizes& wanted) {
    const Sizes shape = made_.recipe.steps[value].shape;
    if (std::ranges::equal(shape, wanted, [](int64_t size, int64_t due) { return size == due || size == 1; }))
      return value;
    Sizes factors;
    Sizes strides;
    for (size_t d = 0; d < shape.size(); ++d) {
      factors.insert(factors.end(), {wanted[d] / shape[d], shape[d]});
      strides.insert(strides.end(), {0, dense_strides(shape)[d]});
    }
    return reshaped(view(value, factors, strides), wanted);
  }

  Value multiply(const ggml_tensor& node, Value x, const Sizes& shape) {
    const ggml_tensor& matrix = *node.src[0];
    if (!has_packed_matrix(node))
      return add({"staffa.HalfMatMul", shape, {x, cache_of(matrix)}, half_view(matrix)});
    const std::shared_ptr<const Weights> weights = made_.held_weights.emplace_back(store_.packed(matrix));
    const staffa_weights_source source = source_of(matrix).value_or(staffa_weights_source{});
    made_.weight_macs += ggml_nelements(&node) * matrix.ne[0];
    const Value packed = add_input(std::weak_ptr(weights), {weights->tensor().shape[0]}, STAFFA_UINT8);
    // ggml's own kernels round the input of quantised weights to 8 bits too.
    return add({"staffa.PackedMatMul",
                shape,
                {x, packed},
                {{"N", source.rows},
                 {"bits", int64_t{source.bits}},
                 {"has_offsets", int64_t{source.has_offsets}},
                 {"for_matrix_unit", int64_t{source.for_matrix_unit}},
                 {"activation_bits", int64_t{source.bits == 16 ? 16 : 8}}}});
  }

  Value gate(ggml_glu_op kind, Value x, Value y, const Sizes& shape) {
    if (kind == GGML_GLU_OP_SWIGLU) return add({"staffa.GatedProduct", shape, {x, y}});
    const Value opened = kind == GGML_GLU_OP_GEGLU ? add({"Gelu", shape, {x}, {{"approximate", "tanh"}}})
                                                   : add({"Swish", shape, {x}, {{"alpha", 1.702F}}});
    return add({"Mul", shape, {opened, y}});
  }

  // A norm takes over its weights. The norm without them is dropped unless something else reads it.
  Value scale(Value x, Value factors, const Sizes& shape) {
    const std::vector<Recipe::Step>& steps = made_.recipe.steps;
    Recipe::Step norm = steps[x];
    if (norm.op != "RMSNormalization" || steps[norm.inputs[1]].op != Recipe::Step::kOnes ||
        steps[factors].shape != Sizes{1, 1, 1, shape.back()}) {
      return add({"Mul", shape, {x, repeated(factors, shape)}});
    }
    norm.inputs[1] = reshaped(factors, {shape.back()});
    return add(std::move(norm));
  }

  Value rotate(const ggml_tensor& node, Value x, const Sizes& shape) {
    const Turns turns = Turns::of(node);
    auto known = std::ranges::find(turns_, turns, &std::pair<Turns, Value>::first);
    if (known == turns_.end()) {
      known = turns_.emplace(known, turns,
                             add_input(turns, {turns.shape.begin(), turns.shape.end()}, STAFFA_INT32));
    }
    return add({"staffa.RotatePairs",
                shape,
                {x, known->second},
                {{"first", int64_t{turns.settings.first}},
                 {"interleaved", int64_t{turns.settings.mode == GGML_ROPE_TYPE_NORMAL}}}});
  }

  // One node for each matrix.
  void store(const ggml_tensor& node) {
    const ggml_tensor& indices = *node.src[1];
    const Value rows = value_of(Region::of(*node.src[0]));
    const Sizes shape = {node.src[0]->ne[1], node.ne[0]};
    const Value cache = cache_of(node);
    for (int64_t matrix = 0; matrix < node.ne[2] * node.ne[3]; ++matrix) {
      const int64_t head = matrix % node.ne[2];
      const int64_t in_batch = matrix / node.ne[2];
      ggml_tensor own = indices;
      own.ne[1] = own.ne[2] = 1;
      own.data = static_cast<std::byte*>(own.data) + head % indices.ne[1] * own.nb[1] +
                 in_batch % indices.ne[2] * own.nb[2];
      ggml_tensor target = node;
      target.ne[2] = target.ne[3] = 1;
      target.view_offs += head * node.nb[2] + in_batch * node.nb[3];
      const Value part = view(rows, shape, dense_strides(shape), matrix * shape[0] * shape[1]);
      last_store_ = add({"staffa.StoreHalves",
                         {1},
                         {part, value_of(Region::of(own)), cache, last_store_},
                         half_view(target)});
    }
    std::ranges::find(caches_, cache, &Cache::value)->is_written = true;
  }

  Value attend(const ggml_tensor& node, const std::vector<Value>& x, const Sizes& shape) {
    Recipe::Step::Attributes attributes = half_view(*node.src[1], "key_");
    attributes.merge(half_view(*node.src[2], "value_"));
    attributes["scale"] = ggml_get_op_params_f32(&node, 0);
    return add({"staffa.HalfAttention",
                shape,
                {x[0], cache_of(*node.src[1]), cache_of(*node.src[2]), x[1], x[2]},
                attributes});
  }

  Value translate(const ggml_tensor& node) {
    std::vector<Value> x;
    for (const std::optional<Region>& operand : operands_of(node))
      x.push_back(operand ? value_of(*operand) : Recipe::kLeftOut);
    const Sizes shape = shape_of(Region::of(node));
    const float setting = ggml_get_op_params_f32(&node, 0);
    switch (node.op) {
      case GGML_OP_CONT:
        return reshaped(x[0], shape);
      case GGML_OP_FLASH_ATTN_EXT:
        return attend(node, x, shape);
      case GGML_OP_GET_ROWS:
        return reshaped(add({"staffa.TakeRows",
                             {node.ne[1], node.ne[0]},
                             {reshaped(x[0], {node.src[0]->ne[1], node.ne[0]}), x[1]}}),
                        shape);
      case GGML_OP_GLU:
        return gate(ggml_get_glu_op(&node), x[0], x[1], shape);
      case GGML_OP_MUL:
        return scale(x[0], x[1], shape);
      case GGML_OP_MUL_MAT:
        return multiply(node, x[0], shape);
      case GGML_OP_RMS_NORM:
        return add({"RMSNormalization",
                    shape,
                    {x[0], add({Recipe::Step::kOnes, {shape.back()}})},
                    {{"epsilon", setting}}});
      case GGML_OP_ROPE:
        return rotate(node, x[0], shape);
      case GGML_OP_SOFT_MAX:
        return add({"staffa.MaskedSoftmax", shape, x, {{"scale", setting}}});
      default:
        return add({node.op == GGML_OP_ADD ? "Add" : "Sub", shape, {x[0], repeated(x[1], shape)}});
    }
  }

  const ggml_cgraph& graph_;
  WeightStore& store_;
  Translation made_;
  std::vector<Result> results_;
  std::vector<std::pair<Region, Value>> read_;
  std::vector<std::pair<Turns, Value>> turns_;
  std::vector<Cache> caches_;
  Value last_store_ = Recipe::kLeftOut;
};

}  // namespace

Translation Translation::of(const ggml_cgraph& graph, int first, WeightStore& store) {
  return Translator(graph, store).run(first);
}

bool Translation::hold_weights() {
  for (const auto& input : inputs) {
    const auto* weights = std::get_if<std::weak_ptr<const Weights>>(&input);
    if (weights != nullptr && held_weights.emplace_back(weights->lock()) == nullptr) return false;
  }
  return true;
}

}  // namespace staffa::ggml
