// Puts stated encodings on a model's tensors, before folding can change or rename them.
#pragma once

#include <set>

#include "runtime/model.h"

namespace staffa {

// Gives the optimised graph. A layer whose stated weights have no fixed-point form gets "keeps_weights".
Graph apply_encodings(const Model& model, std::string_view json, std::set<std::string>& kept_in_float,
                      std::vector<std::string>& warnings);

}  // namespace staffa
