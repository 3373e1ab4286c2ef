// Reads ONNX's TensorProto and its element types.
#pragma once

#include "formats/onnx/external_data.h"
#include "formats/onnx/message.h"
#include "formats/onnx/source_graph.h"

namespace staffa::onnx {

struct NamedTensor {
  std::string name;
  OrRefusal<Tensor> tensor;
};

NamedTensor read_tensor(Message message, ExternalData& external);
OrRefusal<Type> element_type(int64_t number);

}  // namespace staffa::onnx
