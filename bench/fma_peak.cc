// Prints how many float32 multiply-adds one core does in a second, with nothing else to do. It is built for
// the machine that builds it.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>

namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Vector [[gnu::vector_size(4 * kLanes)]] = float;

constexpr int kSums = 12;
constexpr int64_t kRounds = 10'000'000;

// The compiler cannot see through these.
volatile float factor = 0.5F;
volatile float sink = 0;

double measure() {
  const Vector half = Vector{} + factor;
  Vector sums[kSums];
  for (Vector& sum : sums) sum = Vector{} + factor;
  const auto start = std::chrono::steady_clock::now();
  for (int64_t round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * half + half;
  }
  Vector total{};
#pragma GCC unroll 12
  for (const Vector& sum : sums) total += sum;
  for (int lane = 0; lane < kLanes; ++lane) sink = total[lane];
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return double{kRounds} * kSums * kLanes / elapsed.count();
}

}  // namespace

int main() {
  double best = 0;
  for (int attempt = 0; attempt < 20; ++attempt) best = std::max(best, measure());
  std::printf("%.0f\n", best);
}
