// The files of the project that `staffa udo new` writes for one package. udo_project/ has their templates.
#pragma once

#include <filesystem>
#include <map>

#include "report.h"

namespace staffa::cli {

// By path within the project.
using ProjectFiles = std::map<std::filesystem::path, std::string>;

// `package` is one entry of a config that the library has accepted. `prefix` is where Staffa is installed.
ProjectFiles make_udo_project(const Json& package, const std::filesystem::path& prefix);

}  // namespace staffa::cli
