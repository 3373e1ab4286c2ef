// A model of another format than ONNX, as layers that each bring their own rule. The ONNX importer orders
// them, names their tensors and lists what is refused.
#pragma once

#include "formats/onnx/lowering.h"

namespace staffa {

using onnx::NodeLowering;

struct LayerModel {
  explicit LayerModel(const ReadOptions& given) : options(given) {}

  // The rule may not be run at all, so it is where a layer's settings are read and refused.
  void add_layer(std::string name, std::string type, std::vector<std::string> inputs,
                 std::vector<std::string> outputs, std::function<Values(NodeLowering&)> rule);
  // For a format that lists no outputs.
  void output_what_is_not_read();

  ModelFile import() &&;

  const ReadOptions& options;
  onnx::SourceModel source;
  std::map<std::string, Encoding> encodings;  // Of activations.
  std::map<std::string, Shape> shapes;
};

// As TensorFlow's StridedSlice has them: a bit for each axis.
struct SliceMasks {
  uint32_t begin = 0;
  uint32_t end = 0;
  uint32_t shrink = 0;
};
ValueId masked_slice(NodeLowering& n, ValueId x, Ints begin, Ints end, Ints steps, SliceMasks masks);

ValueId clip_to(NodeLowering& n, ValueId x, float low, float high = std::numeric_limits<float>::infinity());

// Fails, naming the setting, unless `number` has a meaning.
template <typename Meaning>
Meaning meaning_of(std::string_view setting, int64_t number,
                   std::initializer_list<std::pair<int64_t, Meaning>> known) {
  for (const auto& [listed, meaning] : known) {
    if (listed == number) return meaning;
  }
  fail(Status::kUnsupported, "its ", quote(setting), " is ", number, ", whose meaning is not known");
}

}  // namespace staffa
