#include "console.h"

#include <csignal>
#include <cstdio>
#include <sstream>

#include "base/program/program.h"
#include "rewording.h"

namespace staffa::cli {
namespace {

volatile std::sig_atomic_t interrupted = 0;
bool progress_on_screen = false;

}  // namespace

std::string printable(std::string_view text) {
  std::string out;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    out += byte < 0x20 || byte == 0x7F ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return out;
}

std::vector<std::string> split_at(const std::string& text, char separator) {
  std::vector<std::string> pieces;
  std::istringstream stream(text);
  for (std::string piece; std::getline(stream, piece, separator);) pieces.push_back(piece);
  return pieces;
}

void tell(std::string_view kind, std::string_view message) {
  Progress::wipe();
  std::fputs(fmt::format("staffa: {}: {}\n", kind, reworded(message)).c_str(), stderr);
}

void stop_if_interrupted() {
  if (interrupted != 0) fail("interrupted; nothing was written");
}

// NOLINTNEXTLINE(bugprone-exception-escape): only telling can throw.
int exit_status_of(const std::function<void()>& command) noexcept {
  constexpr int kFailure = 1;
  constexpr int kWrongUsage = 2;
  // Every failure is then an error like any other, and unfinished files are removed.
  program::set_up(interrupted);
  try {
    command();
    if (std::fflush(stdout) != 0) fail("cannot write to standard output");
    return 0;
  } catch (const UsageError& error) {
    tell("error", error.what());
    return kWrongUsage;
  } catch (const std::bad_alloc&) {
    tell("error", "out of memory");
  } catch (const std::exception& error) {
    tell("error", error.what());
  }
  return kFailure;
}

Progress::Progress(std::string activity, size_t total) : activity_(std::move(activity)), total_(total) {
  show(0);
}

void Progress::show(size_t done) const {
  if (!program::errors_go_to_terminal()) return;
  constexpr size_t kBarWidth = 30;
  const size_t filled = total_ > 0 ? done * kBarWidth / total_ : 0;
  fmt::print(stderr, "\r{} [{:<{}}] {}/{}", activity_, std::string(filled, '#'), kBarWidth, done, total_);
  progress_on_screen = true;
}

void Progress::wipe() {
  if (progress_on_screen) std::fputs("\r\x1b[K", stderr);
  progress_on_screen = false;
}

}  // namespace staffa::cli
