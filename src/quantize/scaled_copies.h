// Equalisation cannot pass a function such as Swish, since that does not commute with a factor. The tensor
// can have 16 bits instead, and the layers that read it a copy with 8, whose small channels are lifted. Their
// weights are divided to match, and they do half the work that a 16-bit input would give them.
#pragma once

#include "quantize/groups.h"
#include "quantize/workshop.h"

namespace staffa {

struct ScaledCopy {
  // Adds the Mul that makes it, in fixed point if it `is_coded`, and gives its output.
  ValueId add_to(Graph& graph, ValueId source, bool is_coded) const;

  std::vector<size_t> readers;
  Floats gains;  // From 1 up, and exact in 16 bits.
  Shape shape;   // Of the gains, as they broadcast.
  Histogram histogram;
  Encoding encoding;
};

// By the tensor that they copy.
using ScaledCopies = std::map<ValueId, ScaledCopy>;

// The tensors that could have one, with the Convs that read each.
std::map<ValueId, std::vector<size_t>> find_copy_readers(const Graph& graph, const Roles& roles);

// Those whose channels differ enough. Their histograms are empty, and they have no encodings yet.
ScaledCopies plan_copies(const Graph& graph, const std::map<ValueId, std::vector<size_t>>& readers,
                         const Extents& extents);

}  // namespace staffa
