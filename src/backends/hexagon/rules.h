// How each operator becomes DSP commands.
#pragma once

#include "backends/hexagon/program.h"
#include "ops/fixed_point.h"
#include "ops/window.h"

namespace staffa::hexagon {

using Rule = void (*)(ProgramBuilder& builder, const Node& node);

// Null when the DSP has no kernel for the node's operator.
Rule find_rule(const Node& node);

void compile_conv(ProgramBuilder& builder, const Node& node);

// Some channels of an image, as a kernel wants them.
struct WindowSource {
  dsp::Ref input;
  int64_t channels;
  int64_t pitch;  // At least `channels`. The bytes in between hold anything.
  int32_t fill;   // The code that padding stands for.
};

// The memory that `valid_windows` needs for its copy; 0 when it needs none.
int64_t padded_bytes(const Window& window, const WindowSource& source);
// Windows that lie inside their input, which is first copied to `padded` where it must be.
dsp::Windows valid_windows(ProgramBuilder& builder, const Window& window, const WindowSource& source,
                           dsp::Ref padded);
// The same, for all the channels of a node's first input.
dsp::Windows valid_windows(ProgramBuilder& builder, const Node& node, const Window& window, int32_t fill);

// Working memory for each worker: a row of the input and `extra_vectors`.
int64_t row_memory(const ProgramBuilder& builder, const dsp::Windows& windows, int64_t extra_vectors);

inline dsp::OutputCodes to_dsp(const OutputCodes& codes) { return {codes.zero_point, codes.low, codes.high}; }

}  // namespace staffa::hexagon
