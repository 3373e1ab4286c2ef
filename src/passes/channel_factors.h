// The quantiser may have divided a node's output channels by factors, which whoever names that tensor does
// not expect.
#pragma once

#include "ops/parameters.h"

namespace staffa {

// The conversion that multiplies each channel of `from` by its factor. It has the channels where `writer`
// does.
inline Node scale_channels_like(Graph& graph, const Node& writer, const Floats& factors, ValueId from,
                                ValueId to) {
  const bool channels_last = writer.op == Op::kLayerNorm || has_channels_last(writer);
  return {.name = writer.name,
          .op = Op::kConv,
          .inputs = {from,
                     graph.add_constant("", Tensor::from(Type::kFloat32, {std::ssize(factors), 1}, factors))},
          .outputs = {to},
          .parameters = ConvParameters{{.channels_last = channels_last}, std::ssize(factors)},
          .is_conversion = true};
}

}  // namespace staffa
