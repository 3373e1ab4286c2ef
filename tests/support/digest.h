#pragma once

#include <gtest/gtest.h>

#include <span>

#include "graph/encoding.h"

namespace staffa::testing {

// Sums up a test's quantised results. tests/test_aarch64.py compares it between machines.
class Digest {
 public:
  void add(int32_t code) { value_ = value_ * 0x100000001B3 + code; }
  void add(std::span<const float> reals, const Encoding& encoding) {
    for (const float real : reals) add(encoding.quantize(real));
  }
  void record() const { ::testing::Test::RecordProperty("digest", std::to_string(value_)); }

 private:
  uint64_t value_ = 0;
};

}  // namespace staffa::testing
