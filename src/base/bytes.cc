#include "base/bytes.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/arithmetic.h"

namespace staffa {

AlignedBuffer::AlignedBuffer(int64_t size) {
  const auto padded = static_cast<size_t>(checked_add(size, kAlignment) / kAlignment * kAlignment);
  void* memory = nullptr;
  if (posix_memalign(&memory, kAlignment, padded) != 0) {
    fail(Status::kOutOfMemory, "cannot allocate ", size, " bytes");
  }
  data_.reset(static_cast<std::byte*>(std::memset(memory, 0, padded)));
}

void AlignedBuffer::Free::operator()(std::byte* data) const { std::free(data); }

SharedBytes SharedBytes::copy_of(std::span<const std::byte> source) {
  auto buffer = std::make_shared<AlignedBuffer>(std::ssize(source));
  std::ranges::copy(source, buffer->data());
  return {buffer, {buffer->data(), source.size()}};
}

}  // namespace staffa
