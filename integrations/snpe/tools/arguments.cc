#include "arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>

#include "report.h"

namespace staffa::snpe {
namespace {

std::vector<std::string> names_of(const Flag& flag) { return split_at(std::string(flag.names), ' '); }
std::string with_dashes(const std::string& name) { return (name.size() > 1 ? "--" : "-") + name; }

// Scripts shorten flags, as in --output for --output_path. CLI11 knows only whole names, so each beginning
// that no other flag shares becomes a name too.
std::map<const Flag*, std::string> spellings_of(const std::vector<Flag>& flags) {
  std::map<std::string, const Flag*> owners;
  for (const Flag& flag : flags) {
    for (const std::string& name : names_of(flag)) {
      for (size_t size = 1; size < name.size(); ++size) {
        const Flag*& owner = owners.try_emplace("--" + name.substr(0, size), &flag).first->second;
        if (owner != &flag) owner = nullptr;
      }
    }
  }
  for (const Flag& flag : flags) {
    for (const std::string& name : names_of(flag)) owners[with_dashes(name)] = &flag;
  }
  std::map<const Flag*, std::string> spellings;
  for (const auto& [spelling, owner] : owners) spellings[owner] += spelling + ",";
  return spellings;
}

Given checked_use(const Flag& flag, std::vector<std::string> values) {
  const std::string name = names_of(flag)[0];
  // CLI11 gives one empty value where there was none.
  if (flag.least_values == 0) std::erase(values, "");
  if (std::ssize(values) > flag.most_values) fail<UsageError>("--{} takes no value", name);
  if (std::ssize(values) < flag.least_values)
    fail<UsageError>("--{} needs {} values", name, flag.least_values);
  if (flag.effect == Flag::kRefused) refuse_flag(name, flag.help);
  if (flag.effect == Flag::kNone) warn_of_no_effect(name, flag.help);
  return {name, std::move(values)};
}

}  // namespace

Arguments Arguments::parse(std::span<char*> words, const std::vector<Flag>& flags) {
  std::vector<Given> all;
  CLI::App app;
  app.allow_extras()->set_help_flag();
  app.option_defaults()->take_all()->configurable(false);
  const auto spellings = spellings_of(flags);
  for (const Flag& flag : flags) {
    const CLI::callback_t record = [&](const CLI::results_t& values) {
      all.push_back(checked_use(flag, values));
      return true;
    };
    app.add_option(spellings.at(&flag), record)
        ->expected(flag.least_values, flag.most_values)
        ->trigger_on_parse();
  }

  // CLI11 takes the words last first. After a bare "--flag=", it would take the next word for the value.
  std::vector<std::string> reversed;
  for (size_t at = words.size() - 1; at > 0; --at) {
    std::string word = words[at];
    // CLI11 would read -oss as -o ss.
    if (word.size() > 2 && word[0] == '-' && has_flag(flags, word.substr(1))) word.insert(0, "-");
    if (word.starts_with("--") && word.find('=') == word.size() - 1) reversed.emplace_back();
    reversed.push_back(word);
  }
  try {
    app.parse(reversed);
  } catch (const CLI::ArgumentMismatch&) {
    fail<UsageError>("{} needs a value", in_quotes(words.back()));
  }
  if (!app.remaining().empty())
    fail<UsageError>("{} is not one of this tool's flags; see --help", in_quotes(app.remaining()[0]));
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
    for (const std::string& value : values) {
      for (std::string& item : split_at(value, ','))
        items.push_back(item.erase(0, item.find_first_not_of(' ')));
    }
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

bool has_flag(const std::vector<Flag>& flags, std::string_view name) {
  return std::ranges::any_of(flags,
                             [&](const Flag& flag) { return std::ranges::count(names_of(flag), name) > 0; });
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

void print_help(std::string_view tool, const std::vector<Flag>& flags) {
  fmt::print("{}, from Staffa. It takes SNPE's flags; docs/migrating.md says what differs.\n\n", tool);
  Table rows;
  for (const Flag& flag : flags) {
    std::vector<std::string> names = names_of(flag);
    for (std::string& name : names) name = with_dashes(name);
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
