// Reads SNPE's DLC files, of formats 3 and 4. docs/formats.md says how sure each layer's meaning is.
#pragma once

#include "formats/model_file.h"

namespace staffa::dlc {

// `archive` is a ZIP archive. Nothing when it is no DLC.
std::optional<ModelFile> read(const SharedBytes& archive, const ReadOptions& options);

}  // namespace staffa::dlc
