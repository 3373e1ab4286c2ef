// The log that snpe-net-run writes and snpe-diagview reads. It is the text that the latter prints.
#pragma once

#include <chrono>

#include "staffa/staffa.hpp"

namespace staffa::snpe {

using Duration = std::chrono::duration<double, std::micro>;

template <typename Work>
Duration time_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::steady_clock::now() - start;
}

struct Diagnostics {
  // From a profile, or else from a description, which has no times.
  void add_layers(const staffa_report& report, bool are_timed);
  std::string text() const;

  Duration load{};
  Duration create{};
  Duration prepare{};
  Duration release{};
  Duration inferences{};  // Of all runs, with the reading of their inputs.
  Duration runs{};
  int64_t run_count = 0;

  bool is_emulated = false;
  int64_t dsp_microseconds = 0;
  std::string layers;
};

}  // namespace staffa::snpe
