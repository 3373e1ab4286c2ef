// The flags of one of SNPE's tools, in the order in which they were given.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "console.h"

namespace staffa::snpe {

using namespace cli;

struct Flag {
  enum Effect : uint8_t {
    kFollowed,
    kNone,     // It has no meaning here and cannot change results, so it gets a warning.
    kRefused,  // It could change them.
  };
  static constexpr int kMany = 1 << 16;

  std::string_view names;  // Spaces part them. The first stands for all, and one of a letter is a short flag.
  int least_values = 0;
  int most_values = least_values;
  Effect effect = kFollowed;
  std::string_view help;  // Or the reason why it is not followed.
};

struct Given {
  std::string name;
  std::vector<std::string> values;
};

class Arguments {
 public:
  explicit Arguments(std::vector<Given> given) : given_(std::move(given)) {}
  // `words` start with the program's name. CLI11 parses them.
  static Arguments parse(std::span<char*> words, const std::vector<Flag>& flags);

  const std::vector<Given>& all() const { return given_; }
  bool has(std::string_view name) const { return !uses(name).empty(); }
  // The values of each use.
  std::vector<std::vector<std::string>> uses(std::string_view name) const;
  // Those of every use, parted at commas too.
  std::vector<std::string> list(std::string_view name) const;
  // Of the last use.
  std::string text(std::string_view name, const std::string& fallback = "") const;
  std::string required(std::string_view name) const;
  // Fails unless it is one of `choices`, whose first is the default.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> choices) const;

 private:
  std::vector<Given> given_;
};

// Why flags of several tools have no effect.
constexpr const char* kNoLogs = "there are no logs beyond the notes and errors";
constexpr const char* kNoCache = "one file serves every chip, with no cache";

bool has_flag(const std::vector<Flag>& flags, std::string_view name);
bool is_among(std::string_view word, std::initializer_list<std::string_view> words);

void print_help(std::string_view tool, const std::vector<Flag>& flags);
void warn_of_no_effect(std::string_view flag, std::string_view reason);
[[noreturn]] void refuse_flag(std::string_view flag, std::string_view reason);

// These two take numbers above zero.
double positive_number(std::string_view flag, const std::string& text);
std::vector<int64_t> sizes_in(std::string_view flag, const std::string& text);

}  // namespace staffa::snpe
