// Reads members of a ZIP archive that lies in memory.
#pragma once

#include <optional>

#include "base/bytes.h"

namespace staffa {

inline bool is_zip(const SharedBytes& bytes) { return bytes.text().starts_with("PK\3\4"); }

// Nothing when there is no such member. One that is stored uncompressed is not copied.
std::optional<SharedBytes> zip_member(const SharedBytes& archive, std::string_view name,
                                      bool verify_checksum);

}  // namespace staffa
