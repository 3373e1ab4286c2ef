#include <algorithm>

#include "container.h"
#include "files/result_folder.h"
#include "report.h"
#include "tools.h"

namespace staffa::snpe {
namespace {

// A spreadsheet would take a name that starts with one of these for a formula.
std::string as_csv(const Table& rows) {
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    std::vector<std::string> cells;
    for (const std::string& cell : row) {
      std::string& quoted = cells.emplace_back(cell.find_first_of("=+-@") == 0 ? "\"'" : "\"");
      for (const char c : printable(cell)) quoted.append(c == '"' ? 2 : 1, c);
      quoted += '"';
    }
    text += fmt::format("{}\n", fmt::join(cells, ","));
  }
  return text;
}

Table port_rows(const char* title, Ports ports) {
  Table rows = {{title, "Dimensions", "Type", "Encoding"}};
  for (const staffa_port* port : ports) {
    const staffa_encoding* codes = port->encoding;
    rows.push_back({port->name, shape_text(*port), staffa_type_name(port->type),
                    codes != nullptr ? fmt::format("bitwidth {}, scale {}, offset {}", codes->bits,
                                                   codes->scales[0], -codes->zero_points[0])
                                     : ""});
  }
  return rows;
}

// The layers have the numbers that snpe-diagview gives them.
Table layer_rows(const Model& model) {
  Session session(model, {.runtimes = "cpu", .threads = 1});
  const staffa_report& report = session.describe();
  Table rows = {{"Id", "Name", "Type", "Inputs", "Outputs", "Bits", "MACs"}};
  for (const staffa_node_report* node : nodes_of(report)) {
    if (node->is_conversion != 0) continue;
    rows.push_back({std::to_string(rows.size() - 1), node->name, node->op,
                    fmt::format("{}", fmt::join(std::span(node->inputs, node->input_count), " ")),
                    node->output, std::to_string(node->output_bits), std::to_string(node->macs)});
  }
  rows.push_back({"", "Total MACs per inference", "", "", "", "", std::to_string(report.macs)});
  return rows;
}

void show_container(const Arguments& arguments) {
  const Options options{.model = arguments.required("input_dlc"),
                        .udo_libraries = arguments.list("udo_package_path")};
  check_result_path("--save", arguments.text("save"), {options.model});
  const Model model = open_container(options);
  std::vector<Table> tables = {port_rows("Input Name", model.inputs()),
                               port_rows("Output Name", model.outputs())};
  if (std::ranges::all_of(model.inputs(), [](const staffa_port* input) { return has_fixed_shape(*input); }))
    tables.push_back(layer_rows(model));
  tables.push_back({{"Weights", bytes_text(model.info().weight_bytes)},
                    {"Model Version", model.metadata("dlc.model-version").value_or("N/A")},
                    {"Model Copyright", model.metadata("dlc.model-copyright").value_or("N/A")}});
  std::string file;
  for (const Table& rows : tables) {
    print_table(rows);
    fmt::print("\n");
    file += as_csv(rows) + "\n";
  }
  if (arguments.has("save")) write_result(arguments.required("save"), file);
}

}  // namespace

Tool dlc_info() {
  return {{{"input_dlc i", 1, 1, Flag::kFollowed, "A model, in any format"},
           {"save s", 1, 1, Flag::kFollowed, "Also writes the tables as CSV"},
           {"udo_package_path", 1, 1, Flag::kFollowed, "Registration libraries of user-defined operators"},
           {"display_all_encodings d", 0, 0, Flag::kNone, "only those of the inputs and outputs are shown"},
           {"memory m", 0, 0, Flag::kNone, "only the size of the weights is shown"}},
          show_container};
}

}  // namespace staffa::snpe
