// How the command talks: results on standard output; progress, notes and errors on standard error.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace staffa::cli {

// Ends the command with status 2. Any other exception ends it with 1.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename Error = std::runtime_error, typename... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Error(fmt::format(format, std::forward<Arguments>(arguments)...));
}

// Runs `work`, and puts `context` in front of any error that it raises.
template <typename Work>
decltype(auto) with_context(const std::string& context, const Work& work) {
  try {
    return work();
  } catch (const std::runtime_error& error) {
    fail("{}: {}", context, error.what());
  }
}

// Control characters, which a terminal would obey, written as \xNN.
std::string printable(std::string_view text);
inline std::string in_quotes(std::string_view text) { return "'" + printable(text) + "'"; }

// A separator at the very end starts no further piece.
std::vector<std::string> split_at(const std::string& text, char separator);

// "1 file", "2 files".
inline std::string count_of(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// Prints "staffa: KIND: MESSAGE", reworded.
void tell(std::string_view kind, std::string_view message);

// After the first Ctrl-C or SIGTERM, `stop_if_interrupted` fails, so that unfinished files are removed.
// A second one ends the process at once.
void stop_if_interrupted();

// Runs a whole command, and tells of any error. Gives 0, 1 for a failure or 2 for wrong usage.
int exit_status_of(const std::function<void()>& command) noexcept;

// A counter on a terminal; silent elsewhere. It wipes its line when it ends.
class Progress {
 public:
  Progress(std::string activity, size_t total);
  ~Progress() { wipe(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void show(size_t done) const;
  static void wipe();

 private:
  std::string activity_;
  size_t total_;
};

}  // namespace staffa::cli
