#include "fuzz/harness.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

namespace staffa::fuzzing {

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

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  staffa::fuzzing::succeeds([&] { staffa::fuzzing::fuzz(std::as_bytes(std::span(data, size))); });
  return 0;
}

// A model may rightly ask for gigabytes. Here that fails at once, which also tests the paths of failure.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=8:quarantine_size_mb=32:malloc_context_size=8";
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

// AddressSanitizer's own would abort where these throw.
void* operator new(size_t size) {
  void* const memory = std::malloc(size);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept { return std::malloc(size); }
