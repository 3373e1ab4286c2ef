/* Options for the platform. They are kept and have no effect: the DSP's process is always unsigned. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_PLATFORMCONFIG_H
#define STAFFA_SNPE_PLATFORMCONFIG_H

#include "DlSystem/DlEnums.h"
#include "DlSystem/DlError.h"

typedef void* Snpe_PlatformConfig_Handle_t;
typedef void* Snpe_UserGLConfig_Handle_t;
typedef void* Snpe_UserGpuConfig_Handle_t;

typedef enum {
  SNPE_PLATFORMCONFIG_PLATFORMTYPE_UNKNOWN = 0,
  SNPE_PLATFORMCONFIG_PLATFORMTYPE_CPU = 1,
  SNPE_PLATFORMCONFIG_PLATFORMTYPE_GPU = 2,
  SNPE_PLATFORMCONFIG_PLATFORMTYPE_DSP = 3
} Snpe_PlatformConfig_PlatformType_t;

SNPE_API Snpe_PlatformConfig_Handle_t Snpe_PlatformConfig_Create(void);
SNPE_API Snpe_PlatformConfig_Handle_t Snpe_PlatformConfig_CreateCopy(Snpe_PlatformConfig_Handle_t config);
SNPE_API Snpe_ErrorCode_t Snpe_PlatformConfig_Delete(Snpe_PlatformConfig_Handle_t config);

/* As NAME:VALUE, with ';' between them. */
SNPE_API int Snpe_PlatformConfig_SetPlatformOptions(Snpe_PlatformConfig_Handle_t config, const char* options);
SNPE_API int Snpe_PlatformConfig_SetPlatformOptionValue(Snpe_PlatformConfig_Handle_t config, const char* name,
                                                        const char* value);
SNPE_API int Snpe_PlatformConfig_RemovePlatformOptionValue(Snpe_PlatformConfig_Handle_t config,
                                                           const char* name, const char* value);
/* The text lasts until the options change. */
SNPE_API const char* Snpe_PlatformConfig_GetPlatformOptions(Snpe_PlatformConfig_Handle_t config);
SNPE_API int Snpe_PlatformConfig_IsOptionsValid(Snpe_PlatformConfig_Handle_t config);

/* The rest concerns GL buffers, which Staffa does not take. Asking for them is an error. */
SNPE_API Snpe_PlatformConfig_PlatformType_t
Snpe_PlatformConfig_GetPlatformType(Snpe_PlatformConfig_Handle_t config);
SNPE_API int Snpe_PlatformConfig_IsValid(Snpe_PlatformConfig_Handle_t config);
SNPE_API int Snpe_PlatformConfig_SetUserGpuConfig(Snpe_PlatformConfig_Handle_t config,
                                                  Snpe_UserGpuConfig_Handle_t gpu);
SNPE_API Snpe_UserGpuConfig_Handle_t
Snpe_PlatformConfig_GetUserGpuConfig(Snpe_PlatformConfig_Handle_t config);
SNPE_API void Snpe_PlatformConfig_SetIsUserGLBuffer(int is_gl_buffer);
SNPE_API int Snpe_PlatformConfig_GetIsUserGLBuffer(void);

SNPE_API Snpe_UserGpuConfig_Handle_t Snpe_UserGpuConfig_Create(void);
SNPE_API Snpe_ErrorCode_t Snpe_UserGpuConfig_Delete(Snpe_UserGpuConfig_Handle_t gpu);
SNPE_API void Snpe_UserGpuConfig_Set(Snpe_UserGpuConfig_Handle_t gpu, Snpe_UserGLConfig_Handle_t gl);
SNPE_API Snpe_UserGLConfig_Handle_t Snpe_UserGpuConfig_Get_Ref(Snpe_UserGpuConfig_Handle_t gpu);

SNPE_API Snpe_UserGLConfig_Handle_t Snpe_UserGLConfig_Create(void);
SNPE_API Snpe_ErrorCode_t Snpe_UserGLConfig_Delete(Snpe_UserGLConfig_Handle_t gl);
SNPE_API Snpe_ErrorCode_t Snpe_UserGLConfig_SetUserGLContext(Snpe_UserGLConfig_Handle_t gl, void* context);
SNPE_API Snpe_ErrorCode_t Snpe_UserGLConfig_SetUserGLDisplay(Snpe_UserGLConfig_Handle_t gl, void* display);
SNPE_API void* Snpe_UserGLConfig_GetUserGLContext(Snpe_UserGLConfig_Handle_t gl);
SNPE_API void* Snpe_UserGLConfig_GetUserGLDisplay(Snpe_UserGLConfig_Handle_t gl);

#endif
