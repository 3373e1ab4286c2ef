// Reads whole files, as bytes or as lines of text.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace staffa::cli {

// Their errors leave it to the caller to name the file.
std::string read_file(const std::filesystem::path& path);

// UTF-8, or UTF-16 with a byte-order mark, and any line ending. Each line is trimmed, and blank lines at
// the end are dropped.
std::vector<std::string> read_lines(const std::filesystem::path& path);

// Those lines again as one text, in UTF-8. An error names the file, as one of this `kind`.
std::string read_text(const std::string& kind, const std::filesystem::path& path);

std::string lower_case_extension(const std::filesystem::path& path);

}  // namespace staffa::cli
