#include "host/faults.h"

#include <cstdlib>
#include <map>
#include <regex>
#include <sstream>

#include "host/system.h"

namespace fastrpc_emulator {

Fault Faults::next(std::string_view function, uint32_t method) {
  const char* variable = std::getenv("STAFFA_EMULATOR_FAULT");
  if (const char* text = variable != nullptr ? variable : ""; text != text_) read(text);
  Fault due;
  for (Rule& rule : rules_) {
    if (rule.function != function || (rule.method != 0 && rule.method != method)) continue;
    if (++rule.calls == rule.turn || rule.turn == 0) due = rule.fault;
  }
  return due;
}

void Faults::read(const std::string& text) {
  static const std::regex kForm(
      R"((open|invoke|map|alloc|vote)(?:\.(\d{1,2}))?(?:@(\d{1,9}))?=(?:0x([0-9a-fA-F]{1,8})|(crash|hang|stall)))");
  static const std::map<std::string, Trouble> kTroubles = {
      {"", Trouble::kNone}, {"crash", Trouble::kCrash}, {"hang", Trouble::kHang}, {"stall", Trouble::kStall}};
  std::vector<Rule> rules;
  std::istringstream items(text);
  for (std::string item; std::getline(items, item, ',');) {
    std::smatch parts;
    if (!std::regex_match(item, parts, kForm) ||
        (parts[1] != "invoke" && (parts[2].matched || parts[5].matched))) {
      throw Failure(
          kBadArgument,
          "STAFFA_EMULATOR_FAULT takes FUNCTION[.METHOD][@CALL]=FAULT, such as invoke.4@2=hang or open=0x72");
    }
    const auto number = [&](size_t part, int base) {
      return static_cast<uint32_t>(std::strtoul(parts.str(part).c_str(), nullptr, base));
    };
    rules.push_back({parts[1], number(2, 10), number(3, 10), {number(4, 16), kTroubles.at(parts[5])}});
  }
  rules_ = std::move(rules);
  text_ = text;
}

}  // namespace fastrpc_emulator
