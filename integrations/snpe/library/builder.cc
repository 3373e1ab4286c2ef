// From a model's bytes to a network.
#include <string>
#include <utility>

#include "DlContainer/DlContainer.h"
#include "SNPE/SNPEBuilder.h"
#include "kinds.h"

using namespace staffa::snpe_library;

namespace {

zdl::SNPE::SNPEBuilder& choices_of(Handle builder) { return get<Builder>(builder).choices; }

// The SDK's samples pass null for the model's own outputs.
StringList outputs_in(Handle names) { return names != nullptr ? get<StringList>(names) : StringList(); }

}  // namespace

Handle Snpe_DlContainer_Open(const char* path) {
  return guarded([&] { return adopt(IDlContainer::open(std::string(required(path, "path")))); });
}
Handle Snpe_DlContainer_OpenBuffer(const uint8_t* bytes, size_t size) {
  return guarded([&] { return adopt(IDlContainer::open(required(bytes, "buffer"), size)); });
}
Snpe_ErrorCode_t Snpe_DlContainer_Delete(Handle container) { return destroy<IDlContainer>(container); }
Snpe_ErrorCode_t Snpe_DlContainer_Save(Handle container, const char* path) {
  return status_of([&] { require(get<IDlContainer>(container).save(required(path, "path"))); });
}

Handle Snpe_SNPEBuilder_Create(Handle container) {
  return guarded([&] {
    const auto shared = share<IDlContainer>(container);
    return give(Builder{shared, zdl::SNPE::SNPEBuilder(shared.get())});
  });
}
Handle Snpe_SNPEBuilder_Build(Handle builder) {
  return guarded([&] {
    Network network{choices_of(builder).build()};
    require(network.snpe != nullptr);
    network.model_version = network.snpe->getModelVersion();
    return give(std::move(network));
  });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_Delete(Handle builder) { return destroy<Builder>(builder); }
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetRuntimeProcessorOrder(Handle builder, Handle order) {
  return status_of([&] { choices_of(builder).setRuntimeProcessorOrder(get<RuntimeList>(order)); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetCpuFixedPointMode(Handle builder, bool is_fixed_point) {
  return status_of([&] { choices_of(builder).setCpuFixedPointMode(is_fixed_point); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetPerformanceProfile(Handle builder, Snpe_PerformanceProfile_t profile) {
  return status_of(
      [&] { choices_of(builder).setPerformanceProfile(static_cast<PerformanceProfile_t>(profile)); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetExecutionPriorityHint(Handle builder,
                                                           Snpe_ExecutionPriorityHint_t priority) {
  return status_of(
      [&] { choices_of(builder).setExecutionPriorityHint(static_cast<ExecutionPriorityHint_t>(priority)); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetProfilingLevel(Handle builder, Snpe_ProfilingLevel_t level) {
  return status_of([&] { choices_of(builder).setProfilingLevel(static_cast<ProfilingLevel_t>(level)); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetTimeOut(Handle builder, uint64_t microseconds) {
  return status_of([&] { choices_of(builder).setTimeOut(microseconds); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetOutputLayers(Handle builder, Handle layers) {
  return status_of([&] { choices_of(builder).setOutputLayers(outputs_in(layers)); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetOutputTensors(Handle builder, Handle tensors) {
  return status_of([&] { choices_of(builder).setOutputTensors(outputs_in(tensors)); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetUnconsumedTensorsAsOutputs(Handle builder, int keeps_them) {
  return status_of([&] { choices_of(builder).setUnconsumedTensorsAsOutputs(keeps_them != 0); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetDebugMode(Handle builder, int is_debugging) {
  return status_of([&] { choices_of(builder).setDebugMode(is_debugging != 0); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetInputDimensions(Handle builder, Handle shapes) {
  return status_of([&] { choices_of(builder).setInputDimensions(get<TensorShapeMap>(shapes)); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetUseUserSuppliedBuffers(Handle builder, int uses_them) {
  return status_of([&] { choices_of(builder).setUseUserSuppliedBuffers(uses_them != 0); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetBufferDataType(Handle builder, Handle types) {
  return status_of([&] { choices_of(builder).setBufferDataType(get<IOBufferDataTypeMap>(types)); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetInitCacheMode(Handle builder, int uses_cache) {
  return status_of([&] { choices_of(builder).setInitCacheMode(uses_cache != 0); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetCacheCompatibilityMode(Handle builder, Snpe_CacheCompatibility_t mode) {
  return status_of(
      [&] { choices_of(builder).setCacheCompatibilityMode(static_cast<CacheCompatibility_t>(mode)); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetPlatformConfig(Handle builder, Handle config) {
  return status_of([&] { choices_of(builder).setPlatformConfig(get<PlatformConfig>(config)); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetSingleThreadedInit(Handle builder, int is_single_threaded) {
  return status_of([&] { choices_of(builder).setSingleThreadedInit(is_single_threaded != 0); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetAcceleratedInit(Handle builder, bool is_accelerated) {
  return status_of([&] { choices_of(builder).setAcceleratedInit(is_accelerated); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetCpuQmxMode(Handle builder, bool uses_qmx) {
  return status_of([&] { choices_of(builder).setCpuQmxMode(uses_qmx); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetMemoryLimitHint(Handle builder, uint64_t megabytes) {
  return status_of([&] { choices_of(builder).setMemoryLimitHint(megabytes); });
}
Snpe_ErrorCode_t Snpe_SNPEBuilder_SetModelName(Handle builder, const char* name) {
  return status_of([&] { choices_of(builder).setModelName(required(name, "name")); });
}
