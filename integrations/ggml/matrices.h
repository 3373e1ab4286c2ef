// Reads ggml's formats of weights, for Staffa to pack.
#pragma once

#include <ggml.h>

#include <optional>

#include "staffa/staffa.hpp"

namespace staffa::ggml {

// Nothing unless the tensor is one dense matrix that can be packed. The source refers to the tensor.
std::optional<staffa_weights_source> source_of(const ggml_tensor& matrix);

// 0 for a tensor that has no source.
size_t packed_bytes(const ggml_tensor& matrix);

}  // namespace staffa::ggml
