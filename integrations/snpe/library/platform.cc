// Options for the platform, and the configs of GL buffers that it refuses.
#include "DlSystem/PlatformConfig.h"
#include "kinds.h"

using namespace staffa::snpe_library;

Handle Snpe_PlatformConfig_Create() { return create<PlatformConfig>(); }
Handle Snpe_PlatformConfig_CreateCopy(Handle config) { return create_copy<PlatformConfig>(config); }
Snpe_ErrorCode_t Snpe_PlatformConfig_Delete(Handle config) { return destroy<PlatformConfig>(config); }
int Snpe_PlatformConfig_SetPlatformOptions(Handle config, const char* options) {
  return guarded(
      [&] { return get<PlatformConfig>(config).setPlatformOptions(required(options, "text of options")); });
}
int Snpe_PlatformConfig_SetPlatformOptionValue(Handle config, const char* name, const char* value) {
  return guarded([&] {
    return get<PlatformConfig>(config).setPlatformOptionValue(required(name, "name"),
                                                              required(value, "value"));
  });
}
int Snpe_PlatformConfig_RemovePlatformOptionValue(Handle config, const char* name, const char* value) {
  return guarded([&] {
    return get<PlatformConfig>(config).removePlatformOptionValue(required(name, "name"),
                                                                 required(value, "value"));
  });
}
const char* Snpe_PlatformConfig_GetPlatformOptions(Handle config) {
  return guarded([&] { return get<PlatformConfig>(config).getPlatformOptions().c_str(); });
}
int Snpe_PlatformConfig_IsOptionsValid(Handle config) {
  return guarded([&] { return get<PlatformConfig>(config).isOptionsValid(); });
}
Snpe_PlatformConfig_PlatformType_t Snpe_PlatformConfig_GetPlatformType(Handle config) {
  return guarded([&] {
    return static_cast<Snpe_PlatformConfig_PlatformType_t>(get<PlatformConfig>(config).getPlatformType());
  });
}
int Snpe_PlatformConfig_IsValid(Handle config) {
  return guarded([&] { return get<PlatformConfig>(config).isValid(); });
}
int Snpe_PlatformConfig_SetUserGpuConfig(Handle config, Handle gpu) {
  return guarded([&] { return get<PlatformConfig>(config).setUserGpuConfig(get<UserGpuConfig>(gpu)); });
}
Handle Snpe_PlatformConfig_GetUserGpuConfig(Handle config) {
  return guarded([&] {
    UserGpuConfig gpu;
    require(get<PlatformConfig>(config).getUserGpuConfig(gpu));
    return give(gpu);
  });
}
void Snpe_PlatformConfig_SetIsUserGLBuffer(int is_gl_buffer) {
  status_of([&] { PlatformConfig::SetIsUserGLBuffer(is_gl_buffer != 0); });
}
int Snpe_PlatformConfig_GetIsUserGLBuffer() { return PlatformConfig::GetIsUserGLBuffer(); }

Handle Snpe_UserGpuConfig_Create() { return create<UserGpuConfig>(); }
Snpe_ErrorCode_t Snpe_UserGpuConfig_Delete(Handle gpu) { return destroy<UserGpuConfig>(gpu); }
void Snpe_UserGpuConfig_Set(Handle gpu, Handle gl) {
  status_of([&] { get<UserGpuConfig>(gpu).userGLConfig = get<UserGLConfig>(gl); });
}
Handle Snpe_UserGpuConfig_Get_Ref(Handle gpu) {
  return guarded([&] { return lend(get<UserGpuConfig>(gpu).userGLConfig, gpu); });
}

Handle Snpe_UserGLConfig_Create() { return create<UserGLConfig>(); }
Snpe_ErrorCode_t Snpe_UserGLConfig_Delete(Handle gl) { return destroy<UserGLConfig>(gl); }
Snpe_ErrorCode_t Snpe_UserGLConfig_SetUserGLContext(Handle gl, void* context) {
  return status_of([&] { get<UserGLConfig>(gl).userGLContext = context; });
}
Snpe_ErrorCode_t Snpe_UserGLConfig_SetUserGLDisplay(Handle gl, void* display) {
  return status_of([&] { get<UserGLConfig>(gl).userGLDisplay = display; });
}
void* Snpe_UserGLConfig_GetUserGLContext(Handle gl) {
  return guarded([&] { return get<UserGLConfig>(gl).userGLContext; });
}
void* Snpe_UserGLConfig_GetUserGLDisplay(Handle gl) {
  return guarded([&] { return get<UserGLConfig>(gl).userGLDisplay; });
}
