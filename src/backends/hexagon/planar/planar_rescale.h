// What the two convolutions on planes share.
#pragma once

#include "backends/hexagon/planar/planar_plan.h"
#include "ops/conv.h"

namespace staffa::hexagon {

PlanarOption depthwise_on_planes(const Graph& graph, const Node& node);

// `most_bits` is what a sum and its bias may take up together, after the dropped ones, if they are to be
// quick.
dsp::PlanarRescale planar_rescale(const FixedConv& conv, bool reads_wide, int most_bits = 31);

// An estimate for finishing one vector of sums.
double finishing_packets(const dsp::PlanarRescale& rescale, bool reads_wide);

// Appends the bytes of `item`.
void append(std::vector<std::byte>& bytes, const auto& item) {
  const auto own = std::as_bytes(std::span(&item, 1));
  bytes.insert(bytes.end(), own.begin(), own.end());
}

// The terms of a channel, without their starts.
dsp::PlanarTerms planar_terms(const dsp::PlanarRescale& form, bool reads_wide, const Rescale& rescale);

}  // namespace staffa::hexagon
