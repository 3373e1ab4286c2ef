// The diagnostic log and its options.
#include "DiagLog/IDiagLog.h"
#include "DiagLog/Options.h"
#include "kinds.h"

using namespace staffa::snpe_library;

Handle Snpe_IDiagLog_GetOptions(Handle log) {
  return guarded([&] { return give(get<IDiagLog>(log).getOptions()); });
}
Snpe_ErrorCode_t Snpe_IDiagLog_SetOptions(Handle log, Handle options) {
  return status_of([&] { require(get<IDiagLog>(log).setOptions(get<Options>(options))); });
}
Snpe_ErrorCode_t Snpe_IDiagLog_SetDiagLogMask(Handle log, const char* mask) {
  return status_of([&] { require(get<IDiagLog>(log).setDiagLogMask(required(mask, "mask"))); });
}
Snpe_ErrorCode_t Snpe_IDiagLog_Start(Handle log) {
  return status_of([&] { require(get<IDiagLog>(log).start()); });
}
Snpe_ErrorCode_t Snpe_IDiagLog_Stop(Handle log) {
  return status_of([&] { require(get<IDiagLog>(log).stop()); });
}

Handle Snpe_Options_Create() { return create<Options>(); }
Snpe_ErrorCode_t Snpe_Options_Delete(Handle options) { return destroy<Options>(options); }
const char* Snpe_Options_GetDiagLogMask(Handle options) {
  return guarded([&] { return get<Options>(options).DiagLogMask.c_str(); });
}
void Snpe_Options_SetDiagLogMask(Handle options, const char* mask) {
  status_of([&] { get<Options>(options).DiagLogMask = required(mask, "mask"); });
}
const char* Snpe_Options_GetLogFileDirectory(Handle options) {
  return guarded([&] { return get<Options>(options).LogFileDirectory.c_str(); });
}
void Snpe_Options_SetLogFileDirectory(Handle options, const char* folder) {
  status_of([&] { get<Options>(options).LogFileDirectory = required(folder, "folder"); });
}
const char* Snpe_Options_GetLogFileName(Handle options) {
  return guarded([&] { return get<Options>(options).LogFileName.c_str(); });
}
void Snpe_Options_SetLogFileName(Handle options, const char* name) {
  status_of([&] { get<Options>(options).LogFileName = required(name, "name"); });
}
uint32_t Snpe_Options_GetLogFileRotateCount(Handle options) {
  return guarded([&] { return get<Options>(options).LogFileRotateCount; });
}
void Snpe_Options_SetLogFileRotateCount(Handle options, uint32_t count) {
  status_of([&] { get<Options>(options).LogFileRotateCount = count; });
}
int Snpe_Options_GetLogFileReplace(Handle options) {
  return guarded([&] { return get<Options>(options).LogFileReplace; });
}
void Snpe_Options_SetLogFileReplace(Handle options, int replaces) {
  status_of([&] { get<Options>(options).LogFileReplace = replaces != 0; });
}
