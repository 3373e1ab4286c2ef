// Which of ggml's nodes the backend takes.
#pragma once

#include <ggml.h>

#include "weight_store.h"

namespace staffa::ggml {

// It computes nothing: it is a leaf, or another view of memory.
bool is_passive(const ggml_tensor& node);

// Whether a MUL_MAT's first operand is packed. Otherwise it is read where it lies, as a cache.
bool has_packed_matrix(const ggml_tensor& node);

bool can_translate(const ggml_tensor& node);
// It also reserves room for the node's weights.
bool takes(const ggml_tensor& node, WeightStore& store);

}  // namespace staffa::ggml
