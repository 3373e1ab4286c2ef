#include "fuzz/harness.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

namespace staffa::fuzzing {
namespace {

thread_local size_t largest_allocation = SIZE_MAX;

}  // namespace

void expect(bool condition, std::string_view complaint) {
  if (condition) return;
  std::cerr << "FINDING: " << complaint << '\n';
  std::abort();
}

bool succeeds(const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const std::runtime_error& error) {
    const std::string_view message = error.what();
    const auto* const exception = dynamic_cast<const Exception*>(&error);
    expect(exception == nullptr || exception->status() != STAFFA_INTERNAL_ERROR, message);
    const auto is_control = [](unsigned char c) { return c < ' ' && c != '\n'; };
    expect(!message.empty() && std::ranges::none_of(message, is_control), message);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the command reports it.
  }
  return false;
}

std::filesystem::path as_file(std::span<const std::byte> bytes) {
  static const int kFile = memfd_create("input", 0);
  expect(ftruncate(kFile, 0) == 0 && pwrite(kFile, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
         "cannot write a file in memory");
  return "/proc/self/fd/" + std::to_string(kFile);
}

}  // namespace staffa::fuzzing

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace staffa::fuzzing;
  // A model may rightly ask for gigabytes. Here that fails at once, which also tests the paths of failure.
  largest_allocation = 4 << 20;
  succeeds([&] { fuzz(std::as_bytes(std::span(data, size))); });
  largest_allocation = SIZE_MAX;
  return 0;
}

extern "C" [[gnu::visibility("default")]] int posix_memalign(void** memory, size_t alignment,
                                                             size_t size) noexcept {
  *memory = size <= staffa::fuzzing::largest_allocation ? memalign(alignment, size) : nullptr;
  return *memory != nullptr ? 0 : ENOMEM;
}

void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return size <= staffa::fuzzing::largest_allocation ? std::malloc(size) : nullptr;
}
void* operator new(size_t size) {
  void* const memory = operator new(size, std::nothrow);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
