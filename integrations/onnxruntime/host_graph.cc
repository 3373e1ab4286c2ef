#include "host_graph.h"

#include <algorithm>
#include <deque>
#include <set>

namespace staffa::ort {
namespace {

// What a node's tensor attributes refer to.
struct AttributeMemory {
  std::deque<Ort::Value> values;
  std::deque<std::vector<int64_t>> shapes;
};

template <typename T>
T value_of(Ort::ConstOpAttr attribute) {
  T value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

template <typename T>
std::vector<T> list_of(Ort::ConstOpAttr attribute) {
  std::vector<T> values;
  Ort::ThrowOnError(attribute.GetValueArray(values));
  return values;
}

Builder::Attribute read_attribute(Ort::ConstOpAttr attribute, AttributeMemory& memory) {
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT:
      return value_of<int64_t>(attribute);
    case ORT_OP_ATTR_FLOAT:
      return value_of<float>(attribute);
    case ORT_OP_ATTR_STRING:
      return value_of<std::string>(attribute);
    case ORT_OP_ATTR_INTS:
      return list_of<int64_t>(attribute);
    case ORT_OP_ATTR_FLOATS:
      return list_of<float>(attribute);
    case ORT_OP_ATTR_STRINGS: {
      std::string joined;
      for (const std::string& text : list_of<std::string>(attribute))
        joined += (joined.empty() ? "" : ",") + text;
      return joined;
    }
    case ORT_OP_ATTR_TENSOR:
      Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(memory.values.emplace_back(nullptr)));
      return view_of(memory.values.back(), memory.shapes.emplace_back());
    default:
      fail(STAFFA_UNSUPPORTED, "its attribute '", attribute.GetName(),
           "' is a graph, or of another type that the provider does not pass on");
  }
}

void add_source(Builder& builder, const HostTensor& tensor, size_t largest_constant) {
  if (tensor.is_constant) {
    Ort::ConstValue value;
    Ort::ThrowOnError(tensor.source.GetInitializer(value));
    std::vector<int64_t> shape;
    const staffa_tensor view = view_of(value, shape);
    view.byte_size <= largest_constant ? builder.constant(tensor.name, view)
                                       : builder.input(tensor.name, view.type, shape);
  } else if (tensor.shape) {
    builder.input(tensor.name, tensor.type, *tensor.shape);
  } else {
    check(staffa_builder_add_input(builder.get(), tensor.name.c_str(), tensor.type, STAFFA_UNKNOWN_RANK,
                                   nullptr));
  }
}

}  // namespace

HostTensor HostTensor::of(Ort::ConstValueInfo source) {
  HostTensor tensor{.source = source, .name = source.GetName()};
  const OrtTypeInfo* info = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetValueInfoTypeInfo(source, &info));
  if (info == nullptr || Ort::ConstTypeInfo(info).GetONNXType() != ONNX_TYPE_TENSOR) return tensor;
  const auto described = Ort::ConstTypeInfo(info).GetTensorTypeAndShapeInfo();
  const auto type = static_cast<staffa_type>(described.GetElementType());
  if (staffa_type_size(type) > 0) tensor.type = type;
  if (described.HasShape()) tensor.shape = described.GetShape();
  return tensor;
}

int HostGraph::index_of(Ort::ConstValueInfo tensor) {
  if (tensor == nullptr || tensor.GetName().empty()) return kAbsent;
  const auto [entry, is_new] = indices_.emplace(tensor.GetName(), static_cast<int>(tensors_.size()));
  if (is_new) {
    HostTensor& added = tensors_.emplace_back(HostTensor::of(tensor));
    added.is_constant = tensor.IsConstantInitializer();
    added.is_graph_output = tensor.IsGraphOutput();
  }
  return entry->second;
}

HostGraph::HostGraph(const OrtGraph* source) {
  const Ort::ConstGraph graph(source);
  for (const Ort::OperatorSet& set : graph.GetOperatorSets()) {
    if (set.domain.empty()) opset_ = set.version;
  }
  std::set<std::string> names;
  for (const Ort::ConstNode& given : graph.GetNodes()) {
    const auto index = static_cast<int>(nodes_.size());
    HostNode node{given, given.GetName(), given.GetOperatorType(), given.GetDomain()};
    while (node.name.empty() || !names.insert(node.name).second) node.name += concat(node.op, "#", index);
    for (const auto& inputs : {given.GetInputs(), given.GetImplicitInputs()}) {
      for (const Ort::ConstValueInfo& input : inputs) {
        if (node.inputs.emplace_back(index_of(input)) != kAbsent)
          tensors_[node.inputs.back()].readers.push_back(index);
      }
    }
    for (const Ort::ConstValueInfo& output : given.GetOutputs()) {
      if (node.outputs.emplace_back(index_of(output)) != kAbsent)
        tensors_[node.outputs.back()].producer = index;
    }
    nodes_.push_back(std::move(node));
  }
}

Indices HostGraph::results_of(const Indices& members) const {
  const auto is_outside = [&](int node) { return !std::ranges::binary_search(members, node); };
  Indices results;
  for (const int member : members) {
    std::ranges::copy_if(nodes_[member].outputs, std::back_inserter(results), [&](int output) {
      return output != kAbsent &&
             (tensors_[output].is_graph_output || std::ranges::any_of(tensors_[output].readers, is_outside));
    });
  }
  return results;
}

Model HostGraph::build(const Indices& members, const Indices& results, size_t largest_constant) const {
  Builder builder(opset_);
  std::set<int> defined = {kAbsent};
  const auto names_of = [&](const Indices& list, bool are_inputs) {
    std::vector<std::string> names;
    for (const int index : list) {
      names.push_back(index != kAbsent ? tensors_[index].name : "");
      if (!defined.insert(index).second) continue;
      if (tensors_[index].type == 0)
        fail(STAFFA_UNSUPPORTED, "Staffa does not have the type of '", names.back(), "'");
      if (are_inputs) add_source(builder, tensors_[index], largest_constant);
    }
    return names;
  };
  for (const int member : members) {
    const HostNode& node = nodes_[member];
    AttributeMemory memory;
    std::map<std::string, Builder::Attribute> attributes;
    for (const Ort::ConstOpAttr& attribute : node.source.GetAttributes())
      attributes[attribute.GetName()] = read_attribute(attribute, memory);
    const std::vector<std::string> inputs = names_of(node.inputs, true);
    builder.node(node.op, inputs, names_of(node.outputs, false), attributes, node.domain, node.name);
  }
  for (const int result : results) builder.output(tensors_[result].name);
  Model model = builder.finish();
  for (size_t i = 0; i < results.size(); ++i) {
    if (model.outputs()[i]->type != tensors_[results[i]].type)
      fail(STAFFA_UNSUPPORTED, "Staffa gives '", tensors_[results[i]].name, "' another type");
  }
  return model;
}

staffa_tensor view_of(const OrtValue* value, std::vector<int64_t>& shape) {
  const OrtApi& api = Ort::GetApi();
  ONNXTensorElementDataType type{};
  const int64_t* sizes = nullptr;
  size_t rank = 0;
  Ort::ThrowOnError(api.GetTensorElementTypeAndShapeDataReference(value, &type, &sizes, &rank));
  shape.assign(sizes, sizes + rank);
  const void* data = nullptr;
  size_t bytes = 0;
  Ort::ThrowOnError(api.GetTensorData(value, &data));
  Ort::ThrowOnError(api.GetTensorSizeInBytes(value, &bytes));
  return tensor(static_cast<staffa_type>(type), shape, data, bytes);
}

}  // namespace staffa::ort
