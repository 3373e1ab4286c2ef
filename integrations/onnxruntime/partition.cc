#include "partition.h"

#include <algorithm>

namespace staffa::ort {
namespace {

Indices readers_of(const HostGraph& graph, int node) {
  Indices readers;
  for (const int output : graph.nodes()[node].outputs) {
    if (output != kAbsent) std::ranges::copy(graph.tensors()[output].readers, std::back_inserter(readers));
  }
  return readers;
}

Indices producers_of(const HostGraph& graph, int node) {
  Indices producers;
  for (const int input : graph.nodes()[node].inputs) {
    if (input != kAbsent && graph.tensors()[input].producer != kAbsent)
      producers.push_back(graph.tensors()[input].producer);
  }
  return producers;
}

// The nodes that belong with their readers: those that work on constants, and the start of a quantised layer.
std::vector<bool> find_servants(const HostGraph& graph) {
  std::vector<bool> is_constant;
  std::vector<bool> serves;
  for (const HostNode& node : graph.nodes()) {
    is_constant.push_back(std::ranges::all_of(node.inputs, [&](int input) {
      if (input == kAbsent) return true;
      const HostTensor& tensor = graph.tensors()[input];
      return tensor.is_constant || (tensor.producer != kAbsent && is_constant[tensor.producer]);
    }));
    serves.push_back(is_constant.back() || node.op == "DequantizeLinear");
  }
  return serves;
}

void leave_whole_layers(const HostGraph& graph, const std::vector<bool>& serves, std::vector<bool>& claimed) {
  const auto is_claimed = [&](int node) -> bool { return claimed[node]; };
  for (int node = static_cast<int>(claimed.size()); node-- > 0;) {
    const Indices readers = readers_of(graph, node);
    if (serves[node] && !readers.empty() && std::ranges::none_of(readers, is_claimed)) claimed[node] = false;
  }
  for (int node = 0; node < std::ssize(claimed); ++node) {
    const Indices producers = producers_of(graph, node);
    if (graph.nodes()[node].op == "QuantizeLinear" && !producers.empty() &&
        std::ranges::none_of(producers, is_claimed))
      claimed[node] = false;
  }
}

}  // namespace

// In each round ONNX Runtime's nodes run first, and then one part.
std::vector<Indices> partition(const HostGraph& graph, std::vector<bool>& claimed) {
  const std::vector<bool> serves = find_servants(graph);
  leave_whole_layers(graph, serves, claimed);
  const auto count = static_cast<int>(claimed.size());
  Indices rounds(count);
  for (int node = 0; node < count; ++node) {
    for (const int producer : producers_of(graph, node))
      rounds[node] = std::max(rounds[node], rounds[producer] + (claimed[producer] && !claimed[node] ? 1 : 0));
  }
  for (int node = count; node-- > 0;) {
    const Indices readers = readers_of(graph, node);
    if (!claimed[node] || !serves[node] || readers.empty()) continue;
    rounds[node] = INT32_MAX;
    for (const int reader : readers)
      rounds[node] = std::min(rounds[node], rounds[reader] - (claimed[reader] ? 0 : 1));
  }
  std::vector<Indices> parts(count);
  for (int node = 0; node < count; ++node) {
    if (claimed[node]) parts[rounds[node]].push_back(node);
  }
  std::erase(parts, Indices());
  return parts;
}

}  // namespace staffa::ort
