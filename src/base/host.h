// Which operating system this is, and where it lets Staffa keep files.
#pragma once

#include <filesystem>

namespace staffa {

#ifdef _WIN32
constexpr bool kIsWindows = true;
#else
constexpr bool kIsWindows = false;
#endif

// A Linux build also acts as on Android when STAFFA_ANDROID_ROOT names a folder, which then stands for `/`.
bool is_android();
std::filesystem::path android_root();

// For files that can be made again. It may not exist yet. Fails with kIo if the user has no such place.
std::filesystem::path cache_folder();

}  // namespace staffa
