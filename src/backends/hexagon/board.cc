#include "backends/hexagon/board.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/files.h"
#include "base/host.h"
#include "base/paths.h"
#include "base/system.h"

namespace staffa::hexagon {
namespace {

namespace fs = std::filesystem;

constexpr std::array kDspNodes = {"dev/fastrpc-cdsp", "dev/fastrpc-cdsp-secure", "dev/adsprpc-smd"};
constexpr std::array kHeapNodes = {"dev/dma_heap/system", "dev/ion"};
constexpr const char* kShell = "fastrpc_shell_unsigned_3";

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

void check_nodes(const fs::path& root, std::span<const char* const> names, std::string_view remedy,
                 std::vector<std::string>& problems) {
  if (std::ranges::any_of(names, [&](const char* name) { return may_read(root / name); })) return;
  const auto found = std::ranges::find_if(names, [&](const char* name) { return is_there(root / name); });
  problems.push_back(found == names.end()
                         ? concat(text_of(root / names[0]), " is missing: ", remedy)
                         : concat("this user may not open ", text_of(root / *found),
                                  ": join its group, or add a udev rule that grants access"));
}

bool holds_shell(const fs::path& folder) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
       !error && entry != fs::end(entry); entry.increment(error)) {
    if (entry->path().filename() == kShell) return true;
  }
  return false;
}

}  // namespace

bool is_snapdragon(const fs::path& root) try {
  return is_android() ||
         std::ranges::any_of(kDspNodes, [&](const char* name) { return is_there(root / name); }) ||
         read_file(root / "sys/firmware/devicetree/base/compatible").text().find("qcom,") !=
             std::string::npos;
} catch (const Error&) {
  return false;
}

std::vector<std::string> board_problems(const fs::path& root) {
  std::vector<std::string> problems;
  if (is_android() || kIsWindows) return problems;
  check_nodes(root, kDspNodes,
              "start the DSP's firmware (see /sys/class/remoteproc), or give the node to this container",
              problems);
  check_nodes(root, kHeapNodes, "the kernel needs CONFIG_DMABUF_HEAPS_SYSTEM, and a container needs the node",
              problems);
  const bool in_default_folder =
      std::ranges::any_of(std::array{"usr/lib/dsp", "usr/lib/rfsa", "vendor/dsp", "dsp"},
                          [&](const char* folder) { return holds_shell(root / folder); });
  if (in_default_folder) return problems;
  if (!holds_shell(root / "usr/share/qcom")) {
    problems.push_back(concat(kShell,
                              " is not under /usr/lib/dsp or /usr/share/qcom: install the board's DSP ",
                              "binaries, of the firmware's version. ADSP_LIBRARY_PATH does not apply to it"));
  } else if (!is_there(root / "usr/share/qcom/conf.d")) {
    problems.push_back(concat("/usr/share/qcom/conf.d is missing, so FastRPC cannot find this board's ",
                              kShell, ": install the configuration that comes with its DSP binaries"));
  }
  return problems;
}

}  // namespace staffa::hexagon
