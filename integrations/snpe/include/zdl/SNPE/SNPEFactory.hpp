// What concerns the whole library.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_SNPEFACTORY_HPP
#define STAFFA_SNPE_SNPEFACTORY_HPP

#include "DlSystem/DlVersion.hpp"
#include "DlSystem/ITensorFactory.hpp"
#include "DlSystem/IUserBufferFactory.hpp"
#include "SNPE/SNPE.hpp"

namespace zdl {
namespace SNPE {

class SNPEFactory {
 public:
  // It opens the runtime, whatever the option. getLastErrorString() says why one is not available.
  static bool isRuntimeAvailable(DlSystem::Runtime_t runtime,
                                 DlSystem::RuntimeCheckOption_t = DlSystem::RuntimeCheckOption_t::DEFAULT) {
    return detail::open_runtime(runtime) != nullptr;
  }
  static bool isGLCLInteropSupported() { return detail::refuse_gl_buffers(); }

  static DlSystem::ITensorFactory& getTensorFactory() {
    static DlSystem::ITensorFactory factory;
    return factory;
  }

  static DlSystem::IUserBufferFactory& getUserBufferFactory() {
    static DlSystem::IUserBufferFactory factory;
    return factory;
  }

  // Some applications of 1.x refuse any other major number.
  static DlSystem::Version_t getLibraryVersion() {
    return {1, 68, 0, std::string("staffa-") + detail::library().version()};
  }
  static const char* getLastError() { return DlSystem::getLastErrorString(); }

  // Takes a registration library of user-defined operators, for every later network.
  static bool addOpPackage(const std::string& path) { return detail::library().add_package(path.c_str()); }
  // The folder for the GPU's compiled kernels.
  static bool setSNPEStorageLocation(const char* folder) {
    return detail::library().set_cache_folder(folder);
  }

  // Errors, and from LOG_WARN on the notes of a build, then go to standard error and to SNPE.log in the
  // folder.
  static bool initializeLogging(DlSystem::LogLevel_t level) {
    return detail::library().start_logging(static_cast<int>(level), nullptr);
  }
  static bool initializeLogging(DlSystem::LogLevel_t level, const std::string& folder) {
    return detail::library().start_logging(static_cast<int>(level), folder.c_str());
  }
  static bool setLogLevel(DlSystem::LogLevel_t level) {
    return detail::library().set_log_level(static_cast<int>(level));
  }
  static bool terminateLogging() { return detail::library().stop_logging(); }
};

}  // namespace SNPE
}  // namespace zdl

#endif
