// The diagnostic log, which IDiagLog and snpe-net-run write. It is the text that snpe-diagview prints.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <string>

#include "staffa-zdl/c_api.hpp"

namespace zdl {
namespace detail {

using Duration = std::chrono::duration<double, std::micro>;

template <typename Work>
Duration time_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::steady_clock::now() - start;
}

class Diagnostics {
 public:
  // A log's first line.
  static const char* mark() { return "Staffa's diagnostic log, format 1"; }

  // From a profile, or else from a description, which has no times.
  void add_layers(const staffa_report& report, bool are_timed) {
    is_emulated_ = report.is_emulated != 0;
    size_t index = 0;
    for (size_t i = 0; are_timed && i < report.node_count; ++i) {
      const staffa_node_report& node = *report.nodes[i];
      if (node.is_conversion != 0) continue;
      const Duration time(1000 * node.milliseconds);
      const bool is_on_dsp = runs_on(node, "dsp");
      if (is_on_dsp) on_dsp_ += std::chrono::microseconds(rounded(time));
      layers_ += entry(std::to_string(index++), time,
                       is_on_dsp ? " : DSP" : (runs_on(node, "gpu") ? " : GPU" : " : CPU"));
    }
  }

  std::string text() const {
    const auto count = static_cast<double>(std::max<int64_t>(run_count, 1));
    const Duration unmeasured(0);
    std::string all = mark();
    all +=
        "\nA time of 0 was not measured. Those of the layers, and their sum on the DSP, come from one run of "
        "a layer at a time.\n";
    if (is_emulated_) all += "The DSP ran under QEMU, so these are not a device's times.\n";
    all += heading("Dnn Runtime Load/Deserialize/Create/De-Init Statistics", 50);
    all += entry("Load", load);
    all += entry("Deserialize", unmeasured);
    all += entry("Create", create);
    all += entry("Init", load + create + prepare);
    all += entry("De-Init", release);
    all += entry("Create Network(s)", prepare);
    all += heading("Average SNPE Statistics", 30);
    all += entry("Total Inference Time", inferences / count);
    all += entry("Forward Propagate Time", runs / count);
    all += entry("RPC Execute Time", on_dsp_);
    all += entry("Snpe Accelerator Time", unmeasured);
    all += entry("Accelerator Time", unmeasured);
    all += entry("Misc Accelerator Time", unmeasured);
    return all + heading("Layer Times", 15) + layers_;
  }

  Duration load{};
  Duration create{};
  Duration prepare{};
  Duration release{};
  Duration inferences{};  // Of all runs, with the passing of their inputs.
  Duration runs{};
  int64_t run_count = 0;

 private:
  static bool runs_on(const staffa_node_report& node, const char* kind) {
    return node.runtime != nullptr && std::strncmp(node.runtime, kind, std::strlen(kind)) == 0;
  }
  static int64_t rounded(Duration time) { return std::llround(time.count()); }
  static std::string heading(const std::string& title, size_t dashes) {
    return "\n" + title + ":\n" + std::string(dashes, '-') + "\n";
  }
  static std::string entry(const std::string& label, Duration time, const char* runtime = "") {
    return label + ": " + std::to_string(rounded(time)) + " us" + runtime + "\n";
  }

  bool is_emulated_ = false;
  Duration on_dsp_{};
  std::string layers_;
};

}  // namespace detail
}  // namespace zdl
