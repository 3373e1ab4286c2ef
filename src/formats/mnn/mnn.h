// Reads MNN's files, for vision networks. docs/formats.md lists the operators.
#pragma once

#include "formats/model_file.h"

namespace staffa::mnn {

// The format has no signature, but no ONNX file starts as a FlatBuffer does.
bool recognizes(const SharedBytes& bytes);
ModelFile read(const SharedBytes& bytes, const ReadOptions& options);

}  // namespace staffa::mnn
