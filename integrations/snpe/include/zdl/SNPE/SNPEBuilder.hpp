// Chooses how a network runs. Errors wait for build().
#include "staffa-zdl/interface.hpp"

#ifndef STAFFA_SNPE_SNPEBUILDER_HPP
#define STAFFA_SNPE_SNPEBUILDER_HPP

#include "DlContainer/IDlContainer.hpp"
#include "DlSystem/IOBufferDataTypeMap.hpp"
#include "DlSystem/PlatformConfig.hpp"
#include "DlSystem/TensorShapeMap.hpp"
#include "DlSystem/UDLFunc.hpp"
#include "SNPE/SNPEFactory.hpp"

namespace zdl {
namespace SNPE {

class SNPEBuilder {
 public:
  // The container must last until build(), and need not outlive the network.
  explicit SNPEBuilder(DlContainer::IDlContainer* container) : container_(container) {}

  SNPEBuilder& setRuntimeProcessor(DlSystem::Runtime_t runtime) { return set(runtime_, runtime); }
  SNPEBuilder& setCPUFallbackMode(bool falls_back) { return set(falls_back_, falls_back); }
  // Unless it is empty, it overrides those two.
  SNPEBuilder& setRuntimeProcessorOrder(const DlSystem::RuntimeList& order) { return set(order_, order); }
  SNPEBuilder& setCpuFixedPointMode(bool is_fixed_point) { return set(cpu_is_fixed_point_, is_fixed_point); }
  SNPEBuilder& setPerformanceProfile(DlSystem::PerformanceProfile_t profile) {
    return set(profile_, profile);
  }
  SNPEBuilder& setExecutionPriorityHint(DlSystem::ExecutionPriorityHint_t priority) {
    return set(priority_, priority);
  }
  SNPEBuilder& setTimeOut(uint64_t microseconds) {
    const uint64_t milliseconds = microseconds / 1000 + (microseconds % 1000 != 0 ? 1 : 0);
    return set(timeout_ms_, static_cast<uint32_t>(milliseconds < UINT32_MAX ? milliseconds : UINT32_MAX));
  }
  SNPEBuilder& setOutputLayers(const DlSystem::StringList& layers) { return set(layers_, layers); }
  SNPEBuilder& setOutputTensors(const DlSystem::StringList& tensors) { return set(tensors_, tensors); }
  SNPEBuilder& setUnconsumedTensorsAsOutputs(bool keeps_them) { return set(keeps_own_outputs_, keeps_them); }
  SNPEBuilder& setInputDimensions(const DlSystem::TensorShapeMap& shapes) { return set(shapes_, shapes); }
  // Unless outputs are chosen, every layer that remains after fusion gives one.
  SNPEBuilder& setDebugMode(bool is_debugging) { return set(is_debugging_, is_debugging); }
  // From DETAILED, the diagnostic log has the time of each layer.
  SNPEBuilder& setProfilingLevel(DlSystem::ProfilingLevel_t level) {
    return set(times_layers_,
               level == DlSystem::ProfilingLevel_t::DETAILED || level == DlSystem::ProfilingLevel_t::LINTING);
  }
  // Most applications pass a bundle that their model never needs, so only a model that does need it fails.
  SNPEBuilder& setUdlBundle(const DlSystem::UDLBundle&) { return set(has_udl_bundle_, true); }

  // These change no result. Every network takes both tensors and user buffers.
  SNPEBuilder& setUseUserSuppliedBuffers(bool) { return *this; }
  SNPEBuilder& setBufferDataType(const DlSystem::IOBufferDataTypeMap&) { return *this; }
  SNPEBuilder& setInitCacheMode(bool) { return *this; }
  SNPEBuilder& setCacheCompatibilityMode(DlSystem::CacheCompatibility_t) { return *this; }
  SNPEBuilder& setPlatformConfig(const DlSystem::PlatformConfig&) { return *this; }
  SNPEBuilder& setSingleThreadedInit(bool) { return *this; }
  SNPEBuilder& setAcceleratedInit(bool) { return *this; }
  SNPEBuilder& setCpuQmxMode(bool) { return *this; }
  SNPEBuilder& setMemoryLimitHint(uint64_t) { return *this; }
  SNPEBuilder& setModelName(const std::string&) { return *this; }

  std::unique_ptr<SNPE> build() {
    const detail::Library& library = detail::library();
    detail::Diagnostics times;
    detail::Owned<staffa_model> model;
    detail::Owned<staffa_session> session;
    bool is_prepared = false;
    times.load = detail::time_of([&] { model = load(); });
    if (model == nullptr) return nullptr;
    times.create = detail::time_of([&] { session = create_session(model.get()); });
    if (session == nullptr) return nullptr;
    times.prepare =
        detail::time_of([&] { is_prepared = detail::succeeds(library.session_prepare(session.get())); });
    if (!is_prepared) return nullptr;

    std::string notes = library.session_get_notes(session.get());
    if (has_udl_bundle_) {
      if (!notes.empty() && notes.back() != '\n') notes += '\n';
      notes += "the UDL bundle is not used: Staffa runs no user-defined layers, and this model has none";
    }
    library.set_notes(notes.c_str());
    DiagLog::IDiagLog log(session.get(), times, times_layers_);
    return detail::make<SNPE>(std::move(model), std::move(session), layers_, std::move(log));
  }

 private:
  template <typename T>
  SNPEBuilder& set(T& setting, const T& value) {
    setting = value;
    return *this;
  }

  // The library refuses the empty name of a number that is none of them.
  template <typename Choice, size_t kCount>
  static const char* name_of(Choice choice, const char* const (&names)[kCount]) {
    return static_cast<size_t>(choice) < kCount ? names[static_cast<size_t>(choice)] : "";
  }

  detail::Owned<staffa_session> create_session(const staffa_model* model) const {
    static const char* const kProfiles[] = {
        "balanced", "high_performance", "power_saver",      "system_settings", "sustained_high_performance",
        "burst",    "low_power_saver",  "high_power_saver", "low_balanced",    "extreme_power_saver"};
    static const char* const kPriorities[] = {"normal", "high", "low", "normal_high"};
    const std::string runtimes = runtime_names();
    staffa_session_options options = detail::defaults<staffa_session_options>();
    options.runtimes = runtimes.c_str();
    options.performance_profile = name_of(profile_, kProfiles);
    options.timeout_ms = timeout_ms_;
    options.no_input_check = 1;  // SNPE clips.
    options.priority = name_of(priority_, kPriorities);
    return detail::open_session(model, options);
  }

  std::string runtime_names() const {
    DlSystem::RuntimeList order = order_.empty() ? DlSystem::RuntimeList(runtime_) : order_;
    if (order.empty() || (order_.empty() && falls_back_ && runtime_ != DlSystem::Runtime_t::CPU))
      order.add(DlSystem::Runtime_t::CPU);
    std::string names;
    for (size_t i = 0; i < order.size(); ++i) {
      names += (i > 0 ? "," : "") + (order[i] == DlSystem::Runtime_t::CPU && cpu_is_fixed_point_
                                         ? "cpu"
                                         : detail::runtime_name(order[i]));
    }
    return names;
  }

  detail::Owned<staffa_model> load() const {
    if (container_ == nullptr) {
      detail::fail(detail::Code::SNPE_CONFIG_MISSING_PARAM, "the container is null");
      return nullptr;
    }
    detail::Owned<staffa_model> model = open_with_outputs();
    if (model != nullptr && resize_inputs(model.get()) && turn_new_outputs(model.get())) return model;
    if (has_udl_bundle_ && DlSystem::getLastErrorCode() == detail::code_of(STAFFA_UNSUPPORTED)) {
      detail::fail(
          DlSystem::getLastErrorCode(),
          DlSystem::getLastErrorString() + std::string(". Staffa runs no user-defined layers (UDL); rewrite "
                                                       "one as a user-defined operator (UDO)"));
    }
    return nullptr;
  }

  detail::Owned<staffa_model> open_with_outputs() const {
    const bool gives_all = is_debugging_ && layers_.size() == 0 && tensors_.size() == 0;
    if (layers_.size() == 0 && !keeps_own_outputs_ && !gives_all)
      return detail::open_model(container_->bytes(), tensors_);
    const detail::Owned<staffa_model> whole = detail::open_model(container_->bytes(), DlSystem::StringList());
    if (whole == nullptr) return nullptr;
    DlSystem::StringList wanted;
    for (const char* layer : layers_) {
      if (!detail::add_layer_outputs(whole.get(), layer, wanted)) return nullptr;
    }
    for (const char* tensor : tensors_) wanted.append(tensor);
    const staffa_model_info& info = *detail::library().model_get_info(whole.get());
    for (size_t i = 0; (keeps_own_outputs_ || gives_all) && i < info.output_count; ++i)
      wanted.append(info.outputs[i]->name);
    if (gives_all && !add_every_layers_output(whole.get(), wanted)) return nullptr;
    detail::Named<int> distinct;
    for (const char* tensor : wanted) distinct.add(tensor, 0);
    return detail::open_model(container_->bytes(), distinct.names());
  }

  bool add_every_layers_output(staffa_model* model, DlSystem::StringList& tensors) const {
    if (!resize_inputs(model)) return false;
    staffa_session_options options = detail::defaults<staffa_session_options>();
    options.runtimes = "reference";
    const detail::Owned<staffa_session> plain = detail::open_session(model, options);
    const staffa_report* report = nullptr;
    if (plain == nullptr || !detail::succeeds(detail::library().session_describe(plain.get(), &report)))
      return false;
    for (size_t i = 0; i < report->node_count; ++i) {
      const staffa_node_report& node = *report->nodes[i];
      if (node.is_conversion == 0 && *node.output != '\0') tensors.append(node.output);
    }
    return true;
  }

  bool resize_inputs(staffa_model* model) const {
    const DlSystem::StringList names = shapes_.getTensorShapeNames();
    std::deque<std::vector<int64_t>> sizes;
    std::vector<staffa_input_shape> all;
    for (const char* name : names) {
      const DlSystem::TensorShape shape = shapes_.getTensorShape(name);
      sizes.emplace_back(shape.getDimensions(), shape.getDimensions() + shape.rank());
      all.push_back({name, shape.rank(), sizes.back().data()});
    }
    return all.empty() ||
           detail::succeeds(detail::library().model_set_input_shapes(model, all.data(), all.size()));
  }

  // Within a model from snpe-onnx-to-dlc, images are NCHW. As outputs they must be NHWC.
  static bool turn_new_outputs(staffa_model* model) {
    const staffa_model_info& info = *detail::library().model_get_info(model);
    const staffa_metadata* layouts = detail::find_metadata(info, "snpe.kept_layouts");
    if (layouts == nullptr) return true;
    DlSystem::StringList kept;
    std::istringstream lines(layouts->value);
    for (std::string name; std::getline(lines, name);) kept.append(name.c_str());
    for (size_t i = 0; i < info.input_count; ++i) kept.append(info.inputs[i]->name);
    return detail::succeeds(detail::library().model_put_channels_last(model, kept.begin(), kept.size()));
  }

  DlContainer::IDlContainer* container_;
  DlSystem::Runtime_t runtime_ = DlSystem::Runtime_t::CPU;
  bool falls_back_ = true;
  DlSystem::RuntimeList order_;
  bool cpu_is_fixed_point_ = false;
  DlSystem::PerformanceProfile_t profile_ = DlSystem::PerformanceProfile_t::DEFAULT;
  DlSystem::ExecutionPriorityHint_t priority_ = DlSystem::ExecutionPriorityHint_t::NORMAL;
  uint32_t timeout_ms_ = 0;
  DlSystem::StringList layers_;
  DlSystem::StringList tensors_;
  bool keeps_own_outputs_ = false;
  DlSystem::TensorShapeMap shapes_;
  bool is_debugging_ = false;
  bool times_layers_ = false;
  bool has_udl_bundle_ = false;
};

}  // namespace SNPE
}  // namespace zdl

#endif
