#include "files/inputs.h"

#include <array>
#include <fstream>
#include <map>
#include <optional>

#include "base/program/program.h"
#include "console.h"
#include "files/file.h"

namespace staffa::cli {
namespace {

std::map<program::FileIdentity, std::string>& remembered_inputs() {
  static std::map<program::FileIdentity, std::string> inputs;
  return inputs;
}

// Loaders and drivers open libraries without telling us, so every one counts as an input.
bool is_library(const std::filesystem::path& path) {
  std::array<char, 4> start{};
  std::ifstream(path, std::ios::binary).read(start.data(), start.size());
  const std::string extension = lower_case_extension(path);
  const bool is_for_windows =
      (extension == ".dll" || extension == ".exe") && start[0] == 'M' && start[1] == 'Z';
  return is_for_windows || start == std::array{'\x7f', 'E', 'L', 'F'};
}

}  // namespace

void remember_input(const std::filesystem::path& path) {
  if (const auto identity = program::identity_of(path)) remembered_inputs().emplace(*identity, path.string());
}

void require_no_input_at(const std::filesystem::path& path, std::string_view writer) {
  const std::optional<program::FileIdentity> identity = program::identity_of(path);
  if (!identity) return;
  if (const auto input = remembered_inputs().find(*identity); input != remembered_inputs().end())
    fail<UsageError>("{} would replace {}, which is being read", writer, in_quotes(input->second));
  if (is_library(path)) {
    fail<UsageError>("{} would replace {}, which is a library or a program", writer,
                     in_quotes(path.string()));
  }
}

}  // namespace staffa::cli
