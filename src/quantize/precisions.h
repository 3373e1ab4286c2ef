// What the quantiser chooses: a precision for each group of activations, and for each layer's weights.
#pragma once

#include <compare>

#include "graph/graph.h"

namespace staffa {

enum class Precision : uint8_t {
  k8,
  kScaled,  // 16 bits, with scaled copies of 8 for the layers that read it. See scaled_copies.h.
  k16,
  kFloat,
};

struct Part {
  static Part group(ValueId leader) { return {false, leader}; }
  static Part weights(size_t node) { return {true, static_cast<int32_t>(node)}; }
  auto operator<=>(const Part&) const = default;

  bool is_weights;
  int32_t index;  // The group's leader, or the layer's place among the nodes.
};

struct Setting {
  Part part;
  Precision precision;
};

class Precisions {
 public:
  explicit Precisions(const Graph& graph) : groups_(graph.values.size()), weights_(graph.nodes.size()) {}

  Precision& operator[](Part part) { return (part.is_weights ? weights_ : groups_)[part.index]; }
  Precision operator[](Part part) const { return (part.is_weights ? weights_ : groups_)[part.index]; }

  Precisions with(std::span<const Setting> settings) const {
    Precisions changed = *this;
    for (const Setting& setting : settings) changed[setting.part] = setting.precision;
    return changed;
  }

 private:
  std::vector<Precision> groups_;
  std::vector<Precision> weights_;
};

inline std::vector<Setting> all_at(const std::vector<Part>& parts, Precision precision) {
  std::vector<Setting> settings;
  settings.reserve(parts.size());
  for (const Part part : parts) settings.push_back({part, precision});
  return settings;
}

}  // namespace staffa
