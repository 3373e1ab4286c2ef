#include "formats/onnx/node_order.h"

#include <queue>
#include <unordered_map>

namespace staffa::onnx {
namespace {

std::unordered_map<std::string, size_t> find_producers(const SourceGraph& graph) {
  std::unordered_map<std::string, size_t> producers;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const std::string& name : graph.nodes[index].outputs) {
      if (!name.empty() && !producers.emplace(name, index).second) {
        fail(Status::kInvalidModel, "two nodes write the tensor ", quote(name));
      }
    }
  }
  return producers;
}

std::set<std::string> names_read_by(const SourceNode& node) {
  std::set<std::string> names = captured_names(node);
  names.insert(node.inputs.begin(), node.inputs.end());
  return names;
}

}  // namespace

std::set<std::string> captured_names(const SourceNode& node) {
  std::set<std::string> captured;
  for (const auto& [attribute, graph] : node.graphs) {
    std::set<std::string> names;
    for (const SourcePort& port : graph->outputs) names.insert(port.name);
    for (const SourceNode& inner : graph->nodes) names.merge(names_read_by(inner));
    for (const SourceNode& inner : graph->nodes) {
      for (const std::string& name : inner.outputs) names.erase(name);
    }
    for (const SourcePort& port : graph->inputs) names.erase(port.name);
    for (const auto& [name, tensor] : graph->initializers) names.erase(name);
    captured.merge(names);
  }
  captured.erase("");
  return captured;
}

NodeOrder NodeOrder::of(const SourceGraph& graph, const std::vector<std::string>& outputs) {
  const std::unordered_map<std::string, size_t> producers = find_producers(graph);
  NodeOrder order;
  std::map<size_t, size_t> awaited;  // For each needed node, the inputs that other nodes have yet to write.
  std::unordered_map<size_t, std::vector<size_t>> readers;
  std::vector<size_t> unvisited;
  const auto need = [&](const std::string& name) -> const size_t* {
    order.needed_tensors.insert(name);
    const auto producer = producers.find(name);
    if (producer == producers.end()) return nullptr;
    if (awaited.emplace(producer->second, 0).second) unvisited.push_back(producer->second);
    return &producer->second;
  };
  for (const std::string& name : outputs) need(name);
  while (!unvisited.empty()) {
    const size_t index = unvisited.back();
    unvisited.pop_back();
    for (const std::string& name : names_read_by(graph.nodes[index])) {
      if (const size_t* producer = need(name)) {
        ++awaited[index];
        readers[*producer].push_back(index);
      }
    }
  }

  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (const auto& [index, count] : awaited) {
    if (count == 0) ready.push(index);
  }
  while (!ready.empty()) {
    order.nodes.push_back(ready.top());
    ready.pop();
    for (const size_t reader : readers[order.nodes.back()]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  require(order.nodes.size() == awaited.size(), "its nodes form a cycle");
  return order;
}

}  // namespace staffa::onnx
