// Runs the splits of a graph that ggml's scheduler gives it, each as one call to the DSP.
#pragma once

#include <ggml-backend-impl.h>

#include "weight_store.h"

namespace staffa::ggml {

ggml_backend_t make_backend(ggml_backend_dev_t device, WeightStore& store);

}  // namespace staffa::ggml
