#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/program/program.h"
#include "checkup/checkup.h"
#include "console.h"
#include "options.h"
#include "probe.h"
#include "report.h"

namespace staffa::cli {
namespace {

constexpr std::array<std::string_view, 7> kCheckedRuntimes = {"cpu",      "cpu-fp32", "gpu",    "gpu-fp16",
                                                              "gpu-fp32", "dsp",      "dsp-hvx"};

std::vector<std::string> runtimes_to_check(std::string list) {
  if (list.empty()) return {kCheckedRuntimes.begin(), kCheckedRuntimes.end()};
  std::erase(list, ' ');
  std::vector<std::string> names = split_at(list + ',', ',');
  for (const std::string& name : names) {
    if (std::ranges::count(kCheckedRuntimes, name) == 0)
      fail<UsageError>("--runtime takes {}, not {}", fmt::join(kCheckedRuntimes, ", "), in_quotes(name));
  }
  return names;
}

// It leaves out the machine's name, since the report is made to be passed on.
Json describe_system() {
  const program::SystemNames names = program::system_names();
  Json system = {{"kernel", names.kernel}, {"machine", names.machine}};
  if (std::string chip; std::getline(std::ifstream("/sys/devices/soc0/machine"), chip)) system["soc"] = chip;
  for (const char* variable :
       {"LD_LIBRARY_PATH", "ADSP_LIBRARY_PATH", "DSP_LIBRARY_PATH", "STAFFA_DSP", "STAFFA_DSP_ARCH"}) {
    if (const char* value = std::getenv(variable)) system[variable] = value;
  }
  return system;
}

Json describe_dsp(const staffa_dsp_info& info) {
  const auto known = [](auto number) { return number != 0 ? Json(number) : Json(); };
  const auto found = [](const char* path) { return *path != '\0' ? Json(path) : Json(); };
  Json forms = Json::object();
  for (const staffa_matrix_form* form : std::span(info.matrix_forms, info.matrix_form_count))
    forms[form->name] = form->is_right != 0 ? "right" : "wrong";
  return {{"emulated", info.is_emulated != 0},
          {"architecture", known(info.architecture)},
          {"hvx_units", known(info.hvx_units)},
          {"vtcm_bytes", info.architecture != 0 ? Json(info.vtcm_bytes) : Json()},
          {"vtcm_page_bytes", known(info.vtcm_page_bytes)},
          {"uses_matrix_unit", info.uses_matrix_unit != 0},
          {"matrix_unit", found(info.matrix_unit)},
          {"matrix_forms", forms},
          {"fastrpc", found(info.fastrpc)},
          {"skel", found(info.skel)},
          {"paths_tried", std::vector<std::string>(info.tried, info.tried + info.tried_count)}};
}

Json check_runtime(const Probe& probe, const std::string& name) {
  try {
    return {{"name", name}, {"status", "ok"}, {"notes", split_at(probe.check(name), '\n')}};
  } catch (const std::runtime_error& error) {
    const auto* own = dynamic_cast<const Exception*>(&error);
    const bool is_absent = own != nullptr && own->status() == STAFFA_UNAVAILABLE;
    return {{"name", name}, {"status", is_absent ? "unavailable" : "failed"}, {"problem", error.what()}};
  }
}

void examine_thoroughly(const std::string& name, Json& finding) {
  std::string problem;
  try {
    if (const size_t failures = add_checkup(name, finding); failures > 0)
      problem = fmt::format("{} failed; send this report", count_of(failures, "check"));
  } catch (const Exception& error) {
    problem = error.what();
  }
  if (!problem.empty() && finding["status"] == "ok")
    finding.update({{"status", "failed"}, {"problem", problem}});
}

void print_facts(std::string_view title, const Json& facts) {
  Table rows;
  for (const auto& [key, value] : facts.items()) {
    const size_t first = rows.size();
    const Json items = value.is_structured() ? value : Json::array({value});
    for (const auto& [name, item] : items.items()) {
      const std::string text =
          item.is_string() ? item.get<std::string>() : (item.is_null() ? "not found" : item.dump());
      rows.push_back(
          {rows.size() == first ? key : "", value.is_object() ? fmt::format("{}: {}", name, text) : text});
    }
  }
  fmt::print("{}\n", title);
  print_table(rows);
  fmt::print("\n");
}

void print_findings(const Json& findings) {
  print_facts(fmt::format("Staffa {}", staffa_version()), findings["system"]);
  if (findings.contains("dsp")) print_facts("DSP", findings["dsp"]);
  for (const Json& runtime : findings["runtimes"]) {
    fmt::print("{}: {}\n", runtime["name"].get<std::string>(), runtime["status"].get<std::string>());
    for (const std::string& line : runtime.value("notes", split_at(runtime.value("problem", ""), '\n')))
      fmt::print("  {}\n", printable(line));
  }
}

}  // namespace

void doctor(const Options& options) {
  const std::vector<std::string> names = runtimes_to_check(options.runtime);
  // Before the DSP is opened, which adds to the search path.
  Json findings = {{"version", staffa_version()}, {"system", describe_system()}};
  std::optional<Dsp> dsp;
  if (std::ranges::count(names, "dsp") > 0)
    findings["dsp"] = describe_dsp(dsp.emplace(Dsp::examine()).info());

  const Probe probe;
  std::vector<std::string> at_fault;
  for (const std::string& name : names) {
    const char* problem = is_on_dsp(name) && dsp ? dsp->info().problem : nullptr;
    Json finding = problem != nullptr ? Json{{"name", name}, {"status", "unavailable"}, {"problem", problem}}
                                      : check_runtime(probe, name);
    if (options.thorough && finding["status"] != "unavailable") examine_thoroughly(name, finding);
    // Many a board has no OpenCL, and many a GPU no halves.
    const bool may_be_absent = options.runtime.empty() && name.starts_with("gpu");
    if (finding["status"] == "failed" || (finding["status"] != "ok" && !may_be_absent))
      at_fault.push_back(name);
    findings["runtimes"].push_back(finding);
  }
  findings["ok"] = at_fault.empty();
  options.json || options.thorough ? print_json(findings) : print_findings(findings);
  std::fflush(stdout);
  if (!at_fault.empty()) fail("this machine does not run {}", fmt::join(at_fault, " or "));
}

}  // namespace staffa::cli
