// Paths to and from UTF-8. On Windows, std::filesystem takes a plain string to be in the program's code page,
// so the library converts only with these.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace staffa {

std::filesystem::path path_from(std::string_view text);
std::string text_of(const std::filesystem::path& path);
// As `quote` gives a name.
std::string quote_path(const std::filesystem::path& path);

// These two are false after an error.
bool is_file(const std::filesystem::path& path);
bool is_folder(const std::filesystem::path& path);

}  // namespace staffa
