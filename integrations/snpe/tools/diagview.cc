#include <cmath>

#include "diagnostics.h"
#include "files/file.h"
#include "files/result_folder.h"
#include "report.h"
#include "tools.h"

namespace staffa::snpe {
namespace {

constexpr std::string_view kLogMark = "Staffa's diagnostic log, format 1";

std::string snpe_runtime(const char* name) {
  const std::string_view runtime = name != nullptr ? name : "cpu";
  return runtime.starts_with("gpu") ? "GPU" : (runtime.starts_with("dsp") ? "DSP" : "CPU");
}

// A line is a heading that ends with a colon, or "LABEL: TIME us", with " : RUNTIME" after that of a layer.
std::string as_table(std::span<const std::string> lines) {
  std::string table = "Section,Label,Microseconds,Runtime\n";
  std::string section;
  for (const std::string& line : lines) {
    if (line.ends_with(':')) section = line.substr(0, line.size() - 1);
    const size_t colon = line.find(": ");
    const size_t unit = line.find(" us");
    if (section.empty() || colon == std::string::npos || unit == std::string::npos || unit < colon) continue;
    const std::string runtime = line.substr(std::min(line.size(), unit + std::string_view(" us : ").size()));
    table += fmt::format("{},{},{},{}\n", section, line.substr(0, colon),
                         line.substr(colon + 2, unit - colon - 2), runtime);
  }
  return table;
}

void show_log(const Arguments& arguments) {
  const std::string path = arguments.required("input_log");
  check_result_path("--output", arguments.text("output"), {path});
  const std::vector<std::string> lines = with_context("log " + in_quotes(path), [&] {
    if (!read_file(path).starts_with(kLogMark))
      fail("Staffa's snpe-net-run did not write it, and the format of SNPE's own logs is not known");
    return read_lines(path);
  });
  for (const std::string& line : lines) fmt::print("{}\n", printable(line));
  if (arguments.has("output")) write_result(arguments.required("output"), as_table(lines));
}

}  // namespace

void Diagnostics::add_layers(const staffa_report& report, bool are_timed) {
  is_emulated = report.is_emulated != 0;
  size_t index = 0;
  for (const staffa_node_report* node : nodes_of(report)) {
    if (!are_timed || node->is_conversion != 0) continue;
    const int64_t time = std::llround(1000 * node->milliseconds);
    dsp_microseconds += snpe_runtime(node->runtime) == "DSP" ? time : 0;
    layers += fmt::format("{}: {} us : {}\n", index++, time, snpe_runtime(node->runtime));
  }
}

std::string Diagnostics::text() const {
  const auto count = static_cast<double>(std::max<int64_t>(run_count, 1));
  return fmt::format(
      R"({}
A time of 0 was not measured. Those of the layers, and their sum on the DSP, come from one run of a layer at a time.
{}
Dnn Runtime Load/Deserialize/Create/De-Init Statistics:
--------------------------------------------------
Load: {:.0f} us
Deserialize: 0 us
Create: {:.0f} us
Init: {:.0f} us
De-Init: {:.0f} us
Create Network(s): {:.0f} us

Average SNPE Statistics:
------------------------------
Total Inference Time: {:.0f} us
Forward Propagate Time: {:.0f} us
RPC Execute Time: {} us
Snpe Accelerator Time: 0 us
Accelerator Time: 0 us
Misc Accelerator Time: 0 us

Layer Times:
---------------
{})",
      kLogMark, is_emulated ? "The DSP ran under QEMU, so these are not a device's times.\n" : "",
      load.count(), create.count(), (load + create + prepare).count(), release.count(), prepare.count(),
      inferences.count() / count, runs.count() / count, dsp_microseconds, layers);
}

Tool diagview() {
  return {{{"input_log", 1, 1, Flag::kFollowed, "A log of snpe-net-run's"},
           {"output", 1, 1, Flag::kFollowed, "Also writes it as CSV"}},
          show_log};
}

}  // namespace staffa::snpe
