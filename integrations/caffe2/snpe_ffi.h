// The functions that Caffe2's SNPE operator looks for in libsnpe_ffi.so. They have no status, so each failure
// is told on standard error. Every one takes a null context.
#pragma once

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)
extern "C" {

// Whether the first runtime of STAFFA_RUNTIME, by default "gpu,cpu", is available.
bool snpe_has_gpu();

// It copies the model, which has one float32 input of that name. Null on failure.
void* snpe_create(const uint8_t* container, size_t size, const char* input_name);
void snpe_destroy(void* context);

// Dimensions belong to the context. After a failure they are null, and the rank is 0.
void snpe_get_input_dims(void* context, const size_t** dimensions, size_t* rank);
// `count` counts floats. It gives the first output's dimensions, without a leading batch of 1.
void snpe_run(void* context, const float* input, size_t count, const size_t** dimensions, size_t* rank);
// Writes nothing unless the last run succeeded.
void snpe_copy_output_to(void* context, float* output);
}
#pragma GCC visibility pop
