// One node, on which compare_cores.cc compares an operator's kernels.
#pragma once

#include <staffa/staffa.hpp>

struct TestInput {
  std::vector<int64_t> shape;     // In the model's order, with channels first.
  std::vector<float> constant{};  // Without these, it gets seeded numbers.
};

struct TestCase {
  std::string type;
  std::vector<std::string> runtimes;
  std::vector<TestInput> inputs;
  size_t output_count;
  std::map<std::string, staffa::Builder::Attribute> attributes;
  double least_decibels;  // Of signal over error.
};

std::vector<TestCase> test_cases();
