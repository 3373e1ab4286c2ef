#include "files/file.h"

#include <rapidjson/encodedstream.h>
#include <rapidjson/stringbuffer.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "console.h"
#include "files/inputs.h"

namespace staffa::cli {
namespace {

// The stream knows UTF-8 and UTF-16, and drops a byte-order mark. It gives a zero past the end.
std::string as_utf8(const std::string& bytes) {
  using Decoder = rapidjson::Transcoder<rapidjson::AutoUTF<char32_t>, rapidjson::UTF8<>>;
  rapidjson::MemoryStream source(bytes.c_str(), bytes.size() + 1);
  rapidjson::AutoUTFInputStream<char32_t, rapidjson::MemoryStream> units(source);
  rapidjson::StringBuffer text;
  bool is_valid = true;
  while (is_valid && units.Peek() != 0) is_valid = Decoder::Transcode(units, text);
  if (!is_valid || source.Tell() <= bytes.size()) {
    fail("line {} is not text in UTF-8 or UTF-16; save the file as UTF-8",
         1 + std::ranges::count(std::string_view(text.GetString()), '\n'));
  }
  return text.GetString();
}

}  // namespace

std::string read_file(const std::filesystem::path& path) {
  remember_input(path);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.string().c_str(), "rb"), std::fclose);
  std::string bytes;
  std::array<char, 1 << 16> chunk{};
  while (file != nullptr && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    bytes.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
  }
  if (file == nullptr || std::ferror(file.get()) != 0) fail("cannot read it: {}", std::strerror(errno));
  return bytes;
}

std::vector<std::string> read_lines(const std::filesystem::path& path) {
  const std::string text = as_utf8(read_file(path));
  std::vector<std::string> lines(1);
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] == '\n') continue;
    if (text[i] == '\r' || text[i] == '\n') {
      lines.emplace_back();
    } else {
      lines.back() += text[i];
    }
  }
  for (std::string& line : lines) {
    line.erase(line.find_last_not_of(" \t") + 1);
    line.erase(0, line.find_first_not_of(" \t"));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

std::string read_text(const std::string& kind, const std::filesystem::path& path) {
  return with_context(kind + " " + in_quotes(path.string()),
                      [&] { return fmt::format("{}", fmt::join(read_lines(path), "\n")); });
}

std::string lower_case_extension(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

}  // namespace staffa::cli
