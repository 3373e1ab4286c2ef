// SNPE 2.x: a graph lists its tensors, and weights are inputs.
#include <algorithm>

#include "formats/dlc/layers.h"

namespace staffa::dlc {
namespace {

// The high byte of a data type. The low one has the bits, in decimal digits.
enum class Family : uint8_t { kSigned, kUnsigned, kFloat, kSignedCodes, kUnsignedCodes, kBool, kText };
constexpr int32_t kUnstated = INT32_MAX;

class StoredTensor {
 public:
  enum Role : uint8_t { kInput = 0, kOutput = 1, kConstant = 4 };

  explicit StoredTensor(FlatTable table) : table_(std::move(table)) {}

  std::string name() const { return table_.text(kName); }
  int32_t role() const { return table_.number<int32_t>(kRole); }
  Shape shape() const { return table_.numbers<uint32_t, int64_t>(kShape); }
  bool holds_codes() const { return family() == Family::kSignedCodes || family() == Family::kUnsignedCodes; }

  Type stored_type() const {
    using enum Type;
    return meaning_of<Type>("data type", table_.number<int32_t>(kType),
                            {{0x008, kInt8},
                             {0x016, kInt16},
                             {0x032, kInt32},
                             {0x064, kInt64},
                             {0x108, kUint8},
                             {0x116, kUint16},
                             {0x132, kUint32},
                             {0x164, kUint64},
                             {0x216, kFloat16},
                             {0x232, kFloat32},
                             {0x308, kInt8},
                             {0x316, kInt16},
                             {0x332, kInt32},
                             {0x408, kUint8},
                             {0x416, kUint16},
                             {0x508, kBool}});
  }

  std::optional<Encoding> encoding() const {
    enum EncodingSlot : uint8_t { kKind = 0, kWhole = 2, kByAxis = 3 };
    enum StepSlot : uint8_t { kScale = 3, kOffset = 4 };
    if (!holds_codes()) return std::nullopt;
    const FlatTable stated = table_.table(kEncoding);
    const bool by_axis =
        meaning_of<bool>("kind of encoding", stated.number<int32_t>(kKind), {{0, false}, {1, true}});
    Encoding made{.bits = static_cast<int>(8 * size_of(stored_type())),
                  .is_signed = family() == Family::kSignedCodes,
                  .axis = by_axis ? stated.table(kByAxis).number<int32_t>(0) : -1};
    for (const FlatTable& step :
         by_axis ? stated.table(kByAxis).tables(1) : std::vector{stated.table(kWhole)}) {
      if (made.is_signed)
        meaning_of<bool>("offset of signed codes", step.number<int32_t>(kOffset), {{0, true}});
      add_step(made, step.number<float>(kScale), step.number<int32_t>(kOffset));
    }
    return made;
  }

 private:
  enum Slot : uint8_t { kName = 1, kRole = 2, kShape = 3, kEncoding = 5, kType = 6 };

  Family family() const { return static_cast<Family>(table_.number<int32_t>(kType) >> 8); }

  FlatTable table_;
};

// The member model.params: the bytes of constants, and of each node's tensor attributes.
class Parameters {
 public:
  explicit Parameters(SharedBytes member) {
    if (member.text().substr(4, 4) == "NR64") {
      const FlatTable outer = FlatTable::root(member);
      buffers_ = outer.tables(0);
      member = outer.bytes(1);
    }
    for (const FlatTable& graph : FlatTable::root(member).tables(0)) {
      for (const FlatTable& data : graph.tables(1)) constants_[data.text(0)] = data;
      by_node_ = graph.tables(2);
    }
  }

  Tensor values_of(const StoredTensor& tensor, size_t node = SIZE_MAX) const {
    const std::string name = tensor.name();
    const std::vector<FlatTable> own =
        node < by_node_.size() ? by_node_[node].tables(0) : std::vector<FlatTable>();
    const auto found = std::ranges::find(own, name, [](const FlatTable& data) { return data.text(0); });
    require(found != own.end() || constants_.contains(name), "the values of ", quote(name), " are missing");
    const FlatTable& data = found != own.end() ? *found : constants_.at(name);
    const auto index = data.number<uint64_t>(2);
    require(data.has(1) || index < buffers_.size(), "the values of ", quote(name), " are missing");
    return {tensor.stored_type(), tensor.shape(), data.has(1) ? data.bytes(1) : buffers_[index].far_bytes(0)};
  }

 private:
  std::vector<FlatTable> buffers_;
  std::map<std::string, FlatTable> constants_;
  std::vector<FlatTable> by_node_;
};

Attributes read_attributes(const std::vector<FlatTable>& stored, const Parameters& parameters, size_t node) {
  enum Slot : uint8_t { kName = 0, kKind = 1, kScalar = 3, kTensor = 4 };
  enum ScalarSlot : uint8_t { kType = 0, kInteger = 1, kReal = 2, kText = 3 };
  Attributes attributes;
  for (const FlatTable& entry : stored) {
    const FlatTable scalar = entry.table(kScalar);
    const auto type = scalar.number<int32_t>(kType);
    Attribute value = scalar.number<int64_t>(kInteger);
    if (meaning_of<bool>("kind of attribute", entry.number<int32_t>(kKind), {{0, false}, {1, true}})) {
      value = parameters.values_of(StoredTensor(entry.table(kTensor)), node);
    } else if (type == kUnstated || static_cast<Family>(type >> 8) == Family::kText) {
      value = scalar.text(kText);
    } else if (static_cast<Family>(type >> 8) == Family::kFloat) {
      value = static_cast<float>(scalar.number<double>(kReal));
    }
    attributes.set(entry.text(kName), std::move(value));
  }
  return attributes;
}

struct Layer4 {
  Ints integers(std::string_view name) const { return settings.get<Tensor>(name).converted<int64_t>(); }
  int64_t integer(std::string_view name) const { return settings.get<int64_t>(name); }
  float real(std::string_view name) const {
    const auto entry = settings.entries().find(name);
    const bool is_whole = entry != settings.entries().end() && std::holds_alternative<int64_t>(entry->second);
    return is_whole ? static_cast<float>(integer(name)) : settings.get<float>(name);
  }

  const std::string& one_of(std::string_view name, std::initializer_list<std::string_view> known) const {
    const auto& given = settings.get<std::string>(name);
    if (std::ranges::count(known, given) == 0)
      fail(Status::kUnsupported, "its ", quote(name), " is ", quote(given), ", whose meaning is not known");
    return given;
  }

  // From (before, after) for each axis to ONNX's order.
  Ints pads() const {
    const Ints pairs = integers("pad_amount");
    Ints ordered;
    for (const size_t side : {0, 1}) {
      for (size_t i = side; i < pairs.size(); i += 2) ordered.push_back(pairs[i]);
    }
    return ordered;
  }

  Attributes window() const {
    constexpr int64_t kAsStated = 5;
    meaning_of<bool>("padding_size_strategy", settings.get<int64_t>("padding_size_strategy", kAsStated),
                     {{kAsStated, true}});
    return {{"strides", integers("stride")}, {"pads", pads()}};
  }

  Attributes settings;
  Shape input;  // The shapes of the first of each.
  Shape output;
};

ValueId conv2d_layer(NodeLowering& n, const Layer4& layer) {
  require(layer.input.size() == 4, "its input has shape ", layer.input);
  Attributes window = layer.window();
  window.set("dilations", layer.integers("dilation"));
  window.set("group", n.op() == "Conv2d" ? layer.settings.get<int64_t>("group", 1) : layer.input[3]);
  return convolve_pixels(n, n.input(1), n.optional_input(2), window);
}

ValueId activation_layer(NodeLowering& n, const Layer4& layer) {
  const std::string& kind = layer.one_of("neuron_type", {"Relu", "ReluMinMax", "Sigmoid"});
  if (kind == "Sigmoid") return n.as_onnx(kind, {n.input(0)});
  return kind == "Relu" ? clip_to(n, n.input(0), 0)
                        : clip_to(n, n.input(0), layer.real("min_value"), layer.real("max_value"));
}

ValueId eltwise_layer(NodeLowering& n, const Layer4& layer) {
  layer.one_of("eltwise_type", {"ElementWiseAdd"});
  return n.add(n.input(0), n.input(1));
}

ValueId pool_layer(NodeLowering& n, const Layer4& layer) {
  layer.one_of("pool_type", {"PoolMax2d"});
  Attributes window = layer.window();
  window.set("kernel_shape", layer.integers("filter_size"));
  return pool_pixels(n, Op::kMaxPool, window);
}

ValueId pad_layer(NodeLowering& n, const Layer4& layer) {
  meaning_of<bool>("scheme", layer.integer("scheme"), {{0, true}});
  const float fill = layer.settings.has("pad_constant_value") ? layer.real("pad_constant_value") : 0;
  return n.as_onnx(
      "Pad", {n.input(0), n.ints(layer.pads()), fill != 0 ? n.number_like(fill, n.input(0)) : kNoValue});
}

ValueId resize_layer(NodeLowering& n, const Layer4& layer) {
  for (const char* name : {"align_corners", "half_pixel_centers"})
    meaning_of<bool>(name, layer.settings.get<int64_t>(name, 0), {{0, true}});
  const auto transform = meaning_of<std::string>("transformation_mode", layer.integer("transformation_mode"),
                                                 {{3, "asymmetric"}});
  return resize_pixels(n, layer.output,
                       meaning_of<std::string>("interpolation_mode", layer.integer("interpolation_mode"),
                                               {{0, "nearest"}, {1, "linear"}}),
                       transform);
}

ValueId transpose_layer(NodeLowering& n, const Layer4& layer) {
  return n.transpose(n.input(0), layer.integers("perm"));
}
ValueId reshaping_layer(NodeLowering& n, const Layer4& layer) {
  return reshape_as_stored(n, n.input(0), layer.input, layer.output);
}

Values lower_layer4(NodeLowering& n, const Layer4& layer) {
  static const std::map<std::string_view, ValueId (*)(NodeLowering&, const Layer4&)> kRules = {
      {"Conv2d", conv2d_layer},
      {"DepthWiseConv2d", conv2d_layer},
      {"Eltwise_Binary", eltwise_layer},
      {"Neuron", activation_layer},
      {"Pad", pad_layer},
      {"Pool", pool_layer},
      {"Reshape", reshaping_layer},
      {"Resize", resize_layer},
      {"Transpose", transpose_layer},
  };
  const auto rule = kRules.find(n.op());
  if (rule == kRules.end()) n.refuse("the meaning of this type of DLC layer is not known");
  return {rule->second(n, layer)};
}

void add_tensor(const StoredTensor& tensor, const Parameters& parameters, LayerModel& model) {
  const std::string name = tensor.name();
  const Shape& shape = model.shapes[name] = tensor.shape();
  const std::optional<Encoding> encoding = tensor.encoding();
  if (tensor.role() == StoredTensor::kConstant) {
    return model.add_layer(name, "Constant", {}, {name},
                           [encoding, values = parameters.values_of(tensor)](NodeLowering& n) {
                             return Values{n.constant(values, encoding)};
                           });
  }
  if (encoding) model.encodings[name] = *encoding;
  if (tensor.role() == StoredTensor::kOutput) model.source.graph.outputs.push_back({.name = name});
  if (tensor.role() != StoredTensor::kInput) return;
  model.source.graph.inputs.push_back(
      {name, {encoding ? Type::kFloat32 : tensor.stored_type()}, fixed_dimensions(shape)});
}

void add_layer4(const FlatTable& stored, const Parameters& parameters, size_t index, LayerModel& model) {
  enum Slot : uint8_t { kName = 0, kType = 1, kInputs = 2, kOutputs = 3, kSettings = 4 };
  constexpr const char* kBuiltIn = "qti.aisw";
  onnx::SourceNode node{.name = stored.text(kName), .op_type = stored.text(kType)};
  node.inputs = stored.texts(kInputs);
  node.outputs = stored.texts(kOutputs);
  require(!node.inputs.empty() && !node.outputs.empty(), "it has no input, or no output");
  const Layer4 layer{read_attributes(stored.tables(kSettings), parameters, index),
                     model.shapes[node.inputs[0]], model.shapes[node.outputs[0]]};
  node.domain = layer.settings.get<std::string>("packageName", kBuiltIn);
  if (node.domain == kBuiltIn) {
    return model.add_layer(node.name, node.op_type, node.inputs, node.outputs,
                           [layer](NodeLowering& n) { return lower_layer4(n, layer); });
  }
  for (const auto& [name, value] : layer.settings.entries()) {
    if (name != "packageName") node.attributes.set(name, value);
  }
  add_user_layer(model, std::move(node));
}

}  // namespace

void read_format4(const FlatTable& network, const SharedBytes& parameters, LayerModel& model) {
  const std::vector<FlatTable> graphs = network.tables(0);
  if (graphs.size() != 1)
    fail(Status::kUnsupported, "it holds ", graphs.size(), " graphs, and Staffa reads a DLC of one");
  const Parameters values(parameters);
  for (const FlatTable& stored : graphs[0].tables(2)) {
    const StoredTensor tensor(stored);
    with_context([&] { return "tensor " + quote(tensor.name()); },
                 [&] { add_tensor(tensor, values, model); });
  }
  size_t index = 0;
  for (const FlatTable& node : graphs[0].tables(1)) {
    with_context([&] { return "layer " + quote(node.text(0)); },
                 [&] { add_layer4(node, values, index++, model); });
  }
}

}  // namespace staffa::dlc
