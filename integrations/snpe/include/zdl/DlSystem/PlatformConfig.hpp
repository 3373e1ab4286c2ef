// Options for the platform. They are kept and have no effect: the DSP's process is always unsigned.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_PLATFORMCONFIG_HPP
#define STAFFA_SNPE_PLATFORMCONFIG_HPP

#include "DlSystem/DlError.hpp"

namespace zdl {
namespace DlSystem {

struct UserGLConfig {
  void* userGLContext = nullptr;
  void* userGLDisplay = nullptr;
};

struct UserGpuConfig {
  UserGLConfig userGLConfig;
};

class PlatformConfig {
 public:
  enum class PlatformType_t { UNKNOWN = 0, CPU = 1, GPU = 2, DSP = 3 };

  // As NAME:VALUE, with ';' between them.
  bool setPlatformOptions(const std::string& options) {
    options_ = options;
    return isOptionsValid() || detail::fail(ErrorCode::SNPE_CONFIG_INVALID_PARAM,
                                            "the platform options '" + options + "' are not NAME:VALUE");
  }
  bool setPlatformOptionValue(const std::string& name, const std::string& value) {
    remove_those_starting(name + ":");
    return setPlatformOptions((options_.empty() ? "" : options_ + ";") + name + ":" + value);
  }
  bool removePlatformOptionValue(const std::string& name, const std::string& value) {
    remove_those_starting(name + ":" + value + ";");
    return true;
  }
  const std::string& getPlatformOptions() const { return options_; }
  bool isOptionsValid() const { return options_.empty() || options_.find(':') != std::string::npos; }

  // The rest concerns GL buffers, which Staffa does not take. So a config never gets a platform.
  PlatformType_t getPlatformType() const { return PlatformType_t::UNKNOWN; }
  bool isValid() const { return getPlatformType() != PlatformType_t::UNKNOWN; }
  bool setUserGpuConfig(const UserGpuConfig&) { return detail::refuse_gl_buffers(); }
  bool getUserGpuConfig(UserGpuConfig&) const { return detail::refuse_gl_buffers(); }
  static void SetIsUserGLBuffer(bool is_gl_buffer) {
    if (is_gl_buffer) detail::refuse_gl_buffers();
  }
  static bool GetIsUserGLBuffer() { return false; }

 private:
  void remove_those_starting(const std::string& start) {
    std::istringstream all(options_);
    options_.clear();
    for (std::string option; std::getline(all, option, ';');) {
      if ((option + ";").compare(0, start.size(), start) != 0)
        options_ += (options_.empty() ? "" : ";") + option;
    }
  }

  std::string options_;
};

}  // namespace DlSystem
}  // namespace zdl

#endif
