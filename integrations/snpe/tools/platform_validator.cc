#include "probe.h"
#include "rewording.h"
#include "tools.h"

namespace staffa::snpe {
namespace {

bool validate_runtime(const cli::Probe& probe, const std::string& title, const std::string& runtime,
                      bool tests) {
  std::string stage = "Runtime " + title + " Prerequisites";
  try {
    const Session session(probe.model(), {.runtimes = runtime});
    fmt::print("{}: Present.\n", stage);
    for (const std::string& note : split_at(session.notes(), '\n')) fmt::print("  {}\n", reworded(note));
    if (!tests) return true;
    stage = "Unit Test on the runtime " + title;
    probe.check(runtime);
    fmt::print("{}: Passed.\n", stage);
    return true;
  } catch (const std::runtime_error& error) {
    fmt::print("{}: {}.\n  {}\n", stage, stage.starts_with("Unit") ? "Failed" : "Absent",
               reworded(error.what()));
    return false;
  }
}

void validate_platform(const Arguments& arguments) {
  arguments.required("runtime");
  const std::string wanted = arguments.choice("runtime", {"all", "gpu", "dsp", "aip"});
  if (arguments.has("libVersion")) fmt::print("Library Version: Staffa {}\n", staffa_version());
  const cli::Probe probe;
  std::vector<std::string> failed;
  for (const auto& [name, title, runtime] :
       {std::array{"gpu", "GPU", "gpu"}, {"dsp", "DSP", "dsp"}, {"aip", "AIP", "AIP_FIXED8_TF"}}) {
    if ((wanted == "all" || wanted == name) &&
        !validate_runtime(probe, title, runtime, arguments.has("testRuntime")))
      failed.emplace_back(title);
  }
  std::fflush(stdout);
  if (!failed.empty()) fail("this machine does not run {}", fmt::join(failed, " or "));
}

}  // namespace

Tool platform_validator() {
  using enum Flag::Effect;
  return {{{"runtime", 1, 1, kFollowed, "gpu, dsp, aip or all"},
           {"testRuntime", 0, 0, kFollowed, "Runs a small network on it, and checks the result"},
           {"libVersion", 0, 0, kFollowed, "Prints Staffa's version"},
           {"coreVersion", 0, 0, kNone, "the core's version is not reported"},
           {"targetPath", 1, 1, kNone, "nothing is written"},
           {"debug", 0, 0, kNone, kNoLogs}},
          validate_platform};
}

}  // namespace staffa::snpe
