// Opens a model as SNPE's tools see one: with fixed shapes, and images in NHWC.
#pragma once

#include "arguments.h"
#include "options.h"
#include "staffa/staffa.hpp"

namespace staffa::snpe {

// Metadata of a model that a tool has written: the names that keep their layout, one on each line, and the
// encodings that were given at conversion.
constexpr const char* kKeptLayouts = "snpe.kept_layouts";
constexpr const char* kOverrides = "snpe.overrides";

// Any format will do. One that no SNPE tool has seen is given the layouts that snpe-onnx-to-dlc would give
// it. `shapes` are in the layout that results.
Model open_container(const Options& options, const std::map<std::string, std::vector<int64_t>>& shapes = {});

// Turns the images to NHWC, but for `kept`, and for inputs not among `planar` that evidently are so already.
void settle_layouts(Model& model, std::vector<std::string> kept, const std::vector<std::string>& planar);

// Fails, naming `flag`, if an input has an open size.
void require_fixed_shapes(const Model& model, std::string_view flag);

// Says that a file with a DLC's name is in Staffa's format.
void tell_of_format(const std::string& path);

// The flags that choose a runtime, and what they come to.
std::vector<Flag> with_runtime_flags(std::vector<Flag> flags);
Options session_options(const Arguments& arguments);

}  // namespace staffa::snpe
