// An order of preference among runtimes.
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_RUNTIMELIST_HPP
#define STAFFA_SNPE_RUNTIMELIST_HPP

#include "DlSystem/DlEnums.hpp"
#include "DlSystem/DlError.hpp"
#include "DlSystem/StringList.hpp"

namespace zdl {
namespace DlSystem {

class RuntimeList {
 public:
  RuntimeList() = default;
  RuntimeList(Runtime_t runtime) {
    if (runtime != Runtime_t::UNSET) add(runtime);
  }

  bool add(Runtime_t runtime) {
    if (stringToRuntime(runtimeToString(runtime)) == Runtime_t::UNSET) {
      return detail::fail(ErrorCode::SNPE_CONFIG_INVALID_PARAM,
                          "there is no runtime " + std::to_string(static_cast<int>(runtime)));
    }
    if (std::count(runtimes_.begin(), runtimes_.end(), runtime) > 0) {
      return detail::fail(ErrorCode::SNPE_CONFIG_INVALID_PARAM,
                          std::string("the runtime ") + runtimeToString(runtime) + " is listed already");
    }
    runtimes_.push_back(runtime);
    return true;
  }
  void remove(Runtime_t runtime) {
    runtimes_.erase(std::remove(runtimes_.begin(), runtimes_.end(), runtime), runtimes_.end());
  }
  void clear() { runtimes_.clear(); }
  size_t size() const { return runtimes_.size(); }
  bool empty() const { return runtimes_.empty(); }
  Runtime_t& operator[](size_t index) { return runtimes_[index]; }
  Runtime_t operator[](size_t index) const { return runtimes_[index]; }

  StringList getRuntimeListNames() const {
    StringList names;
    for (const Runtime_t runtime : runtimes_) names.append(runtimeToString(runtime));
    return names;
  }

  static const char* runtimeToString(Runtime_t runtime) {
    static const char* const kNames[] = {
        "cpu_float32", "gpu_float32_16_hybrid", "dsp_fixed8_tf", "gpu_float16", "unset", "aip_fixed8_tf"};
    return runtime >= Runtime_t::CPU && runtime <= Runtime_t::AIP_FIXED8_TF
               ? kNames[static_cast<int>(runtime)]
               : "unset";
  }

  // It takes the first three letters of a name too.
  static Runtime_t stringToRuntime(const char* name) {
    for (const Runtime_t runtime :
         {Runtime_t::CPU, Runtime_t::GPU, Runtime_t::DSP, Runtime_t::GPU_FLOAT16, Runtime_t::AIP_FIXED8_TF}) {
      const std::string own = runtimeToString(runtime);
      if (name != nullptr && (own == name || own.substr(0, 3) == name)) return runtime;
    }
    return Runtime_t::UNSET;
  }

 private:
  std::vector<Runtime_t> runtimes_;
};

}  // namespace DlSystem
}  // namespace zdl

#endif
