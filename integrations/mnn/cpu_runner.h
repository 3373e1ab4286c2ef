// Runs a piece on MNN's CPU. The backend cannot simply decline such operators: the CPU has kernels only for
// those that MNN has broken down, which it does not do for this backend. So they get a session of their own.
#pragma once

#include "piece.h"

namespace staffa::mnn {

std::unique_ptr<Runner> make_cpu_runner(const Piece& piece, int threads);

}  // namespace staffa::mnn
