// What concerns the whole library.
#pragma once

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
    const detail::Owned<staffa_builder> builder = detail::make_builder();
    staffa_model* model = nullptr;
    staffa_builder_add_input(builder.get(), "x", STAFFA_FLOAT32, 0, nullptr);
    staffa_builder_add_output(builder.get(), "x");
    if (!detail::succeeds(staffa_builder_finish(builder.get(), &model))) return false;
    const detail::Owned<staffa_model> owner(model);
    const std::string name = detail::runtime_name(runtime);
    staffa_session_options options = detail::defaults<staffa_session_options>();
    options.runtimes = name.c_str();
    options.threads = 1;
    return detail::open_session(model, options) != nullptr;
  }

  static DlSystem::ITensorFactory& getTensorFactory() {
    static DlSystem::ITensorFactory factory;
    return factory;
  }

  static DlSystem::IUserBufferFactory& getUserBufferFactory() {
    static DlSystem::IUserBufferFactory factory;
    return factory;
  }

  static DlSystem::Version_t getLibraryVersion() {
    return {1, 68, 0, std::string("staffa-") + staffa_version()};
  }

  // Takes a registration library of user-defined operators.
  static bool addOpPackage(const std::string& path) {
    if (!detail::succeeds(staffa_builder_add_udo_library(detail::make_builder().get(), path.c_str())))
      return false;
    detail::Packages& packages = detail::Packages::all();
    const std::lock_guard<std::mutex> lock(packages.mutex);
    if (std::count(packages.paths.begin(), packages.paths.end(), path) == 0)
      packages.paths.append(path.c_str());
    return true;
  }
};

}  // namespace SNPE
}  // namespace zdl
