#include "formats/onnx/import.h"

#include <algorithm>
#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "formats/onnx/lowering.h"

namespace staffa::onnx {
namespace {

std::string describe(const SourceNode& node) {
  const std::string op = is_default_domain(node.domain) ? node.op_type : node.domain + "." + node.op_type;
  const std::string quoted = quote(op);
  return concat("node ", quote(layer_name(node)), " (", quoted.substr(1, quoted.size() - 2), ")");
}

class Importer {
 public:
  explicit Importer(const SourceGraph& source) : source_(source) {
    for (size_t index = 0; index < source.nodes.size(); ++index) {
      for (const std::string& name : source.nodes[index].outputs) {
        if (!name.empty() && !producers_.emplace(name, index).second) {
          fail(Status::kInvalidModel, "two nodes write the tensor ", quote(name));
        }
      }
    }
  }

  Graph run(const std::vector<std::string>& outputs, bool keep_unused_inputs) && {
    const std::vector<size_t> order = needed_nodes_in_order(outputs);
    for (const SourcePort& input : source_.inputs) {
      // Old files list their weights as inputs too.
      if (source_.initializers.contains(input.name)) continue;
      if (keep_unused_inputs || needed_.contains(input.name)) add_input(input);
    }
    for (const size_t index : order) add_node(source_.nodes[index]);
    if (!refusals_.empty()) {
      fail(Status::kUnsupported, refusals_.size(), refusals_.size() == 1 ? " node is" : " nodes are",
           " not supported:\n  ", join(refusals_, "\n  "),
           "\ndocs/operators.md lists what is. To run the part before them, name its last tensors with "
           "--outputs");
    }
    for (const std::string& name : outputs) {
      Port port{.name = name, .value = value_of(name)};
      const auto declared = std::ranges::find(source_.outputs, name, &SourcePort::name);
      if (declared != source_.outputs.end()) port.dimensions = declared->dimensions;
      graph_.outputs.push_back(std::move(port));
    }
    return std::move(graph_);
  }

 private:
  // The file's order, except where it has a node before its inputs.
  std::vector<size_t> needed_nodes_in_order(const std::vector<std::string>& outputs) {
    std::map<size_t, size_t> awaited;  // For each needed node, the inputs that other nodes have yet to write.
    std::unordered_map<size_t, std::vector<size_t>> readers;
    std::vector<size_t> unvisited;
    const auto need = [&](const std::string& name) -> const size_t* {
      needed_.insert(name);
      const auto producer = producers_.find(name);
      if (producer == producers_.end()) return nullptr;
      if (awaited.emplace(producer->second, 0).second) unvisited.push_back(producer->second);
      return &producer->second;
    };
    for (const std::string& name : outputs) need(name);
    while (!unvisited.empty()) {
      const size_t index = unvisited.back();
      unvisited.pop_back();
      for (const std::string& name : source_.nodes[index].inputs) {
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
    std::vector<size_t> order;
    while (!ready.empty()) {
      order.push_back(ready.top());
      ready.pop();
      for (const size_t reader : readers[order.back()]) {
        if (--awaited[reader] == 0) ready.push(reader);
      }
    }
    require(order.size() == awaited.size(), "its nodes form a cycle");
    return order;
  }

  void add_input(const SourcePort& input) {
    if (!input.type.item) fail(Status::kUnsupported, "input ", quote(input.name), ": ", input.type.refusal);
    const ValueId id = values_[input.name] = graph_.add_value({.name = input.name, .type = *input.type.item});
    graph_.inputs.push_back({.name = input.name, .value = id, .dimensions = input.dimensions});
  }

  ValueId value_of(const std::string& name) {
    if (const auto known = values_.find(name); known != values_.end()) return known->second;
    const auto initializer = source_.initializers.find(name);
    if (initializer == source_.initializers.end()) {
      fail(Status::kInvalidModel, "the model has no tensor ", quote(name));
    }
    const OrRefusal<Tensor>& tensor = initializer->second;
    if (!tensor.item) fail(Status::kUnsupported, "tensor ", quote(name), ": ", tensor.refusal);
    return values_[name] = graph_.add_constant(name, *tensor.item);
  }

  void add_node(const SourceNode& node) {
    try {
      const ValueId result = lower(node);
      graph_.values[result].name = node.outputs[0];
      values_[node.outputs[0]] = result;
    } catch (const Error& error) {
      const std::string message = describe(node) + ": " + error.what();
      if (error.status() != Status::kUnsupported) fail(error.status(), message);
      refusals_.push_back(message);
      // Stand-ins let the nodes after it be judged too.
      for (const std::string& name : node.outputs) {
        unknown_types_.insert(values_[name] = graph_.add_value({}));
      }
    }
  }

  ValueId lower(const SourceNode& node) {
    const Rule* rule = is_default_domain(node.domain) ? find_rule(node.op_type) : nullptr;
    if (rule == nullptr) fail(Status::kUnsupported, "Staffa has no such operator");
    if (!node.refusal.empty()) fail(Status::kUnsupported, node.refusal);
    for (const auto& [name, value] : node.attributes.entries()) {
      if (!rule->attributes.contains(name)) {
        fail(Status::kUnsupported, "the attribute ", quote(name), " is not supported");
      }
    }
    for (size_t i = 1; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty() && needed_.contains(node.outputs[i])) {
        fail(Status::kUnsupported, "its output ", quote(node.outputs[i]),
             " is not supported, only the first");
      }
    }
    require(node.inputs.size() <= rule->most_inputs, "it has ", node.inputs.size(),
            " inputs, but takes at most ", rule->most_inputs);
    std::vector<ValueId> inputs;
    inputs.reserve(node.inputs.size());
    for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? kNoValue : value_of(name));
    NodeLowering lowering(node, std::move(inputs), source_.opset, graph_, unknown_types_);
    return rule->lower(lowering);
  }

  const SourceGraph& source_;
  Graph graph_;
  std::unordered_map<std::string, size_t> producers_;
  std::unordered_set<std::string> needed_;
  std::unordered_map<std::string, ValueId> values_;
  std::set<ValueId> unknown_types_;
  std::vector<std::string> refusals_;
};

}  // namespace

ModelFile import_graph(const SourceGraph& source, const std::vector<std::string>& outputs) {
  require(source.opset != 0, "it names no ONNX opset; the file may be cut short");
  if (source.opset < kOldestOpset || source.opset > kNewestOpset) {
    fail(Status::kUnsupported, "it uses ONNX opset ", source.opset, ", and Staffa reads ", kOldestOpset,
         " to ", kNewestOpset, "; change it with onnx.version_converter");
  }
  std::vector<std::string> names = outputs;
  if (outputs.empty()) {
    for (const SourcePort& output : source.outputs) names.push_back(output.name);
  }
  return {.graph = Importer(source).run(names, outputs.empty()), .metadata = source.metadata};
}

}  // namespace staffa::onnx
