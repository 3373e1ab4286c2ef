// Options for the platform. They are kept and have no effect: the DSP's process is always unsigned.
#pragma once

#include <string>

namespace zdl {
namespace DlSystem {

class PlatformConfig {
 public:
  // As NAME:VALUE, with ';' between them.
  bool setPlatformOptions(const std::string& options) {
    options_ = options;
    return isOptionsValid();
  }
  bool setPlatformOptionValue(const std::string& name, const std::string& value) {
    return setPlatformOptions((options_.empty() ? "" : options_ + ";") + name + ":" + value);
  }
  std::string getPlatformOptions() const { return options_; }
  bool isOptionsValid() const { return options_.empty() || options_.find(':') != std::string::npos; }

 private:
  std::string options_;
};

}  // namespace DlSystem
}  // namespace zdl
