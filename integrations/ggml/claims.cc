#include "claims.h"

#include <ggml-impl.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "buffers.h"
#include "matrices.h"
#include "recipe.h"
#include "turns.h"

namespace staffa::ggml {
namespace {

// The DSP holds a result twice, beside the weights.
constexpr int64_t kMostElements = int64_t{64} << 20;

bool is_reals(const ggml_tensor* tensor) {
  return tensor == nullptr || (tensor->type == GGML_TYPE_F32 && ggml_nelements(tensor) <= kMostElements);
}

// A later ggml may give a node more of either, and they would change what it means.
bool has_at_most(const ggml_tensor& node, size_t sources, size_t settings) {
  return std::all_of(node.src + sources, std::end(node.src),
                     [](const ggml_tensor* source) { return source == nullptr; }) &&
         std::all_of(node.op_params + settings, std::end(node.op_params),
                     [](int32_t word) { return word == 0; });
}

bool is_small(const ggml_tensor& tensor) { return ggml_nelements(&tensor) <= kMostElements; }

bool is_indices(const ggml_tensor& tensor, ggml_type type) {
  return tensor.type == type && ggml_is_vector(&tensor);
}

// Rows of halves, in memory that the DSP can reach whole.
bool is_half_rows(const ggml_tensor& tensor) {
  constexpr size_t kMostBytes = size_t{1} << 30;
  const auto is_even = [](size_t bytes) { return bytes % sizeof(ggml_fp16_t) == 0; };
  return tensor.type == GGML_TYPE_F16 && tensor.nb[0] == sizeof(ggml_fp16_t) && !ggml_is_empty(&tensor) &&
         std::ranges::all_of(tensor.nb, is_even) && is_even(tensor.view_offs) &&
         ggml_nbytes(root_of(&tensor)) <= kMostBytes;
}

bool can_multiply(const ggml_tensor& node) {
  enum Parameter : uint8_t { kHint = 1, kInputPrecision = 3 };
  return has_at_most(node, 2, 4) && (has_packed_matrix(node) || is_half_rows(*node.src[0])) &&
         is_reals(node.src[1]) && node.op_params[kHint] == GGML_HINT_NONE &&
         (node.op_params[kInputPrecision] == GGML_PREC_UNDEFINED ||
          node.op_params[kInputPrecision] >= GGML_PREC_Q8);
}

bool can_rotate(const ggml_tensor& node) {
  const RopeSettings rope = RopeSettings::of(node);
  return has_at_most(node, 3, sizeof(rope) / sizeof(int32_t)) && is_reals(node.src[0]) &&
         is_reals(node.src[2]) && is_indices(*node.src[1], GGML_TYPE_I32) &&
         (rope.mode == GGML_ROPE_TYPE_NORMAL || rope.mode == GGML_ROPE_TYPE_NEOX) && rope.unused == 0 &&
         rope.rotated > 0 && std::abs(rope.stretch()) <= Turns::kMostStretch;
}

bool can_store(const ggml_tensor& node) {
  constexpr int64_t kMostMatrices = 256;
  const ggml_type indices = node.src[1]->type;
  return has_at_most(node, 3, 0) && is_half_rows(node) && node.ne[2] * node.ne[3] <= kMostMatrices &&
         is_reals(node.src[0]) && (indices == GGML_TYPE_I32 || indices == GGML_TYPE_I64);
}

// The second setting is ALiBi's, and a third source would be sinks.
bool can_soften(const ggml_tensor& node) {
  constexpr int64_t kLongest = 1 << 20;
  const ggml_tensor* mask = node.src[1];
  return has_at_most(node, 2, 1) && is_reals(node.src[0]) && node.ne[0] <= kLongest &&
         (is_reals(mask) || (mask->type == GGML_TYPE_F16 && is_small(*mask)));
}

bool can_attend(const ggml_tensor& node) {
  enum Source : uint8_t { kQueries, kKeys, kValues, kMask, kSinks };
  enum Parameter : uint8_t { kScale, kAlibi, kSoftCap };
  constexpr int64_t kLongestHead = 256;
  const ggml_tensor& keys = *node.src[kKeys];
  const ggml_tensor& values = *node.src[kValues];
  const float scale = ggml_get_op_params_f32(&node, kScale);
  return has_at_most(node, 6, 5) && is_reals(node.src[kQueries]) && is_half_rows(keys) &&
         is_half_rows(values) && std::max(keys.ne[0], values.ne[0]) <= kLongestHead &&
         std::equal(keys.ne + 1, std::end(keys.ne), values.ne + 1) &&
         (node.src[kMask] == nullptr || is_small(*node.src[kMask])) && node.src[kSinks] == nullptr &&
         std::isnormal(scale) && scale > 0 && node.op_params[kAlibi] == 0 && node.op_params[kSoftCap] == 0;
}

// The DSP's bounds on a norm are the library's to know, so it is asked to compile one row.
bool can_normalize(const ggml_tensor& node) {
  static std::mutex mutex;
  static std::map<std::pair<int64_t, int32_t>, bool> answers;  // By length, and by the bits of epsilon.
  const std::scoped_lock lock(mutex);
  const std::pair key(node.ne[0], node.op_params[0]);
  if (const auto known = answers.find(key); known != answers.end()) return known->second;
  const Sizes row = {node.ne[0]};
  const Recipe recipe{{{Recipe::Step::kInput, row},
                       {Recipe::Step::kInput, row},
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

// A tensor that lasts from run to run may be large, and each run would copy it unless the DSP maps it.
bool is_cheap_to_reach(const ggml_tensor& tensor) {
  ggml_backend_buffer_t buffer = root_of(&tensor)->buffer;
  return buffer == nullptr || ggml_backend_buffer_get_usage(buffer) == GGML_BACKEND_BUFFER_USAGE_COMPUTE ||
         is_shared_with_dsp(buffer);
}

bool is_worth_taking(const ggml_tensor& node) {
  switch (node.op) {
    case GGML_OP_MUL_MAT:
      return has_packed_matrix(node) || is_cheap_to_reach(*node.src[0]);
    case GGML_OP_SET_ROWS:
      return is_cheap_to_reach(node);
    case GGML_OP_FLASH_ATTN_EXT:
      return is_cheap_to_reach(*node.src[1]) && is_cheap_to_reach(*node.src[2]);
    // After a node of the CPU's, these would cost a call for little work.
    case GGML_OP_CONT:
    case GGML_OP_GET_ROWS:
    case GGML_OP_SOFT_MAX: {
      const ggml_tensor& source = *root_of(node.src[0]);
      if (source.op == GGML_OP_NONE) return is_cheap_to_reach(source);
      return can_translate(source) && (source.op != GGML_OP_MUL_MAT || is_worth_taking(source));
    }
    default:
      return true;
  }
}

}  // namespace

bool is_passive(const ggml_tensor& node) { return ggml_op_is_empty(node.op); }

bool has_packed_matrix(const ggml_tensor& node) {
  const ggml_tensor& matrix = *node.src[0];
  return matrix.op == GGML_OP_NONE && matrix.view_src == nullptr &&
         (matrix.flags & GGML_TENSOR_FLAG_INPUT) == 0 &&
         (matrix.buffer == nullptr || is_own(matrix.buffer)) && packed_bytes(matrix) > 0;
}

bool can_translate(const ggml_tensor& node) {
  if (node.op == GGML_OP_SET_ROWS) return can_store(node);
  if (!is_reals(&node)) return false;
  const bool has_real_sources = std::ranges::all_of(node.src, is_reals);
  switch (node.op) {
    case GGML_OP_ADD:
    case GGML_OP_SUB:
    case GGML_OP_MUL:
      return has_real_sources && has_at_most(node, 2, 0);
    case GGML_OP_CONT:
      return has_real_sources && has_at_most(node, 1, 0);
    case GGML_OP_FLASH_ATTN_EXT:
      return can_attend(node);
    case GGML_OP_GET_ROWS:
      return has_at_most(node, 2, 0) && is_reals(node.src[0]) && ggml_is_matrix(node.src[0]) &&
             is_indices(*node.src[1], GGML_TYPE_I32);
    case GGML_OP_GLU:
      return has_real_sources && has_at_most(node, 2, 2) && is_known_gate(ggml_get_glu_op(&node));
    case GGML_OP_MUL_MAT:
      return can_multiply(node);
    case GGML_OP_RMS_NORM:
      return has_real_sources && has_at_most(node, 1, 1) && can_normalize(node);
    case GGML_OP_ROPE:
      return can_rotate(node);
    case GGML_OP_SOFT_MAX:
      return can_soften(node);
    default:
      return false;
  }
}

bool takes(const ggml_tensor& node, WeightStore& store) {
  if (is_passive(node)) return true;
  return can_translate(node) && is_worth_taking(node) &&
         std::ranges::all_of(node.src, [&](const ggml_tensor* source) {
           return source == nullptr ||
                  store.admit(*source, node.op == GGML_OP_MUL_MAT && source == node.src[0]);
         });
}

}  // namespace staffa::ggml
