// A network's log of times, which snpe-diagview reads.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_IDIAGLOG_HPP
#define STAFFA_SNPE_IDIAGLOG_HPP

#include "DiagLog/Options.hpp"
#include "DlSystem/DlError.hpp"
#include "DlSystem/String.hpp"
#include "staffa-zdl/diagnostics.hpp"

namespace zdl {
namespace SNPE {
class SNPE;
}

namespace DiagLog {

class IDiagLog {
 public:
  // `built` has the times of the network's build.
  IDiagLog(staffa_session* session, detail::Diagnostics built, bool times_layers)
      : session_(session), built_(std::move(built)), times_layers_(times_layers) {}

  Options getOptions() const { return options_; }
  bool setOptions(const Options& options) {
    if (is_started_) return refuse("stop it before changing its options");
    options_ = options;
    return true;
  }
  bool setDiagLogMask(const std::string& mask) {
    options_.DiagLogMask = mask;
    return true;
  }

  bool start() {
    if (is_started_) return true;
    const std::string folder = options_.LogFileDirectory.empty() ? "." : options_.LogFileDirectory;
    const std::string name = options_.LogFileName.empty() ? Options().LogFileName : options_.LogFileName;
    const uint32_t count = options_.LogFileRotateCount;
    uint32_t number = 0;
    const staffa_report* report = nullptr;
    if (!detail::succeeds(detail::library().session_describe(session_, &report)) ||
        !detail::library().choose_log_number(folder.c_str(), name.c_str(), count, &number)) {
      return false;
    }
    files_.clear();
    add_file(folder + "/" + name + ".log");
    if (count > 0) add_file(folder + "/" + name + "_" + std::to_string(number) + ".log");
    times_ = built_;
    times_.add_layers(*report, false);
    is_started_ = write();
    return is_started_;
  }

  bool stop() {
    const bool is_written = !is_started_ || write();
    is_started_ = false;
    return is_written;
  }

 private:
  friend class zdl::SNPE::SNPE;
  using Clock = std::chrono::steady_clock;

  bool is_recording() const {
    return is_started_ && options_.DiagLogMask.find("DNN_RUNTIME=OFF") == std::string::npos;
  }

  // The first run goes a layer at a time if the layers are to be timed. An extra run would not do, since an
  // application may feed an output back as an input.
  bool run_session() {
    const detail::Library& library = detail::library();
    const bool times_layers = times_layers_ && is_recording() && times_.run_count == 0;
    const staffa_report* report = nullptr;
    staffa_status status = STAFFA_OK;
    last_run_ = detail::time_of([&] {
      status = times_layers ? library.session_profile(session_, &report) : library.session_run(session_);
    });
    if (times_layers && status == STAFFA_OK) {
      times_ = built_;
      times_.add_layers(*report, true);
    }
    return detail::succeeds(status);
  }

  // `work` passes the inputs and outputs, and calls run_session.
  template <typename Work>
  bool record(const Work& work) {
    bool has_run = false;
    const detail::Duration time = detail::time_of([&] { has_run = work(); });
    if (!has_run || !is_recording()) return has_run;
    times_.inferences += time;
    times_.runs += last_run_;
    ++times_.run_count;
    // Many applications end without stopping the log or freeing the network.
    if (times_.run_count == 1 || Clock::now() - written_at_ > std::chrono::seconds(1)) write();
    return true;
  }

  void add_file(const std::string& path) {
    std::ostringstream kept;
    if (!options_.LogFileReplace) kept << std::ifstream(path, std::ios::binary).rdbuf();
    files_[path] = kept.str();
  }

  bool write() {
    written_at_ = Clock::now();
    for (const auto& entry : files_) {
      std::ofstream file(entry.first, std::ios::binary);
      file << entry.second << times_.text();
      file.close();
      if (!file) return refuse("cannot write '" + entry.first + "': " + std::strerror(errno));
    }
    return true;
  }

  static bool refuse(const std::string& cause) {
    return detail::fail(detail::Code::SNPE_DLSYSTEM_DIAGLOG_FAILURE, "the diagnostic log: " + cause);
  }

  staffa_session* session_;
  detail::Diagnostics built_;
  bool times_layers_;
  Options options_;
  bool is_started_ = false;
  std::map<std::string, std::string> files_;  // Each path, and what comes before the log there.
  detail::Diagnostics times_;
  detail::Duration last_run_{};
  Clock::time_point written_at_;
};

}  // namespace DiagLog
}  // namespace zdl

#endif
