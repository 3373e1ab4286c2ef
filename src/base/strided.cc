#include "base/strided.h"

#include <cstring>

namespace staffa {
namespace {

template <size_t kSize>
void copy_elements(const StridedWalk<2>& walk, const std::byte* from, std::byte* to) {
  const int64_t size = walk.row().size;
  const int64_t from_step = walk.row().strides[0];
  const int64_t to_step = walk.row().strides[1];
  walk.for_each_row([=](const auto& start) {
    const std::byte* from_row = from + start[0];
    std::byte* to_row = to + start[1];
    if (from_step == kSize && to_step == kSize) {
      std::memcpy(to_row, from_row, size * kSize);
    } else {
      for (int64_t i = 0; i < size; ++i) std::memcpy(to_row + i * to_step, from_row + i * from_step, kSize);
    }
  });
}

}  // namespace

void StridedCopy::operator()(const std::byte* from, std::byte* to) const {
  if (walk_.row().size == 0) return;
  switch (element_size_) {
    case 1:
      return copy_elements<1>(walk_, from, to);
    case 2:
      return copy_elements<2>(walk_, from, to);
    case 4:
      return copy_elements<4>(walk_, from, to);
    default:
      return copy_elements<8>(walk_, from, to);
  }
}

Shape scaled(Shape strides, int64_t factor) {
  for (int64_t& stride : strides) stride *= factor;
  return strides;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[result.size() - shorter.size() + i];
    require(size == shorter[i] || size == 1 || shorter[i] == 1, "the shapes ", a, " and ", b,
            " do not broadcast");
    if (size == 1) size = shorter[i];
  }
  return result;
}

Shape broadcast_strides(const Shape& shape, const Shape& broadcast) {
  const Shape dense = dense_strides(shape);
  Shape strides(broadcast.size(), 0);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] != 1) strides[broadcast.size() - shape.size() + i] = dense[i];
  }
  return strides;
}

}  // namespace staffa
