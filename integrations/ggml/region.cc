#include "region.h"

#include <algorithm>
#include <cstring>

namespace staffa::ggml {
namespace {

staffa_type type_of(const ggml_tensor& tensor) {
  if (tensor.type == GGML_TYPE_F32) return STAFFA_FLOAT32;
  if (tensor.type == GGML_TYPE_F16) return STAFFA_UINT16;
  return tensor.type == GGML_TYPE_I32 ? STAFFA_INT32 : STAFFA_INT64;
}

// The stride of an axis of size one means nothing, so it is made that of a dense tensor.
Region with_plain_strides(Region region) {
  auto dense = static_cast<int64_t>(staffa_type_size(region.type));
  for (size_t d = region.shape.size(); d-- > 0; dense *= region.shape[d]) {
    if (region.shape[d] == 1) region.byte_strides[d] = dense;
  }
  return region;
}

}  // namespace

Region Region::of(const ggml_tensor& tensor) {
  Region region{static_cast<std::byte*>(tensor.data), type_of(tensor), {}, {}};
  std::ranges::reverse_copy(tensor.ne, region.shape.begin());
  std::ranges::reverse_copy(tensor.nb, region.byte_strides.begin());
  return with_plain_strides(region);
}

Region Region::behind(const ggml_tensor& halves) {
  const ggml_tensor& root = *root_of(&halves);
  const auto count = static_cast<int64_t>(ggml_nbytes(&root) / sizeof(ggml_fp16_t));
  return with_plain_strides(
      {static_cast<std::byte*>(root.data), STAFFA_UINT16, {1, 1, 1, count}, {0, 0, 0, sizeof(ggml_fp16_t)}});
}

size_t Region::extent() const {
  size_t bytes = staffa_type_size(type);
  for (size_t d = 0; d < shape.size(); ++d) bytes += (shape[d] - 1) * byte_strides[d];
  return bytes;
}

bool Region::is_dense() const {
  auto dense = static_cast<int64_t>(staffa_type_size(type));
  for (size_t d = shape.size(); d-- > 0; dense *= shape[d]) {
    if (byte_strides[d] != dense) return false;
  }
  return true;
}

Region Region::with_axes_swapped(size_t first, size_t second) const {
  Region region = *this;
  std::swap(region.shape[first], region.shape[second]);
  std::swap(region.byte_strides[first], region.byte_strides[second]);
  return with_plain_strides(region);
}

bool Region::overlaps(const void* start, size_t bytes) const {
  const auto own = reinterpret_cast<uintptr_t>(data);
  const auto other = reinterpret_cast<uintptr_t>(start);
  return own < other + bytes && other < own + extent();
}

staffa_tensor Region::tensor() const {
  staffa_tensor view = api::tensor(type, shape, data, extent());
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
