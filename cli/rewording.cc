#include "rewording.h"

#include <utility>

namespace staffa::cli {
namespace {

std::vector<Rewording>& active_rewordings() {
  static std::vector<Rewording> rewordings;
  return rewordings;
}

std::string reworded_line(std::string_view line) {
  for (const auto& [ending, replacement] : active_rewordings()) {
    if (line.ends_with(ending)) return std::string(line.substr(0, line.size() - ending.size())) + replacement;
  }
  return std::string(line);
}

}  // namespace

void set_rewordings(std::vector<Rewording> rewordings) { active_rewordings() = std::move(rewordings); }

std::string reworded(std::string_view message) {
  std::string text;
  for (size_t end = 0; (end = message.find('\n')) != std::string_view::npos; message.remove_prefix(end + 1))
    text += reworded_line(message.substr(0, end)) + '\n';
  return text + reworded_line(message);
}

}  // namespace staffa::cli
