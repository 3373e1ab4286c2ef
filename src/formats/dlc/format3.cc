// SNPE 1.x: layers carry their weights, shapes and encodings as nested attributes.
#include "formats/dlc/layers.h"

namespace staffa::dlc {
namespace {

// A list of attributes, or the entries of one that is a map.
class Settings {
 public:
  Settings() = default;
  explicit Settings(const std::vector<FlatTable>& entries) {
    for (const FlatTable& entry : entries) entries_[entry.text(kName)] = entry;
  }

  bool has(const std::string& name) const { return entries_.contains(name); }
  size_t size() const { return entries_.size(); }
  Settings map(const std::string& name) const {
    return has(name) ? Settings(at(name).tables(kMap + 1)) : Settings();
  }
  std::string text(const std::string& name) const { return at(name).text(kText + 1); }
  Floats reals(const std::string& name) const {
    return has(name) ? at(name).numbers<float>(kReals + 1) : Floats();
  }

  double real(const std::string& name) const {
    const FlatTable& entry = at(name);
    const int kind = entry.number<uint8_t>(kKind);
    if (kind == kBool) return entry.flag(kind + 1) ? 1 : 0;
    if (kind == kInt) return entry.number<int32_t>(kind + 1);
    if (kind == kUnsigned) return entry.number<uint32_t>(kind + 1);
    require(kind == kReal, "the attribute ", quote(name), " is no number");
    return entry.number<float>(kind + 1);
  }
  int64_t integer(const std::string& name) const {
    require(at(name).number<uint8_t>(kKind) != kReal, "the attribute ", quote(name), " is no integer");
    return static_cast<int64_t>(real(name));
  }
  int64_t integer(const std::string& name, int64_t fallback) const {
    return has(name) ? integer(name) : fallback;
  }

  Ints integers(const std::string& name) const {
    const FlatTable& entry = at(name);
    const int kind = entry.number<uint8_t>(kKind);
    require(kind == kInts || kind == kUnsigneds, "the attribute ", quote(name), " is no list of integers");
    return kind == kInts ? entry.numbers<int32_t, int64_t>(kind + 1)
                         : entry.numbers<uint32_t, int64_t>(kind + 1);
  }

  // Nothing when an entry is itself a map.
  std::optional<Attributes> plain_values() const {
    Attributes values;
    for (const auto& [name, entry] : entries_) {
      const int kind = entry.number<uint8_t>(kKind);
      if (kind == kMap) return std::nullopt;
      if (kind < kReal) values.set(name, integer(name));
      if (kind == kReal) values.set(name, static_cast<float>(real(name)));
      if (kind == kText) values.set(name, text(name));
      if (kind > kText) values.set(name, kind == kReals ? Attribute(reals(name)) : Attribute(integers(name)));
    }
    return values;
  }

 private:
  enum Slot : uint8_t { kName = 0, kKind = 1 };
  // The value is in the slot after its kind's number.
  enum Kind : uint8_t {
    kBool = 1,
    kInt = 2,
    kUnsigned = 3,
    kReal = 4,
    kText = 5,
    kInts = 7,
    kUnsigneds = 8,
    kReals = 9,
    kMap = 11
  };

  const FlatTable& at(const std::string& name) const {
    require(has(name), "the attribute ", quote(name), " is missing");
    return entries_.at(name);
  }

  std::map<std::string, FlatTable> entries_;
};

std::optional<Encoding> stated_encoding(const Settings& owner, size_t index) {
  constexpr int64_t kUnsignedBytes = 520;
  const std::string key = std::to_string(index);
  Encoding encoding;
  std::vector<Settings> steps;
  if (owner.map("FxpData").has(key)) steps.push_back(owner.map("FxpData").map(key));
  if (steps.empty() && owner.map("DataEncoding").has(key)) {
    const Settings stated = owner.map("DataEncoding").map(key);
    const Settings elements = stated.map("DataEncodingElement");
    for (size_t i = 0; i < elements.size(); ++i) steps.push_back(elements.map(std::to_string(i)));
    if (steps.size() > 1) encoding.axis = static_cast<int32_t>(stated.integer("axis"));
  }
  if (steps.empty() || steps[0].real("delta") == 0) return std::nullopt;
  for (const Settings& step : steps) {
    encoding.bits = meaning_of<int>("precision", step.integer("precision"), {{kUnsignedBytes, 8}});
    add_step(encoding, static_cast<float>(step.real("delta")), step.real("offset"));
  }
  return encoding;
}

struct Layer3 {
  // kNoValue when an optional one is absent.
  ValueId weight(NodeLowering& n, const std::string& name, bool is_optional = false) const {
    enum Slot : uint8_t { kName = 0, kShape = 1, kData = 2, kSettings = 3 };
    enum DataSlot : uint8_t { kType = 0, kCodes = 1, kReals = 2 };
    for (const FlatTable& stored : weights) {
      if (stored.text(kName) != name) continue;
      const FlatTable data = stored.table(kData);
      const Shape shape = stored.numbers<int32_t, int64_t>(kShape);
      if (!meaning_of<bool>("type of weights", data.number<uint8_t>(kType), {{6, true}, {9, false}}))
        return n.constant({Type::kFloat32, shape, data.bytes(kReals, sizeof(float))});
      const std::optional<Encoding> encoding = stated_encoding(Settings(stored.tables(kSettings)), 0);
      require(encoding.has_value(), "its ", quote(name), " is quantised, but has no encoding");
      return n.constant({Type::kUint8, shape, data.bytes(kCodes)}, encoding);
    }
    require(is_optional, "its ", quote(name), " is missing");
    return kNoValue;
  }

  // Height first.
  Ints pair(const std::string& height, const std::string& width) const {
    return {settings.integer(height), settings.integer(width)};
  }

  Attributes window(const Ints& strides, const Ints& pads, const std::string& strategy) const {
    const int64_t number = settings.integer(strategy);
    const auto mode = meaning_of<std::string>(
        strategy, number, {{1, "NOTSET"}, {2, "VALID"}, {3, "SAME_UPPER"}, {4, "NOTSET"}});
    Attributes made = {{"strides", strides}, {"auto_pad", mode}, {"ceil_mode", int64_t{number == 1}}};
    if (mode == "NOTSET") made.set("pads", Ints{pads[0], pads[1], pads[0], pads[1]});
    return made;
  }

  Attributes conv_window() const {
    meaning_of<bool>("padding_mode", settings.integer("padding_mode", 0), {{0, true}});
    Attributes made = window(pair("stride_y", "stride"), pair("padding_y", "padding"), "padding_strategy");
    made.set("dilations", Ints{settings.integer("dilation_y", 1), settings.integer("dilation_x", 1)});
    made.set("group", settings.integer("groups", 1));
    return made;
  }

  Settings settings;
  std::vector<FlatTable> weights;
  Shape input;  // The shapes of the first of each.
  Shape output;
};

ValueId constant_layer(NodeLowering& n, const Layer3& layer) { return layer.weight(n, "value"); }

ValueId convolutional_layer(NodeLowering& n, const Layer3& layer) {
  const ValueId weights = layer.weight(n, "weights_0");
  return convolve_pixels(n, weights, layer.weight(n, "bias", true), layer.conv_window());
}

ValueId deconvolution_layer(NodeLowering& n, const Layer3& layer) {
  Attributes window = layer.conv_window();
  if (window.get<int64_t>("group") != 1) n.refuse("how its weights lie in groups is not known");
  window.set("output_padding", Ints{layer.settings.integer("output_padding_y", 0),
                                    layer.settings.integer("output_padding_x", 0)});
  const Values inputs = {n.move_axis(n.input(0), 3, 1),
                         n.transpose(layer.weight(n, "weights_0"), {2, 3, 0, 1}),
                         layer.weight(n, "bias", true)};
  return n.move_axis(n.emit(Op::kConvTranspose, inputs, window), 1, 3);
}

ValueId pooling_layer(NodeLowering& n, const Layer3& layer) {
  const auto op =
      meaning_of<Op>("type", layer.settings.integer("type"), {{0, Op::kMaxPool}, {1, Op::kAveragePool}});
  Attributes window =
      layer.window(layer.pair("stride_y", "stride_x"), layer.pair("pad_y", "pad_x"), "padding_size_strategy");
  window.set("kernel_shape", layer.pair("size_y", "size_x"));
  window.set("count_include_pad", layer.settings.integer("pool_region_include_padding", 0));
  return pool_pixels(n, op, window);
}

ValueId fully_connected_layer(NodeLowering& n, const Layer3& layer) {
  if (n.inputs().size() != 1) n.refuse("it has ", n.inputs().size(), " inputs, whose meaning is not known");
  const Values inputs = {layer.input.size() == 2 ? n.input(0) : n.regroup(n.input(0), {0, -1}),
                         layer.weight(n, "weights_0"), layer.weight(n, "bias", true)};
  const ValueId product = n.emit(Op::kConv, inputs, {{"channels_last", int64_t{1}}, {"rank", int64_t{2}}});
  return layer.output.size() == 2 ? product : reshape_as_stored(n, product, layer.input, layer.output);
}

ValueId neuron_layer(NodeLowering& n, const Layer3& layer) {
  const auto real = [&](const char* name) { return static_cast<float>(layer.settings.real(name)); };
  const auto op = meaning_of<std::string>("type", layer.settings.integer("type"),
                                          {{1, "Relu"}, {3, "Sigmoid"}, {4, "Clip"}, {6, "HardSwish"}});
  if (op == "Relu") return clip_to(n, n.input(0), 0);
  return op == "Clip" ? clip_to(n, n.input(0), real("min_clamp"), real("max_clamp"))
                      : n.as_onnx(op, {n.input(0)});
}

ValueId elementwise_layer(NodeLowering& n, const Layer3& layer) {
  const auto op = meaning_of<Op>("op", layer.settings.integer("op"), {{0, Op::kAdd}, {1, Op::kMul}});
  for (const float factor : layer.settings.reals("coeffs")) {
    if (factor != 1) n.refuse("its 'coeffs' hold ", factor, ", and only 1 is known");
  }
  ValueId result = n.input(0);
  for (size_t i = 1; i < n.inputs().size(); ++i) result = n.emit(op, {result, n.input(i)});
  return result;
}

ValueId binary_layer(NodeLowering& n, const Layer3& layer) {
  return n.emit(
      meaning_of<Op>("op", layer.settings.integer("op"), {{0, Op::kAdd}, {1, Op::kMul}, {4, Op::kDiv}}),
      {n.input(0), n.input(1)});
}

ValueId permute_layer(NodeLowering& n, const Layer3& layer) {
  return n.transpose(n.input(0), layer.settings.integers("order"));
}
ValueId reshape_layer(NodeLowering& n, const Layer3& layer) {
  return reshape_as_stored(n, n.input(0), layer.input, layer.output);
}
ValueId concat_layer(NodeLowering& n, const Layer3& layer) {
  return n.concat(n.inputs(), layer.settings.integer("axis"));
}

ValueId crop_layer(NodeLowering& n, const Layer3& layer) {
  const Ints starts = layer.settings.integers("offsets");
  require(starts.size() == layer.output.size() && starts.size() == layer.input.size(), "its 'offsets' are ",
          starts, " for shape ", layer.output);
  Ints ends;
  for (size_t d = 0; d < starts.size(); ++d)
    ends.push_back(layer.output[d] == layer.input[d] ? INT64_MAX : starts[d] + layer.output[d]);
  return n.emit(Op::kSlice, {n.input(0), n.ints(starts), n.ints(ends)});
}

ValueId strided_slice_layer(NodeLowering& n, const Layer3& layer) {
  const Settings& settings = layer.settings;
  for (const char* mask : {"new_axis_mask", "ellipsis_mask"})
    meaning_of<bool>(mask, settings.integer(mask, 0), {{0, true}});
  const auto mask = [&](const char* name) { return static_cast<uint32_t>(settings.integer(name, 0)); };
  return masked_slice(n, n.input(0), settings.integers("begin"), settings.integers("end"),
                      settings.integers("strides"),
                      {mask("begin_mask"), mask("end_mask"), mask("shrink_axis_mask")});
}

ValueId scaling_layer(NodeLowering& n, const Layer3& layer) {
  const auto flag = [&](const char* name) { return layer.settings.integer(name, 0) != 0; };
  const auto mode =
      meaning_of<std::string>("resize_mode", layer.settings.integer("resize_mode"), {{0, "linear"}});
  if (flag("maintain_aspect_ratio")) n.refuse("how 'maintain_aspect_ratio' pads is not known");
  if (flag("align_corners") && flag("half_pixel_centers"))
    n.refuse("what 'align_corners' with 'half_pixel_centers' means is not known");
  return resize_pixels(
      n, layer.output, mode,
      flag("align_corners") ? "align_corners" : (flag("half_pixel_centers") ? "half_pixel" : "asymmetric"));
}

Values lower_layer3(NodeLowering& n, const Layer3& layer) {
  static const std::map<std::string_view, ValueId (*)(NodeLowering&, const Layer3&)> kRules = {
      {"Concat", concat_layer},
      {"Const", constant_layer},
      {"Convolutional", convolutional_layer},
      {"Crop", crop_layer},
      {"Deconvolution", deconvolution_layer},
      {"ElementwiseBinaryOp", binary_layer},
      {"ElementwiseOp", elementwise_layer},
      {"FullyConnected", fully_connected_layer},
      {"Neuron", neuron_layer},
      {"Permute", permute_layer},
      {"Pooling", pooling_layer},
      {"Reshape", reshape_layer},
      {"Scaling", scaling_layer},
      {"StridedSlice", strided_slice_layer},
  };
  const auto rule = kRules.find(n.op());
  if (rule == kRules.end()) n.refuse("the meaning of this type of DLC layer is not known");
  return {rule->second(n, layer)};
}

onnx::SourcePort input_layer(const std::string& name, const Layer3& layer) {
  constexpr int64_t kUnconverted = 4;
  for (const char* space : {"input_color_space", "output_color_space"})
    meaning_of<bool>(space, layer.settings.integer(space, kUnconverted), {{kUnconverted, true}});
  meaning_of<bool>("input_type", layer.settings.integer("input_type", 0), {{0, true}, {1, true}});
  return {name, {Type::kFloat32}, fixed_dimensions(layer.output)};
}

void add_layer3(const FlatTable& node, const std::map<std::string, FlatTable>& weights, LayerModel& model) {
  enum Slot : uint8_t { kName = 1, kType = 2, kInputs = 3, kOutputs = 4, kSettings = 5 };
  const std::string name = node.text(kName);
  const std::string type = node.text(kType);
  const std::vector<std::string> inputs = node.texts(kInputs);
  const std::vector<std::string> outputs = node.texts(kOutputs);
  require(!outputs.empty(), "it has no output");
  Layer3 layer{Settings(node.tables(kSettings))};
  if (weights.contains(name)) layer.weights = weights.at(name).tables(1);
  const Settings shapes = layer.settings.map("OutputDims");
  for (size_t i = 0; i < outputs.size(); ++i) {
    model.shapes[outputs[i]] = shapes.integers(std::to_string(i));
    if (const std::optional<Encoding> encoding = stated_encoding(layer.settings, i))
      model.encodings[outputs[i]] = *encoding;
  }
  layer.output = model.shapes[outputs[0]];
  if (!inputs.empty() && model.shapes.contains(inputs[0])) layer.input = model.shapes[inputs[0]];

  if (type == "Input") return model.source.graph.inputs.push_back(input_layer(outputs[0], layer));
  if (type != "UDO") {
    return model.add_layer(name, type, inputs, outputs,
                           [layer](NodeLowering& n) { return lower_layer3(n, layer); });
  }
  const std::optional<Attributes> parameters = layer.settings.map("param_list").plain_values();
  add_user_layer(model, {.name = name,
                         .op_type = layer.settings.text("udo_type"),
                         .domain = layer.settings.text("package_name"),
                         .inputs = inputs,
                         .outputs = outputs,
                         .attributes = parameters.value_or(Attributes()),
                         .refusal = parameters && layer.weights.empty()
                                        ? ""
                                        : "how its 'param_list' and weights are stored is not known"});
}

}  // namespace

void read_format3(const FlatTable& network, const SharedBytes& parameters, LayerModel& model) {
  std::map<std::string, FlatTable> weights;
  for (const FlatTable& entry : FlatTable::root(parameters).tables(0)) weights[entry.text(0)] = entry;
  for (const FlatTable& node : network.tables(1)) {
    with_context([&] { return "layer " + quote(node.text(1)); }, [&] { add_layer3(node, weights, model); });
  }
  model.output_what_is_not_read();
}

}  // namespace staffa::dlc
