// A graph in the builder's vocabulary, with no trace of where its tensors lie. Every layer of a model has the
// same few, so they are the keys under which sessions are kept.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "staffa/staffa.hpp"

namespace staffa::ggml {

using Sizes = std::vector<int64_t>;

struct Recipe {
  // A value is known by the index of the step that gives it.
  using Value = size_t;

  struct Step {
    static constexpr std::string_view kReals = "reals";      // An input.
    static constexpr std::string_view kWeights = "weights";  // An input.
    static constexpr std::string_view kOnes = "ones";        // A constant.

    bool operator==(const Step&) const = default;

    std::string_view op;  // One of those three, or an operator.
    Sizes shape;
    std::vector<Value> inputs;
    std::map<std::string, std::variant<int64_t, float, std::string, Sizes>> attributes;
  };

  bool operator==(const Recipe&) const = default;
  Model build() const;

  std::vector<Step> steps;
  std::vector<Value> outputs;
};

}  // namespace staffa::ggml
