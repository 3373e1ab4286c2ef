// A comparison's figures in words, for the terminal and for the page.
#pragma once

#include "comparison/comparison.h"

namespace staffa::cli {

// "31.4", "same" or "no match".
std::string sqnr_text(double sqnr);
std::string range_text(const LayerSide& side);
// "dsp, 8 bits"
std::string placement_text(const LayerSide& side);
// Packets where the DSP is emulated, since its time there says nothing.
std::string cost_text(const LayerSide& side);

std::string percent_text(double share);
// "12.5%", or "0.4% for 6" where six layers were measured together.
std::string share_text(const Comparison& comparison, const ComparedLayer& layer);
// "conv1", or "conv1 to conv4".
std::string cause_text(const Comparison& comparison, const Cause& cause);
// "Conv", or "4 layers".
std::string operator_text(const Comparison& comparison, const Cause& cause);
// The part of the outputs that it harms most, and its share of that part's error.
std::string harm_text(const Comparison& comparison, const Cause& cause);
// "8 samples", or "the worst 8 samples".
std::string attributed_samples_text(const Comparison& comparison);

// "taken for the scores of 10 classes"
std::string reading_text(const ComparedOutput& output);
// A sentence on the SQNR and the worst sample.
std::string agreement_text(const Comparison& comparison, const ComparedOutput& output);

// It needs no other file, and runs no script.
std::string comparison_page(const Comparison& comparison);

}  // namespace staffa::cli
