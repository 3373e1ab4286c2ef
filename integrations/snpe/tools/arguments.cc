#include "arguments.h"

#include <getopt.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <sstream>

#include "report.h"

namespace staffa::snpe {
namespace {

// The flags as getopt_long wants them. It gives a flag's place among them, plus kFirstCode.
class Grammar {
 public:
  static constexpr int kFirstCode = 256;

  explicit Grammar(const std::vector<Flag>& flags) {
    for (size_t i = 0; i < flags.size(); ++i) {
      const int code = kFirstCode + static_cast<int>(i);
      const int value = flags[i].least_values > 0
                            ? required_argument
                            : (flags[i].most_values > 0 ? optional_argument : no_argument);
      for (const std::string& name : split_at(std::string(flags[i].names), ' ')) {
        if (name.size() > 1) long_flags_.push_back({names_.emplace_back(name).c_str(), value, nullptr, code});
        if (name.size() > 1) continue;
        letters_ += value == required_argument ? name + ":" : name;
        letter_codes_[name[0]] = code;
      }
    }
    long_flags_.emplace_back();
  }

  int next(std::span<char*> words) const {
    const int code = getopt_long(static_cast<int>(words.size()), words.data(), letters_.c_str(),
                                 long_flags_.data(), nullptr);
    return letter_codes_.contains(code) ? letter_codes_.at(code) : code;
  }

 private:
  std::deque<std::string> names_;
  std::vector<option> long_flags_;
  std::string letters_ = "+:";  // Stop at the first word that is no flag, and print nothing.
  std::map<int, int> letter_codes_;
};

std::string first_name(const Flag& flag) { return std::string(flag.names.substr(0, flag.names.find(' '))); }

}  // namespace

Arguments Arguments::parse(std::span<char*> words, const std::vector<Flag>& flags) {
  const Grammar grammar(flags);
  std::vector<Given> all;
  for (size_t at = 1; at < words.size(); at = optind) {
    const int code = grammar.next(words);
    if (code == ':') fail<UsageError>("{} needs a value", in_quotes(words[at]));
    if (code < Grammar::kFirstCode)
      fail<UsageError>("{} is not one of this tool's flags; see --help", in_quotes(words[at]));
    const Flag& flag = flags[code - Grammar::kFirstCode];
    Given given{first_name(flag)};
    if (optarg != nullptr) given.values.emplace_back(optarg);
    while (std::ssize(given.values) < flag.most_values && optind < std::ssize(words) && *words[optind] != '-')
      given.values.emplace_back(words[optind++]);
    if (std::ssize(given.values) < flag.least_values)
      fail<UsageError>("--{} needs {} values", given.name, flag.least_values);
    if (flag.effect == Flag::kRefused) refuse_flag(given.name, flag.help);
    if (flag.effect == Flag::kNone) warn_of_no_effect(given.name, flag.help);
    all.push_back(std::move(given));
  }
  return Arguments(std::move(all));
}

std::vector<std::vector<std::string>> Arguments::uses(std::string_view name) const {
  std::vector<std::vector<std::string>> found;
  for (const Given& given : given_) {
    if (given.name == name) found.push_back(given.values);
  }
  return found;
}

std::vector<std::string> Arguments::list(std::string_view name) const {
  std::vector<std::string> items;
  for (const std::vector<std::string>& values : uses(name)) {
    for (const std::string& value : values)
      std::ranges::copy(split_at(value, ','), std::back_inserter(items));
  }
  return items;
}

std::string Arguments::text(std::string_view name, const std::string& fallback) const {
  const auto found = uses(name);
  return found.empty() || found.back().empty() ? fallback : found.back()[0];
}

std::string Arguments::required(std::string_view name) const {
  if (text(name).empty()) fail<UsageError>("--{} is required; see --help", name);
  return text(name);
}

std::string Arguments::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  std::string given = text(name, std::string(*choices.begin()));
  if (std::ranges::count(choices, given) == 0)
    fail<UsageError>("--{} is one of {}, not {}", name, fmt::join(choices, ", "), in_quotes(given));
  return given;
}

void print_help(std::string_view tool, const std::vector<Flag>& flags) {
  fmt::print("{}, from Staffa. It takes SNPE's flags; docs/migrating.md says what differs.\n\n", tool);
  Table rows;
  for (const Flag& flag : flags) {
    std::vector<std::string> names = split_at(std::string(flag.names), ' ');
    for (std::string& name : names) name.insert(0, name.size() > 1 ? "--" : "-");
    const char* verdict =
        flag.effect == Flag::kRefused ? "Refused: " : (flag.effect == Flag::kNone ? "No effect: " : "");
    rows.push_back({fmt::format("{}", fmt::join(names, ", ")), verdict + std::string(flag.help)});
  }
  print_table(rows);
}

void warn_of_no_effect(std::string_view flag, std::string_view reason) {
  tell("warning", fmt::format("--{} has no effect: {}", flag, reason));
}

void refuse_flag(std::string_view flag, std::string_view reason) {
  fail<UsageError>("--{} could change the results, and is not supported: {}", flag, reason);
}

std::vector<std::string> split_at(const std::string& text, char separator) {
  std::vector<std::string> items;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream >> std::ws, item, separator);) items.push_back(item);
  return items;
}

double positive_number(std::string_view flag, const std::string& text) {
  constexpr double kMost = INT32_MAX;
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (*end != '\0' || !(number > 0 && number <= kMost))
    fail<UsageError>("--{} takes a number above 0, not {}", flag, in_quotes(text));
  return number;
}

std::vector<int64_t> sizes_in(std::string_view flag, const std::string& text) {
  std::vector<int64_t> sizes;
  for (const std::string& item : split_at(text, ',')) {
    const double size = positive_number(flag, item);
    if (size != std::floor(size)) fail<UsageError>("--{} takes whole numbers, not {}", flag, in_quotes(text));
    sizes.push_back(static_cast<int64_t>(size));
  }
  if (sizes.empty()) fail<UsageError>("--{} needs a number", flag);
  return sizes;
}

}  // namespace staffa::snpe
