// What the two formats share. Their images have channels last, and stay so.
#pragma once

#include "formats/flat_table.h"
#include "formats/layer_model.h"

namespace staffa::dlc {

void read_format3(const FlatTable& network, const SharedBytes& parameters, LayerModel& model);
void read_format4(const FlatTable& network, const SharedBytes& parameters, LayerModel& model);

std::vector<Dimension> fixed_dimensions(const Shape& shape);

// real = (code + offset) * scale
void add_step(Encoding& encoding, float scale, double offset);

// The weights are [height, width, inputs / groups, outputs].
ValueId convolve_pixels(NodeLowering& n, ValueId weights, ValueId bias, Attributes window);
ValueId pool_pixels(NodeLowering& n, Op op, Attributes window);
// `transform` is one of ONNX's coordinate transformations.
ValueId resize_pixels(NodeLowering& n, const Shape& output, const std::string& mode,
                      const std::string& transform);
// The batch follows the input's where the file's shapes agree on it, so that it can be changed.
ValueId reshape_as_stored(NodeLowering& n, ValueId x, const Shape& input, Shape output);

// A user-defined operator, which a package has to supply. The shapes of its tensors are in `model`.
void add_user_layer(LayerModel& model, onnx::SourceNode node);

}  // namespace staffa::dlc
