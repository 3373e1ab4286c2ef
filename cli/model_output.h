// What the commands that write a model share.
#pragma once

#include <nlohmann/json.hpp>

#include "options.h"
#include "report.h"

namespace staffa::cli {

// Called before the long work.
void check_destination(const Options& options);

// Says what it wrote; with --json, along with `details`.
void save_model(const Model& model, const Options& options, const Json& details,
                std::string_view headline = {});

}  // namespace staffa::cli
