// Opens the model and the session that the common flags describe.
#pragma once

#include "options.h"
#include "staffa/staffa.hpp"

namespace staffa::cli {

Model open_model(const Options& options);
// Its text in UTF-8, once the library has accepted it.
std::string read_udo_config(const std::string& path);

// Tells the user the session's notes, such as that the DSP is emulated.
Session open_session(const Model& model, const Options& options);
// Those that it has not told yet. Planning may add one.
void tell_notes(const Session& session);

}  // namespace staffa::cli
