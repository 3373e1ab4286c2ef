// The one exception type of the host library. The C API turns it into a status and a message.
#pragma once

#include <stdexcept>
#include <string>

#include "base/text.h"

namespace staffa {

// The values are those of `staffa_status`.
enum class Status {
  kInvalidArgument = 1,
  kInvalidModel = 2,
  kUnsupported = 3,
  kIo = 4,
  kUnavailable = 5,
  kDevice = 6,
  kOutOfMemory = 7,
  kCancelled = 8,
  kInternal = 9,
  kTimedOut = 10,
};

class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  Status status() const { return status_; }

 private:
  Status status_;
};

template <typename... Pieces>
[[noreturn]] void fail(Status status, const Pieces&... pieces) {
  throw Error(status, concat(pieces...));
}

// Fails with kInvalidModel unless `condition` holds.
template <typename... Pieces>
void require(bool condition, const Pieces&... pieces) {
  if (!condition) fail(Status::kInvalidModel, pieces...);
}

// Runs `work`, and puts `context()` in front of any error that it raises.
template <typename Context, typename Work>
decltype(auto) with_context(const Context& context, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.status(), context(), ": ", error.what());
  }
}

}  // namespace staffa
