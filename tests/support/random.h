// Seeded choices that are the same on every machine. The order in which a call's arguments are evaluated is
// not, so take at most one choice in each statement, or use braces.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace staffa::testing {

class Random {
 public:
  explicit Random(uint32_t seed) : engine_(seed) {}

  // Both ends are included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  bool one_in(int64_t chances) { return between(1, chances) == 1; }
  float real(float low, float high) {
    return low + (high - low) * static_cast<float>(engine_() >> 8) * 0x1p-24F;
  }
  int64_t among(std::initializer_list<int64_t> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  template <typename T>
  std::vector<T> integers(int64_t count, int64_t low, int64_t high) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(between(low, high));
    return values;
  }
  std::vector<float> reals(int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = real(-1, 1);
    return values;
  }

 private:
  std::mt19937 engine_;
};

}  // namespace staffa::testing
