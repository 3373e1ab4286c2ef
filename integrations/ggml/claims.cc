#include "claims.h"

#include <ggml-impl.h>

#include <algorithm>
#include <mutex>

#include "buffers.h"
#include "matrices.h"
#include "recipe.h"

namespace staffa::ggml {
namespace {

// The DSP holds a result twice, beside the weights.
constexpr int64_t kMostElements = int64_t{64} << 20;

bool is_reals(const ggml_tensor* tensor) {
  return tensor == nullptr || (tensor->type == GGML_TYPE_F32 && ggml_nelements(tensor) <= kMostElements);
}

// Attention's products are left out: their first operand is a view of the cache, which changes with each
// token.
bool can_multiply(const ggml_tensor& node) {
  enum Parameter : uint8_t { kHint = 1, kInputPrecision = 3 };
  const ggml_tensor& matrix = *node.src[0];
  return matrix.op == GGML_OP_NONE && matrix.view_src == nullptr &&
         (matrix.flags & GGML_TENSOR_FLAG_INPUT) == 0 &&
         (matrix.buffer == nullptr || is_own(matrix.buffer)) && packed_bytes(matrix) > 0 &&
         is_reals(node.src[1]) && node.op_params[kHint] == GGML_HINT_NONE &&
         (node.op_params[kInputPrecision] == GGML_PREC_UNDEFINED ||
          node.op_params[kInputPrecision] >= GGML_PREC_Q8);
}

// The DSP's bounds on a norm are the library's to know, so it is asked to compile one row.
bool can_normalize(const ggml_tensor& node) {
  static std::mutex mutex;
  static std::map<std::pair<int64_t, int32_t>, bool> answers;  // By length, and by the bits of epsilon.
  const std::scoped_lock lock(mutex);
  const std::pair key(node.ne[0], node.op_params[0]);
  if (const auto known = answers.find(key); known != answers.end()) return known->second;
  const Sizes row = {node.ne[0]};
  const Recipe recipe{{{Recipe::Step::kReals, row},
                       {Recipe::Step::kReals, row},
                       {"RMSNormalization", row, {0, 1}, {{"epsilon", ggml_get_op_params_f32(&node, 0)}}}},
                      {2}};
  try {
    Session(recipe.build(), {.runtimes = "dsp", .threads = 1}).prepare();
    return answers[key] = true;
  } catch (const Exception& error) {
    if (error.status() == STAFFA_UNSUPPORTED) answers[key] = false;
    return false;
  }
}

bool is_known_gate(ggml_glu_op gate) {
  return gate == GGML_GLU_OP_SWIGLU || gate == GGML_GLU_OP_GEGLU || gate == GGML_GLU_OP_GEGLU_QUICK;
}

}  // namespace

bool is_passive(const ggml_tensor& node) { return ggml_op_is_empty(node.op); }

bool can_translate(const ggml_tensor& node) {
  if (!is_reals(&node)) return false;
  if (node.op == GGML_OP_MUL_MAT) return can_multiply(node);
  if (!std::ranges::all_of(node.src, is_reals)) return false;
  if (node.op == GGML_OP_GLU) return is_known_gate(ggml_get_glu_op(&node));
  if (node.op == GGML_OP_RMS_NORM) return can_normalize(node);
  return node.op == GGML_OP_ADD || node.op == GGML_OP_SUB || node.op == GGML_OP_MUL;
}

bool takes(const ggml_tensor& node, WeightStore& store) {
  if (is_passive(node)) return true;
  return can_translate(node) && std::ranges::all_of(node.src, [&](const ggml_tensor* source) {
           return source == nullptr ||
                  store.admit(*source, node.op == GGML_OP_MUL_MAT && source == node.src[0]);
         });
}

}  // namespace staffa::ggml
