// A graph in the builder's vocabulary, with no trace of where its tensors lie. So it is the key under which
// a session is kept.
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
  static constexpr Value kLeftOut = SIZE_MAX;

  struct Step {
    static constexpr std::string_view kInput = "input";
    static constexpr std::string_view kOnes = "ones";  // A constant.
    using Attributes = std::map<std::string, std::variant<int64_t, float, std::string, Sizes>>;

    bool operator==(const Step&) const = default;

    std::string_view op;  // One of those two, or an operator. Staffa's own start with "staffa.".
    Sizes shape;
    std::vector<Value> inputs;
    Attributes attributes;
    staffa_type type = STAFFA_FLOAT32;  // Of an input.
  };

  bool operator==(const Recipe&) const = default;
  Model build() const;

  std::vector<Step> steps;
  std::vector<Value> outputs;
};

}  // namespace staffa::ggml
