#pragma once

#include "staffa/staffa.hpp"

namespace staffa::mnn {

// From STAFFA_RUNTIME.
std::string chosen_runtimes();

// The object that MNN asks for the backend's runtimes. It is never destroyed, and needs `find_host` first.
const void* runtime_creator();

}  // namespace staffa::mnn
