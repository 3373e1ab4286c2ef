// How a user-defined operator becomes DSP commands.
#pragma once

#include "backends/hexagon/program.h"

namespace staffa::hexagon {

// `tensors` has the places of the inputs and then of the outputs. Their forms are filled in here.
std::vector<std::byte> describe_call(const udo::Call& call, uint32_t library,
                                     std::vector<dsp::UserTensor> tensors);

void compile_user_call(ProgramBuilder& builder, const Node& node, uint32_t library);

}  // namespace staffa::hexagon
