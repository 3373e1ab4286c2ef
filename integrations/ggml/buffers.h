// The backend's buffers are ordinary memory in ggml's own layouts, so the CPU can run any node on them. What
// makes them ours is that we learn when weights are written or freed. A KV cache lies in memory that the DSP
// maps too.
#pragma once

#include <ggml-backend-impl.h>

namespace staffa::ggml {

class WeightStore;

// The store outlives every buffer.
ggml_backend_buffer_type make_buffer_type(ggml_backend_dev_t device, WeightStore& store);
// Over memory of the caller's, such as a mapped model.
ggml_backend_buffer_t borrow_buffer(ggml_backend_buffer_type_t type, void* data, size_t bytes);

bool is_own(ggml_backend_buffer_t buffer);
bool is_shared_with_dsp(ggml_backend_buffer_t buffer);

// The tensor has been packed. If it lies in a mapped file, its pages leave memory, and come back if they are
// read.
void let_pages_go(const ggml_tensor& tensor);

}  // namespace staffa::ggml
