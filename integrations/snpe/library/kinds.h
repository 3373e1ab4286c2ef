// What each kind of handle stands for. Most are the C++ interface's own classes.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "SNPE/SNPEBuilder.hpp"
#include "handles.h"

namespace staffa::snpe_library {

using namespace zdl::DlSystem;
using zdl::DiagLog::IDiagLog;
using zdl::DiagLog::Options;
using zdl::DlContainer::IDlContainer;
using zdl::SNPE::SNPEFactory;

// These two hold handles, so that a run can tell when an item has been deleted.
struct TensorHandles : zdl::detail::Named<Handle> {};
struct UserBufferHandles : zdl::detail::Named<Handle> {};

struct Builder {
  std::shared_ptr<IDlContainer> container;
  zdl::SNPE::SNPEBuilder choices;
};

// These two keep a text for as long as the handle.
struct Network {
  std::unique_ptr<zdl::SNPE::SNPE> snpe;
  std::string model_version;
};

struct Version {
  explicit Version(const Version_t& own) : parts(own), text(own.toString()) {}

  Version_t parts;
  std::string text;
};

template <>
inline constexpr std::string_view kKind<IDlContainer> = "DlContainer";
template <>
inline constexpr std::string_view kKind<Version> = "DlVersion";
template <>
inline constexpr std::string_view kKind<IBufferAttributes> = "IBufferAttributes";
template <>
inline constexpr std::string_view kKind<IDiagLog> = "IDiagLog";
template <>
inline constexpr std::string_view kKind<IOBufferDataTypeMap> = "IOBufferDataTypeMap";
template <>
inline constexpr std::string_view kKind<ITensor> = "ITensor";
template <>
inline constexpr std::string_view kKind<IUserBuffer> = "IUserBuffer";
template <>
inline constexpr std::string_view kKind<Options> = "Options";
template <>
inline constexpr std::string_view kKind<PlatformConfig> = "PlatformConfig";
template <>
inline constexpr std::string_view kKind<RuntimeList> = "RuntimeList";
template <>
inline constexpr std::string_view kKind<Network> = "SNPE";
template <>
inline constexpr std::string_view kKind<Builder> = "SNPEBuilder";
template <>
inline constexpr std::string_view kKind<StringList> = "StringList";
template <>
inline constexpr std::string_view kKind<TensorHandles> = "TensorMap";
template <>
inline constexpr std::string_view kKind<TensorShape> = "TensorShape";
template <>
inline constexpr std::string_view kKind<TensorShapeMap> = "TensorShapeMap";
template <>
inline constexpr std::string_view kKind<UserBufferEncoding> = "UserBufferEncoding";
template <>
inline constexpr std::string_view kKind<UserBufferHandles> = "UserBufferMap";
template <>
inline constexpr std::string_view kKind<UserBufferSource> = "UserBufferSource";
template <>
inline constexpr std::string_view kKind<UserGLConfig> = "UserGLConfig";
template <>
inline constexpr std::string_view kKind<UserGpuConfig> = "UserGpuConfig";
template <>
inline constexpr std::string_view kKind<UserMemoryMap> = "UserMemoryMap";

}  // namespace staffa::snpe_library
