// What concerns the whole library.
#include "DlSystem/DlVersion.h"
#include "SNPE/SNPEUtil.h"
#include "kinds.h"

using namespace staffa::snpe_library;

int Snpe_Util_IsRuntimeAvailable(Snpe_Runtime_t runtime) {
  return guarded([&] { return SNPEFactory::isRuntimeAvailable(static_cast<Runtime_t>(runtime)); });
}
int Snpe_Util_IsRuntimeAvailableCheckOption(Snpe_Runtime_t runtime, Snpe_RuntimeCheckOption_t) {
  return Snpe_Util_IsRuntimeAvailable(runtime);
}
int Snpe_Util_IsGLCLInteropSupported() {
  return guarded([&] { return SNPEFactory::isGLCLInteropSupported(); });
}
const char* Snpe_Util_GetLastError() { return getLastErrorString(); }
int Snpe_Util_AddOpPackage(const char* path) {
  return guarded([&] { return SNPEFactory::addOpPackage(required(path, "package's path")); });
}
int Snpe_Util_SetSNPEStorageLocation(const char* folder) {
  return SNPEFactory::setSNPEStorageLocation(folder);
}
int Snpe_Util_InitializeLogging(Snpe_LogLevel_t level) {
  return SNPEFactory::initializeLogging(static_cast<LogLevel_t>(level));
}
int Snpe_Util_InitializeLoggingPath(Snpe_LogLevel_t level, const char* folder) {
  return guarded([&] {
    return SNPEFactory::initializeLogging(static_cast<LogLevel_t>(level), required(folder, "folder"));
  });
}
int Snpe_Util_SetLogLevel(Snpe_LogLevel_t level) {
  return SNPEFactory::setLogLevel(static_cast<LogLevel_t>(level));
}
int Snpe_Util_TerminateLogging() { return SNPEFactory::terminateLogging(); }
// The C++ interface says 1.68, but applications of this one check for 2.
Handle Snpe_Util_GetLibraryVersion() {
  return guarded([&] { return give(Version({2, 22, 0, SNPEFactory::getLibraryVersion().Build})); });
}

Handle Snpe_DlVersion_Create() { return Snpe_DlVersion_FromString(""); }
Handle Snpe_DlVersion_FromString(const char* text) {
  return guarded([&] { return give(Version(Version_t::fromString(required(text, "text")))); });
}
Snpe_ErrorCode_t Snpe_DlVersion_Delete(Handle version) { return destroy<Version>(version); }
int32_t Snpe_DlVersion_GetMajor(Handle version) {
  return guarded([&] { return get<Version>(version).parts.Major; });
}
int32_t Snpe_DlVersion_GetMinor(Handle version) {
  return guarded([&] { return get<Version>(version).parts.Minor; });
}
int32_t Snpe_DlVersion_GetTeeny(Handle version) {
  return guarded([&] { return get<Version>(version).parts.Teeny; });
}
const char* Snpe_DlVersion_GetBuild(Handle version) {
  return guarded([&] { return get<Version>(version).parts.Build.c_str(); });
}
const char* Snpe_DlVersion_ToString(Handle version) {
  return guarded([&] { return get<Version>(version).text.c_str(); });
}
