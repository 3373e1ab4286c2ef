// The flags, and the lines of an input list, that resize a container's inputs and choose its outputs.
#pragma once

#include <map>

#include "arguments.h"
#include "input_list.h"
#include "options.h"

namespace staffa::snpe {

std::map<std::string, std::vector<int64_t>> new_input_shapes(const Arguments& arguments);

// Empty for the model's own. `list` may be null.
std::vector<std::string> chosen_outputs(const Arguments& arguments, const InputList* list,
                                        const Options& options);

// Passes over an empty name too.
void add_once(std::vector<std::string>& names, const std::string& name);

}  // namespace staffa::snpe
