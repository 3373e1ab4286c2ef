// The runtimes that a user can name, and the backend behind each.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "runtime/options.h"

namespace staffa {

struct Runtime {
  std::string name;
  udo::Core core;
  bool float_only = false;  // It runs quantised nodes in float32, with their weights widened.
  std::unique_ptr<Backend> backend;
  std::unique_ptr<Backend> converter;  // For a backend that does not work in the host's memory.

  Backend& host() const { return converter != nullptr ? *converter : *backend; }
};

// Checks a wanted number of threads, and gives the usable cores for 0.
int thread_count(int wanted);

struct RuntimeList {
  // A runtime that is not available is left out, with a note; if none is, that is an error.
  static RuntimeList open(const SessionOptions& options);

  std::vector<Runtime> runtimes;
  std::vector<std::string> notes;  // What the user should know: emulation, and what was left out.
};

}  // namespace staffa
