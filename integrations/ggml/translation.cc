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

// The regions that a node reads as float32. A gate with one source has its two operands side by side.
std::vector<Region> operands_of(const ggml_tensor& node) {
  if (node.op == GGML_OP_MUL_MAT) return {Region::of(*node.src[1])};
  if (node.src[1] != nullptr) return {Region::of(*node.src[0]), Region::of(*node.src[1])};
  Region first = Region::of(*node.src[0]);
  if (node.op != GGML_OP_GLU) return {first};
  first.shape.back() = node.ne[0];
  Region second = first;
  const bool is_swapped = node.op_params[1] != 0;
  (is_swapped ? first : second).data += node.ne[0] * first.byte_strides.back();
  return {first, second};
}

class Translator {
 public:
  Translator(const ggml_cgraph& graph, WeightStore& store) : graph_(graph), store_(store) {}

  Translation run(int first) && {
    int& end = made_.end = first;
    for (; end < graph_.n_nodes; ++end) {
      const ggml_tensor& node = *graph_.nodes[end];
      if (is_passive(node) || ggml_is_empty(&node) || (node.flags & GGML_TENSOR_FLAG_COMPUTE) == 0) continue;
      if (!can_translate(node)) {
        throw Exception(STAFFA_UNSUPPORTED, "it was given the node '" + std::string(node.name) + "' (" +
                                                ggml_op_desc(&node) + "), which it does not take");
      }
      if (!can_follow(node)) break;
      results_.push_back({end, Region::of(node), translate(node)});
    }
    for (const Result& result : results_) {
      if (!is_wanted_outside(result.node)) continue;
      made_.recipe.outputs.push_back(result.value);
      made_.outputs.push_back(result.region);
    }
    return std::move(made_);
  }

 private:
  struct Result {
    int node;
    Region region;
    Value value;
  };

  const Result* last_written(const void* start, size_t bytes) const {
    const auto found = std::find_if(results_.rbegin(), results_.rend(), [&](const Result& result) {
      return result.region.overlaps(start, bytes);
    });
    return found != results_.rend() ? &*found : nullptr;
  }

  bool can_follow(const ggml_tensor& node) const {
    if (node.op == GGML_OP_MUL_MAT && last_written(node.src[0]->data, ggml_nbytes(node.src[0])) != nullptr)
      return false;
    return std::ranges::all_of(operands_of(node), [&](const Region& operand) {
      const Result* result = last_written(operand.data, operand.extent());
      if (result == nullptr || result->region == operand) return true;
      const Region& whole = result->region;
      const auto is_whole_reals = [](int64_t bytes) { return bytes % kRealBytes == 0; };
      return whole.is_dense() && operand.data >= whole.data &&
             operand.data + operand.extent() <= whole.data + whole.extent() &&
             is_whole_reals(operand.data - whole.data) &&
             std::ranges::all_of(operand.byte_strides, is_whole_reals);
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
      if (count > 0 && reader.view_src != nullptr && has_other_readers(later)) return true;
      uses += count;
    }
    return uses == 0 || uses != ggml_node_get_use_count(&graph_, index);
  }

  Value add(Recipe::Step step) {
    made_.recipe.steps.push_back(std::move(step));
    return made_.recipe.steps.size() - 1;
  }

  Value view(Value value, const Sizes& shape, const Sizes& strides, int64_t offset = 0) {
    return add({"View", shape, {value}, {{"shape", shape}, {"strides", strides}, {"offset", offset}}});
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
    made_.inputs.emplace_back(region);
    return read_.emplace_back(region, add({Recipe::Step::kReals, shape_of(region)})).second;
  }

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
    return view(view(value, factors, strides), wanted, dense_strides(wanted));
  }

  Value multiply(const ggml_tensor& node, Value x, const Sizes& shape) {
    const ggml_tensor& matrix = *node.src[0];
    const std::shared_ptr<const Weights> weights = store_.packed(matrix);
    const staffa_weights_source source = source_of(matrix).value_or(staffa_weights_source{});
    made_.inputs.emplace_back(weights);
    made_.weight_macs += ggml_nelements(&node) * matrix.ne[0];
    const Value packed = add({Recipe::Step::kWeights, {weights->tensor().shape[0]}});
    // ggml's own kernels round the input of quantised weights to 8 bits too.
    return add({"PackedMatMul",
                shape,
                {x, packed},
                {{"N", source.rows},
                 {"bits", int64_t{source.bits}},
                 {"has_offsets", int64_t{source.has_offsets}},
                 {"activation_bits", int64_t{source.bits == 16 ? 16 : 8}}}});
  }

  Value activate(ggml_glu_op gate, Value x, const Sizes& shape) {
    if (gate == GGML_GLU_OP_GEGLU) return add({"Gelu", shape, {x}, {{"approximate", "tanh"}}});
    return add({"Swish", shape, {x}, {{"alpha", gate == GGML_GLU_OP_SWIGLU ? 1.0F : 1.702F}}});
  }

  Value translate(const ggml_tensor& node) {
    std::vector<Value> x;
    for (const Region& operand : operands_of(node)) x.push_back(value_of(operand));
    const Sizes shape = shape_of(Region::of(node));
    if (node.op == GGML_OP_MUL_MAT) return multiply(node, x[0], shape);
    if (node.op == GGML_OP_GLU)
      return add({"Mul", shape, {activate(ggml_get_glu_op(&node), x[0], shape), x[1]}});
    if (node.op == GGML_OP_RMS_NORM) {
      const Value ones = add({Recipe::Step::kOnes, {shape.back()}});
      return add({"RMSNormalization", shape, {x[0], ones}, {{"epsilon", ggml_get_op_params_f32(&node, 0)}}});
    }
    const char* op = node.op == GGML_OP_ADD ? "Add" : (node.op == GGML_OP_SUB ? "Sub" : "Mul");
    return add({op, shape, {x[0], repeated(x[1], shape)}});
  }

  const ggml_cgraph& graph_;
  WeightStore& store_;
  Translation made_;
  std::vector<Result> results_;
  std::vector<std::pair<Region, Value>> read_;
};

}  // namespace

Translation Translation::of(const ggml_cgraph& graph, int first, WeightStore& store) {
  return Translator(graph, store).run(first);
}

}  // namespace staffa::ggml
