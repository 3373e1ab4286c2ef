// Tells whether a runtime works on this machine.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_PLATFORMVALIDATOR_HPP
#define STAFFA_SNPE_PLATFORMVALIDATOR_HPP

#include "staffa-zdl/handles.hpp"

namespace zdl {
namespace SNPE {

class PlatformValidator {
 public:
  void setRuntime(DlSystem::Runtime_t runtime) { runtime_ = runtime; }

  // Both open the runtime.
  bool isRuntimeAvailable() const { return detail::open_runtime(runtime_) != nullptr; }
  bool runtimeCheck() const { return isRuntimeAvailable(); }

  // Staffa's description of the hardware; empty when the runtime does not open.
  std::string getCoreVersion() const {
    const detail::Owned<staffa_session> session = detail::open_runtime(runtime_);
    return session != nullptr ? detail::library().session_get_hardware(session.get()) : "";
  }
  std::string getLibVersion() const { return std::string("staffa-") + detail::library().version(); }

 private:
  DlSystem::Runtime_t runtime_ = DlSystem::Runtime_t::CPU;
};

}  // namespace SNPE
}  // namespace zdl

#endif
