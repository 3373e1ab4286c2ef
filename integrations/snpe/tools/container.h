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

bool is_from_tflite(const Model& model);
// True where its preparation or its shape leaves no doubt.
bool has_channels_last(const staffa_port& input);

// Turns the images to NHWC, but for `kept`, and for inputs not among `planar` that evidently are so already.
void settle_layouts(Model& model, std::vector<std::string> kept, const std::vector<std::string>& planar);

// Fails, naming `flag`, if an input has an open size.
void require_fixed_shapes(const Model& model, std::string_view flag);

// Says that a file with a DLC's name is in Staffa's format.
void tell_of_format(const std::string& path);
void save_container(const Model& model, const Options& options);
// It is `flag`'s value, or else the model's path with `ending` in place of its extension.
void choose_destination(Options& options, const Arguments& arguments, const std::string& flag,
                        std::string_view ending);

// Those of SNPE's tools that take a DLC and write one.
std::vector<Flag> with_logging_flags(std::vector<Flag> flags);

// The flags that choose a runtime, and what they come to.
std::vector<Flag> with_runtime_flags(std::vector<Flag> flags);
Options session_options(const Arguments& arguments);

}  // namespace staffa::snpe
