#include <algorithm>
#include <cmath>

#include "formats/mnn/mnn.h"
#include "formats/mnn/rules.h"

namespace staffa::mnn {
namespace {

// Each list counts up from its number.
std::string type_name(int32_t number) {
  static const auto kNames = [] {
    const std::map<int32_t, std::string_view> lists = {
        {0,
         "AbsVal QuantizedAdd ArgMax AsString InstanceNorm BatchToSpaceND Copy BinaryOp Bnll Cast Concat "
         "Const Convolution ConvolutionDepthwise Crop CropAndResize ImageProcess Deconvolution "
         "DeconvolutionDepthwise Dequantize DetectionOutput Dropout Eltwise ELU Unique Exp ExpandDims Fill "
         "Flatten Im2Col Gather GatherV2 Im2Seq InnerProduct Input Interp Log LRN LSTM MatMul MVN "
         "NonMaxSuppression NonMaxSuppressionV2 Normalize Pack Padding Permute Pooling Power PReLU "
         "PriorBox Proposal QuantizedAvgPool QuantizedBiasAdd QuantizedConcat QuantizedDepthwiseConv2D "
         "QuantizedLogistic QuantizedMatMul QuantizedMaxPool QuantizedRelu QuantizedRelu6 QuantizedReshape "
         "QuantizedSoftmax QuantizeMaxMin QuantizeV2 Range Rank ReduceJoin Reduction ReLU ReLU6 "
         "RequantizationRange Requantize Reshape Resize RNN ROIPooling Scale Selu Seq2Out Shape Sigmoid "
         "Size Slice SliceTf Softmax SpaceToBatchND SpatialProduct Col2Im Segment Squeeze StridedSlice "
         "CastLike StringSplit StringToNumber TanH TfQuantizedConv2D Threshold Tile TopKV2 Transpose "
         "UnaryOp Unpack Where Moments RNNSequenceGRU BatchMatMul Unsqueeze CosineSimilarity DepthToSpace "
         "SpaceToDepth ReverseSequence Pooling3D Convolution3D MatrixBandPart GatherND "
         "DetectionPostProcess UnravelIndex ScatterNd OneHot BroadcastTo Dilation2D"},
        {128,
         "Raster ConvertTensor ArgMin LinSpace RandomUniform TensorArray TensorArraySize TensorArrayRead "
         "TensorArrayWrite TensorArrayGather TensorArrayScatter TensorArraySplit TensorArrayConcat "
         "LSTMBlockCell Reverse ROIAlign RandomNormal TensorArrayInsert TensorArrayErase EyeLike CumSum Det "
         "CumProd ScatterElements GatherElements Svd Histogram DynamicQuant Stft"},
        {256, "Plugin Select ZerosLike"},
        {262, "Identity"},
        {266, "TrainableParam BatchNorm"},
        {512, "Extra ConvInt8 Int8ToFloat DepthwiseConvInt8 PoolInt8 FloatToInt8 EltwiseInt8"},
        {600, "While If"},
        {603, "LayerNorm GridSample"}};
    std::map<int32_t, std::string> names;
    for (const auto& [first, list] : lists) {
      int32_t next = first;
      for (const std::string& name : split(list, ' ')) names[next++] = name;
    }
    return names;
  }();
  return kNames.contains(number) ? kNames.at(number) : concat("operator ", number);
}

Values apply_rule(NodeLowering& n, const Layer& layer) {
  static const auto kRules = [] {
    std::map<std::string, Rule> rules;
    for (const auto list :
         {window_rules, arithmetic_rules, movement_rules, indexing_rules, detection_rules}) {
      for (const Rule& rule : list()) {
        for (const std::string& name : split(rule.operators, ' ')) rules.emplace(name, rule);
      }
    }
    return rules;
  }();
  if (!kRules.contains(n.op())) n.refuse("Staffa does not read this MNN operator");
  const Rule& rule = kRules.at(n.op());
  if (rule.lower_to_many != nullptr) return rule.lower_to_many(n, layer);
  const bool is_constant = n.op() == "Const" || n.op() == "TrainableParam";
  const ValueId x = is_constant ? kNoValue : n.input(0);
  if (!rule.needs_channels_first || layer.layout != Layout::kChannelsLast) return {rule.lower(n, layer, x)};
  return {n.move_axis(rule.lower(n, layer, n.move_axis(x, -1, 1)), 1, -1)};
}

// `are_ports` says which outputs the caller gets, and so go back to int32.
Values lower_op(NodeLowering& n, const Layer& layer, const std::vector<bool>& are_ports) {
  Values inputs = n.inputs();
  for (ValueId& id : inputs)
    id = id != kNoValue && n.type(id) == Type::kInt32 ? n.cast(id, Type::kInt64) : id;
  Values results = n.with_inputs(inputs, [&](NodeLowering& widened) { return apply_rule(widened, layer); });
  for (size_t i = 0; i < std::min(results.size(), are_ports.size()); ++i) {
    const Type type = n.type(results[i]);
    if (type == Type::kInt64 || type == Type::kBool)
      results[i] = n.cast(results[i], are_ports[i] ? Type::kInt32 : Type::kInt64);
  }
  return results;
}

class NetReader {
 public:
  NetReader(FlatTable net, const ReadOptions& options)
      : net_(std::move(net)), ops_(net_.tables(NetField::kOplists)), model_(options) {
    for (std::string& name : net_.texts(NetField::kTensorName))
      tensors_.push_back({.stored_name = std::move(name)});
    for (const FlatTable& layer : ops_) {
      for (const int32_t index : layer.numbers<int32_t>(OpField::kOutputIndexes))
        ++writes_left_[tensor(index).stored_name];
      for (const int32_t index : layer.numbers<int32_t>(OpField::kInputIndexes)) {
        if (index >= 0) tensor(index).is_read = true;
      }
    }
    for (const FlatTable& description : net_.tables(NetField::kExtraTensorDescribe))
      read_encoding(description);
    for (const std::string& name : net_.texts(NetField::kOutputName)) {
      if (output_names_.insert(name).second) model_.source.graph.outputs.push_back({.name = name});
    }
  }

  ModelFile read() && {
    for (const FlatTable& layer : ops_) {
      with_context([&] { return "operator " + quote(layer.text(OpField::kName)); }, [&] { add(layer); });
    }
    if (output_names_.empty()) model_.output_what_is_not_read();
    model_.source.metadata["mnn.biz_code"] = net_.text(NetField::kBizCode);
    return std::move(model_).import();
  }

 private:
  struct NetTensor {
    std::string stored_name;
    std::string name;  // Of what was last written to it.
    Layout layout = Layout::kChannelsFirst;
    bool is_constant = false;
    bool is_read = false;
    std::optional<Encoding> encoding;
  };

  static Encoding signed_bytes(float scale, int32_t zero_point) {
    return {.is_signed = true, .scales = {scale}, .zero_points = {zero_point}};
  }

  NetTensor& tensor(int32_t index) {
    require(index >= 0 && index < std::ssize(tensors_), "it has no tensor ", index);
    return tensors_[index];
  }

  void read_encoding(const FlatTable& description) {
    using enum TensorQuantInfoField;
    const FlatTable stated = description.table(TensorDescribeField::kQuantInfo);
    const auto scale = stated.number<float>(kScale);
    const auto zero = stated.number<float>(kZero);
    if (scale == 0) return;
    if (!(std::abs(zero) <= 128 && stated.number<float>(kMax) <= 128))
      fail(Status::kUnsupported, "only 8-bit activations are supported");
    tensor(description.number<int32_t>(TensorDescribeField::kIndex)).encoding =
        signed_bytes(scale, static_cast<int32_t>(std::lround(zero)));
  }

  // Several operators may write one tensor, or one name. The last keeps it.
  const std::string& write(NetTensor& written) {
    const int left = --writes_left_[written.stored_name];
    return written.name = left == 0 && !written.stored_name.empty() ? written.stored_name
                                                                    : concat(written.stored_name, "#", left);
  }

  static Layout output_layout(const std::string& type, const Layer& layer) {
    if (type == "Input") return layer.settings().number<Layout>(InputField::kDformat, Layout::kPacked);
    if (type == "Const" || type == "TrainableParam")
      return layer.settings().number<Layout>(BlobField::kDataFormat);
    if (type == "ConvertTensor") return layer.settings().number<Layout>(TensorConvertInfoField::kDest);
    return type == "Shape" ? layer.default_layout() : layer.layout;
  }

  void add_input(const Layer& layer, const std::string& name) {
    std::vector<Dimension> dimensions;
    for (const int64_t size : layer.integers(InputField::kDims))
      dimensions.push_back({size > 0 ? size : Dimension::kUnknown});
    model_.source.graph.inputs.push_back({name,
                                          {element_type(layer.integer(InputField::kDtype, 1))},
                                          dimensions.empty() ? std::nullopt : std::optional(dimensions)});
  }

  void add(const FlatTable& stored) {
    const std::string type = type_name(stored.number<int32_t>(OpField::kType));
    Layer layer{stored};
    std::vector<std::string> inputs;
    const NetTensor* leading = nullptr;
    for (const int32_t index : stored.numbers<int32_t>(OpField::kInputIndexes)) {
      inputs.push_back(index >= 0 ? tensor(index).name : "");
      require(index < 0 || !inputs.back().empty(), "it reads tensor ", index, " before that is written");
      if (index >= 0 && (leading == nullptr || (leading->is_constant && !tensor(index).is_constant)))
        leading = &tensor(index);
    }
    if (leading != nullptr) layer.layout = leading->layout;

    const Layout layout = output_layout(type, layer);
    if (layout > Layout::kPacked)
      fail(Status::kUnsupported, "the data format ", static_cast<int>(layout), " is not supported");
    // Older quantised files compute in steps, and their operators hold the scales.
    const bool writes_steps = type.ends_with("Int8");
    std::vector<std::string> outputs;
    std::vector<bool> are_ports;
    for (const int32_t index : stored.numbers<int32_t>(OpField::kOutputIndexes)) {
      NetTensor& written = tensor(index);
      const std::string& name = outputs.emplace_back(write(written));
      written.layout = layout;
      written.is_constant = inputs.empty() && type != "Input";
      are_ports.push_back(output_names_.empty() ? !written.is_read : output_names_.contains(name));
      layer.is_fixed_point = writes_steps || written.encoding.has_value();
      if (layer.is_fixed_point)
        model_.encodings[name] = writes_steps ? signed_bytes(1, 0) : *written.encoding;
    }
    require(!outputs.empty(), "it has no output");
    if (type == "Input") return add_input(layer, outputs[0]);
    model_.add_layer(stored.text(OpField::kName), type, inputs, outputs,
                     [layer, are_ports](NodeLowering& n) { return lower_op(n, layer, are_ports); });
  }

  FlatTable net_;
  std::vector<FlatTable> ops_;
  std::vector<NetTensor> tensors_;
  std::map<std::string, int> writes_left_;
  std::set<std::string> output_names_;
  LayerModel model_;
};

}  // namespace

Type element_type(int64_t number) {
  using enum Type;
  // MNN keeps its int64 and its bool as int32.
  return meaning_of<Type>(
      "data type", number,
      {{1, kFloat32}, {3, kInt32}, {4, kUint8}, {6, kInt8}, {9, kInt32}, {10, kInt32}, {19, kFloat16}});
}

bool recognizes(const SharedBytes& bytes) {
  // The root table's offset is small, and so is the distance back from there to its vtable.
  const auto small_number_at = [&](size_t start) {
    const std::string_view word = bytes.text().substr(std::min(start, bytes.bytes.size()), 4);
    return word.size() == 4 && word.substr(1) == std::string_view("\0\0\0", 3) ? static_cast<uint8_t>(word[0])
                                                                               : 0;
  };
  const int root = small_number_at(0);
  const int vtable_distance = small_number_at(root);
  // TensorFlow Lite and others put an identifier of letters after the offset.
  const bool has_identifier =
      root >= 8 && vtable_distance > 0 &&
      std::ranges::all_of(bytes.text().substr(4, 4), [](char c) { return c >= '0' && c <= 'z'; });
  return root > 0 && root % 4 == 0 && vtable_distance > 0 && vtable_distance < root && !has_identifier;
}

ModelFile read(const SharedBytes& bytes, const ReadOptions& options) {
  const FlatTable net = FlatTable::root(bytes);
  require(net.has(NetField::kOplists) && net.has(NetField::kTensorName),
          "it is a FlatBuffer, but no MNN model");
  return NetReader(net, options).read();
}

}  // namespace staffa::mnn
