// Parses the bytes of an ONNX file. Weights stored as raw data are not copied unless they are misaligned.
#pragma once

#include "formats/onnx/source_graph.h"

namespace staffa::onnx {

// `path` is where the bytes came from, for finding external weights. It may be empty.
SourceModel read(const SharedBytes& bytes, const std::filesystem::path& path);

}  // namespace staffa::onnx
