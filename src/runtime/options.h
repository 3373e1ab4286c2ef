// What a caller chooses for a session.
#pragma once

#include <filesystem>
#include <string>

#include "base/cores.h"
#include "base/priority.h"
#include "graph/buffer_type.h"

namespace staffa {

struct SessionOptions {
  static constexpr int kMaxThreads = 1024;

  std::string runtimes = "cpu";  // An order of preference, such as "dsp,cpu".
  int threads = 0;               // 0 is one for each big core.
  std::string performance_profile = "balanced";
  std::filesystem::path cache_folder;  // Empty for the user's.
  Priority priority = Priority::kNormal;
  std::chrono::milliseconds timeout{};  // Of a run. 0 is none.
  BufferType buffer_type = BufferType::kFloat;
  bool checks_inputs = true;
  CancelFlag cancel = nullptr;
  std::vector<CoreSpeed> cores = core_speeds();  // A test may describe another chip.
};

}  // namespace staffa
