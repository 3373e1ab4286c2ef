#include "report.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "console.h"

namespace staffa::cli {

bool has_fixed_shape(const staffa_port& port) {
  return port.rank >= 0 && std::count(port.shape, port.shape + port.rank, -1) == 0;
}

std::string shape_text(const staffa_port& port) {
  if (port.rank < 0) return "[...]";
  std::vector<std::string> sizes;
  for (int32_t d = 0; d < port.rank; ++d) {
    const std::string name = printable(port.dimension_names[d]);
    sizes.push_back(port.shape[d] >= 0 ? std::to_string(port.shape[d]) : (name.empty() ? "?" : name));
  }
  return fmt::format("[{}]", fmt::join(sizes, ", "));
}

std::string bytes_text(uint64_t bytes) {
  const double kibibytes = static_cast<double>(bytes) / 1024;
  return kibibytes < 1024 ? fmt::format("{:.1f} KiB", kibibytes)
                          : fmt::format("{:.1f} MiB", kibibytes / 1024);
}

std::string runtimes_used(const staffa_report& report, const std::string& fallback) {
  std::vector<std::string_view> names;
  for (const staffa_node_report* node : nodes_of(report)) {
    if (node->runtime != nullptr && std::ranges::count(names, node->runtime) == 0) {
      names.emplace_back(node->runtime);
    }
  }
  if (names.empty()) return fallback.empty() ? "cpu" : fallback;
  return fmt::format("{}", fmt::join(names, ","));
}

void note_refusals(const staffa_report& report) {
  static bool has_told = false;
  if (report.dsp_matrix_refusals > 0 && !std::exchange(has_told, true))
    tell("note", "the DSP did not grant its matrix unit, so HVX did the work. The results are the same");
}

void add_memory_figures(Json& object, const staffa_dsp_memory& memory) {
  if (memory.modelled_cycles == 0) return;
  for (const StallCause& cause : kStallCauses) object["stalls"][cause.key] = memory.*cause.cycles;
  object["ddr_bytes"] = memory.ddr_bytes;
  object["modelled_cycles"] = memory.modelled_cycles;
}

void add_gpu_work(Json& object, const staffa_gpu_work& work) {
  if (work.launches == 0) return;
  object["gpu"] = {{"launches", work.launches},
                   {"work_items", work.work_items},
                   {"bytes_read", work.bytes_read},
                   {"bytes_written", work.bytes_written}};
}

void add_nodes(Json& object, const staffa_report& report, bool with_costs) {
  add_gpu_work(object, report.gpu_work);
  object["nodes"] = Json::array();
  object["conversions"] = Json::array();
  for (const staffa_node_report* node : nodes_of(report)) {
    Json entry = {{"name", node->name}, {"op", node->op}};
    if (node->is_conversion == 0) {
      entry["runtime"] = node->runtime != nullptr ? Json(node->runtime) : Json();
      entry["reason"] = node->reason;
      entry["fixed_point"] = node->is_fixed_point != 0;
      entry["macs"] = node->macs;
    }
    if (*node->method != 0) entry["method"] = node->method;
    if (*node->method_reason != 0) entry["method_reason"] = node->method_reason;
    if (with_costs) entry["ms"] = node->milliseconds;
    if (with_costs) entry["bytes"] = node->bytes;
    if (node->dsp_packets > 0) entry["packets"] = node->dsp_packets;
    if (node->dsp_packets > 0 && node->macs > 0) {
      entry["mac_per_packet"] = static_cast<double>(node->macs) / static_cast<double>(node->dsp_packets);
    }
    if (node->dsp_issue_cycles > 0) entry["issue_cycles"] = node->dsp_issue_cycles;
    if (node->dsp_matrix_multiplies > 0) entry["matrix_multiplies"] = node->dsp_matrix_multiplies;
    if (node->dsp_matrix_stores > 0) entry["matrix_stores"] = node->dsp_matrix_stores;
    if (node->dsp_cycles > 0) entry["cycles"] = node->dsp_cycles;
    add_memory_figures(entry, node->dsp_memory);
    add_gpu_work(entry, node->gpu_work);
    object[node->is_conversion != 0 ? "conversions" : "nodes"].push_back(std::move(entry));
  }
}

void print_json(const Json& object) {
  Progress::wipe();
  fmt::print("{}\n", object.dump(2, ' ', false, Json::error_handler_t::replace));
}

void print_table(const Table& rows, size_t first_number) {
  Progress::wipe();
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], printable(row[i]).size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::string gap(widths[i] - cell.size(), ' ');
      line.append("  ").append(i < first_number ? cell + gap : gap + cell);
    }
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

}  // namespace staffa::cli
