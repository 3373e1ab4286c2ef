// Reads members of a ZIP archive that lies in memory.
//
// The command reads .npz files with minizip, which will not do for a DLC. SNPE writes ZIP64 however small the
// file is, and minizip 1.1, the version in Debian 12, takes such a member's size for 4 GiB and cannot open
// it. libstaffa must also build with Android's NDK, which has zlib and no ZIP library.
#pragma once

#include <optional>

#include "base/bytes.h"

namespace staffa {

inline bool is_zip(const SharedBytes& bytes) { return bytes.text().starts_with("PK\3\4"); }

// Nothing when there is no such member. One that is stored uncompressed is not copied.
std::optional<SharedBytes> zip_member(const SharedBytes& archive, std::string_view name,
                                      bool verify_checksum);

}  // namespace staffa
