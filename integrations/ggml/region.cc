#include "region.h"

#include <cstring>

namespace staffa::ggml {

// The stride of an axis of size one means nothing, so it is made that of a dense tensor.
Region Region::of(const ggml_tensor& tensor) {
  Region region{static_cast<std::byte*>(tensor.data), {}, {}};
  int64_t dense = sizeof(float);
  for (int d = 0; d < GGML_MAX_DIMS; dense *= tensor.ne[d++]) {
    region.shape[GGML_MAX_DIMS - 1 - d] = tensor.ne[d];
    region.byte_strides[GGML_MAX_DIMS - 1 - d] =
        tensor.ne[d] == 1 ? dense : static_cast<int64_t>(tensor.nb[d]);
  }
  return region;
}

size_t Region::extent() const {
  size_t bytes = sizeof(float);
  for (size_t d = 0; d < shape.size(); ++d) bytes += (shape[d] - 1) * byte_strides[d];
  return bytes;
}

bool Region::is_dense() const {
  int64_t dense = sizeof(float);
  for (size_t d = shape.size(); d-- > 0; dense *= shape[d]) {
    if (byte_strides[d] != dense) return false;
  }
  return true;
}

bool Region::overlaps(const void* start, size_t bytes) const {
  const auto own = reinterpret_cast<uintptr_t>(data);
  const auto other = reinterpret_cast<uintptr_t>(start);
  return own < other + bytes && other < own + extent();
}

staffa_tensor Region::tensor() const {
  staffa_tensor view = api::tensor(STAFFA_FLOAT32, shape, data, extent());
  view.byte_strides = byte_strides.data();
  return view;
}

void Region::fill_from(const float* dense) const {
  const int64_t run = byte_strides[3] == sizeof(float) ? shape[3] : 1;
  for (int64_t row = 0; row < shape[0] * shape[1] * shape[2]; ++row) {
    std::byte* start = data + row / shape[2] / shape[1] * byte_strides[0] +
                       row / shape[2] % shape[1] * byte_strides[1] + row % shape[2] * byte_strides[2];
    for (int64_t i = 0; i < shape[3]; i += run, dense += run)
      std::memcpy(start + i * byte_strides[3], dense, run * sizeof(float));
  }
}

}  // namespace staffa::ggml
