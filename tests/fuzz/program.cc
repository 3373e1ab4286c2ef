// The skel's check of a command. An overflow in it shows as a verdict that more room or fewer workers
// reverse. That the kernels survive what it accepts is for tests/unit/skel_test.cc, since they run only on
// Hexagon.
#include "fuzz/program.h"

#include <algorithm>
#include <cstring>

#include "fuzz/harness.h"
#include "protocol/check.h"

namespace staffa::fuzzing {

void fuzz(std::span<const std::byte> input) {
  CheckRequest request{};
  if (input.size() < sizeof(request)) return;
  std::memcpy(&request, input.data(), sizeof(request));
  if (!dsp::is_safe(request.command, request.region_bytes, 1 + request.workers % dsp::kMaxWorkers)) return;
  expect(dsp::is_safe(request.command, request.region_bytes, 1), "it is unsafe with fewer workers");
  std::ranges::fill(request.region_bytes, dsp::kMaxRegionBytes);
  expect(dsp::is_safe(request.command, request.region_bytes, 1), "it is unsafe with more memory");
  std::ranges::fill(request.region_bytes, dsp::kSlackBytes);
  expect(!dsp::is_safe(request.command, request.region_bytes, 1), "it is safe with no memory");
}

}  // namespace staffa::fuzzing
