// The registry: the runtimes that a user can name, and the backend behind each. Nothing else knows a backend
// by more than its interface.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "backends/device.h"
#include "runtime/options.h"

namespace staffa {

struct Runtime {
  std::string name;
  udo::Core core;
  bool float_only = false;  // It runs quantised nodes in float32, with their weights widened.
  std::unique_ptr<Backend> backend;
  BackendTraits traits = backend->traits();
  std::unique_ptr<Backend> converter;  // For a backend that does not work in the host's memory.

  Backend& host() const { return converter != nullptr ? *converter : *backend; }
};

// The device behind the runtime dsp.
const Device& dsp_device();

// Checks a wanted number of threads, and gives the usable cores for 0.
int thread_count(int wanted);

struct RuntimeList {
  // A runtime that is not available is left out, with a note; if none is, that is an error.
  // The stores outlive the list.
  static RuntimeList open(const SessionOptions& options, WeightStores& stores);

  std::vector<Runtime> runtimes;
  std::vector<std::string> notes;  // What the user should know: emulation, and what was left out.
  CoreSet cores;                   // Where the caller's thread is held during a run, if there are any.
};

}  // namespace staffa
