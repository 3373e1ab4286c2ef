/* What concerns the whole library, and the making of tensors and user buffers. */
#include "staffa-zdl/interface.h"

#ifndef STAFFA_SNPE_SNPEUTIL_H
#define STAFFA_SNPE_SNPEUTIL_H

#include "DlSystem/DlVersion.h"
#include "SNPE/SNPE.h"

/* Its elements are zeros. */
SNPE_API Snpe_ITensor_Handle_t Snpe_Util_CreateITensor(Snpe_TensorShape_Handle_t shape);
/* `data` holds its floats. */
SNPE_API Snpe_ITensor_Handle_t Snpe_Util_CreateITensorDataSize(Snpe_TensorShape_Handle_t shape,
                                                               const uint8_t* data, size_t bytes);

/* The strides count bytes. They and the encoding are copied. The address may be null until a run. */
SNPE_API Snpe_IUserBuffer_Handle_t Snpe_Util_CreateUserBuffer(void* address, size_t bytes,
                                                              Snpe_TensorShape_Handle_t strides,
                                                              Snpe_UserBufferEncoding_Handle_t encoding);
/* Its bytes start at `offset` from the address. */
SNPE_API Snpe_IUserBuffer_Handle_t Snpe_Util_CreateUserBufferShared(
    void* address, size_t bytes, uint64_t offset, Snpe_TensorShape_Handle_t strides,
    Snpe_UserBufferEncoding_Handle_t encoding);

/* Staffa takes no GL buffers, so these three fail with an error that says so. */
SNPE_API Snpe_IUserBuffer_Handle_t Snpe_Util_CreateUserBufferFromSource(
    void* address, size_t bytes, Snpe_TensorShape_Handle_t strides, Snpe_UserBufferEncoding_Handle_t encoding,
    Snpe_UserBufferSource_Handle_t source);
SNPE_API Snpe_IUserBuffer_Handle_t Snpe_Util_CreateUserGlBuffer(void* address, size_t bytes,
                                                                Snpe_TensorShape_Handle_t strides,
                                                                Snpe_UserBufferEncoding_Handle_t encoding,
                                                                Snpe_UserBufferSource_Handle_t source);
SNPE_API int Snpe_Util_IsGLCLInteropSupported(void);

/* These open the runtime, whatever the option. The last error says why one is not available. */
SNPE_API int Snpe_Util_IsRuntimeAvailable(Snpe_Runtime_t runtime);
SNPE_API int Snpe_Util_IsRuntimeAvailableCheckOption(Snpe_Runtime_t runtime,
                                                     Snpe_RuntimeCheckOption_t option);

SNPE_API Snpe_DlVersion_Handle_t Snpe_Util_GetLibraryVersion(void);
SNPE_API const char* Snpe_Util_GetLastError(void);
/* Takes a registration library of user-defined operators, for every later network. */
SNPE_API int Snpe_Util_AddOpPackage(const char* path);
/* The folder for the GPU's compiled kernels. */
SNPE_API int Snpe_Util_SetSNPEStorageLocation(const char* folder);

/* Errors, and from SNPE_LOG_LEVEL_WARN on the notes of a build, then go to standard error and to SNPE.log in
 * the folder. */
SNPE_API int Snpe_Util_InitializeLogging(Snpe_LogLevel_t level);
SNPE_API int Snpe_Util_InitializeLoggingPath(Snpe_LogLevel_t level, const char* folder);
SNPE_API int Snpe_Util_SetLogLevel(Snpe_LogLevel_t level);
SNPE_API int Snpe_Util_TerminateLogging(void);

#endif
