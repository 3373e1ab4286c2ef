#include "diagnostics.h"
#include "files/file.h"
#include "files/result_folder.h"
#include "report.h"
#include "tools.h"

namespace staffa::snpe {
namespace {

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
    if (!read_file(path).starts_with(Diagnostics::mark()))
      fail("Staffa's snpe-net-run did not write it, and the format of SNPE's own logs is not known");
    return read_lines(path);
  });
  for (const std::string& line : lines) fmt::print("{}\n", printable(line));
  if (arguments.has("output")) write_result(arguments.required("output"), as_table(lines));
}

}  // namespace

Tool diagview() {
  return {{{"input_log", 1, 1, Flag::kFollowed, "A log of snpe-net-run's, or of an application's"},
           {"output", 1, 1, Flag::kFollowed, "Also writes it as CSV"}},
          show_log};
}

}  // namespace staffa::snpe
