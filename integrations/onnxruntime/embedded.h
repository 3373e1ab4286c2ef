// Nodes that hold a whole model: EPContext nodes of Staffa's, and the Snpe nodes of SNPE's provider.
#pragma once

#include "options.h"

namespace staffa::ort {

bool holds_a_model(Ort::ConstNode node);

// `onnx_path` is that of the ONNX file, or empty. A model that is not inside the node lies in its folder.
Model open_embedded(Ort::ConstNode node, const std::filesystem::path& onnx_path, const Options& options);

// The buffer type that Staffa wrote the node for; empty if it does not say.
std::string written_buffer_type(Ort::ConstNode node);

// The EPContext node that stands for `fused`. It may write a file beside the ONNX model that will hold it.
Ort::Node make_context_node(const Model& model, Ort::ConstNode fused, const std::filesystem::path& onnx_path,
                            const Options& options, const std::string& buffer_type);

}  // namespace staffa::ort
