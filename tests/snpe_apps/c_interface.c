/* Runs a container through SNPE's C interface, as an application of 2.x does. It writes each output to
 * NAME.raw and a diagnostic log to logs/. For TfN buffers it prints the zero and the step of each.
 *
 * Usage: snpe_c_interface CONTAINER RUNTIME INPUT.raw tensors|float|tfn [debug | timeout=US | package=PATH]
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "DiagLog/IDiagLog.h"
#include "DlContainer/DlContainer.h"
#include "DlSystem/DlError.h"
#include "DlSystem/RuntimeList.h"
#include "SNPE/SNPE.h"
#include "SNPE/SNPEBuilder.h"
#include "SNPE/SNPEUtil.h"

enum { kMostPorts = 8, kMostAxes = 8 };

static void check(int holds) {
  if (holds) return;
  fprintf(stderr, "%d: %s\n", (int)Snpe_ErrorCode_getLastErrorCode(), Snpe_ErrorCode_GetLastErrorString());
  exit(1);
}

static void ok(Snpe_ErrorCode_t code) { check(code == SNPE_SUCCESS); }

static void read_input(const char* path, void* data, size_t bytes) {
  FILE* file = fopen(path, "rb");
  check(file != NULL && fread(data, 1, bytes, file) == bytes);
  fclose(file);
}

static void write_output(const char* name, const void* data, size_t bytes) {
  char path[256];
  snprintf(path, sizeof path, "%s.raw", name);
  FILE* file = fopen(path, "wb");
  check(file != NULL && fwrite(data, 1, bytes, file) == bytes);
  fclose(file);
}

static Snpe_SNPE_Handle_t build(const char* path, Snpe_Runtime_t runtime, int uses_buffers,
                                const char* option) {
  check(Snpe_Util_IsRuntimeAvailable(runtime));
  Snpe_DlContainer_Handle_t container = Snpe_DlContainer_Open(path);
  check(container != NULL);
  Snpe_SNPEBuilder_Handle_t builder = Snpe_SNPEBuilder_Create(container);
  ok(Snpe_DlContainer_Delete(container));

  Snpe_RuntimeList_Handle_t order = Snpe_RuntimeList_Create();
  Snpe_PlatformConfig_Handle_t platform = Snpe_PlatformConfig_Create();
  ok(Snpe_RuntimeList_Add(order, runtime));
  check(Snpe_PlatformConfig_SetPlatformOptions(platform, "unsignedPD:ON"));
  ok(Snpe_SNPEBuilder_SetRuntimeProcessorOrder(builder, order));
  ok(Snpe_SNPEBuilder_SetPlatformConfig(builder, platform));
  ok(Snpe_RuntimeList_Delete(order));
  ok(Snpe_PlatformConfig_Delete(platform));
  ok(Snpe_SNPEBuilder_SetOutputLayers(builder, NULL));
  ok(Snpe_SNPEBuilder_SetOutputTensors(builder, NULL));
  ok(Snpe_SNPEBuilder_SetAcceleratedInit(builder, true));
  ok(Snpe_SNPEBuilder_SetCpuQmxMode(builder, true));
  ok(Snpe_SNPEBuilder_SetUseUserSuppliedBuffers(builder, uses_buffers));
  ok(Snpe_SNPEBuilder_SetPerformanceProfile(builder, SNPE_PERFORMANCE_PROFILE_BURST));
  ok(Snpe_SNPEBuilder_SetProfilingLevel(builder, SNPE_PROFILING_LEVEL_DETAILED));
  ok(Snpe_SNPEBuilder_SetDebugMode(builder, strcmp(option, "debug") == 0));
  if (strncmp(option, "timeout=", 8) == 0)
    ok(Snpe_SNPEBuilder_SetTimeOut(builder, strtoull(option + 8, NULL, 10)));

  if (strncmp(option, "package=", 8) == 0) check(Snpe_Util_AddOpPackage(option + 8));

  Snpe_SNPE_Handle_t snpe = Snpe_SNPEBuilder_Build(builder);
  check(snpe != NULL);
  ok(Snpe_SNPEBuilder_Delete(builder));
  return snpe;
}

static void start_log(Snpe_SNPE_Handle_t snpe) {
  Snpe_IDiagLog_Handle_t log = Snpe_SNPE_GetDiagLogInterface_Ref(snpe);
  Snpe_Options_Handle_t options = Snpe_IDiagLog_GetOptions(log);
  Snpe_Options_SetLogFileDirectory(options, "logs");
  ok(Snpe_IDiagLog_SetOptions(log, options));
  ok(Snpe_Options_Delete(options));
  ok(Snpe_IDiagLog_Start(log));
}

static void run_tensors(Snpe_SNPE_Handle_t snpe, const char* input_name, const char* path) {
  Snpe_TensorShape_Handle_t shape = Snpe_SNPE_GetInputDimensions(snpe, input_name);
  Snpe_ITensor_Handle_t input = Snpe_Util_CreateITensor(shape);
  Snpe_TensorMap_Handle_t inputs = Snpe_TensorMap_Create();
  Snpe_TensorMap_Handle_t outputs = Snpe_TensorMap_Create();
  Snpe_TensorMap_Add(inputs, input_name, input);

  /* The map then holds the results of zeros, and must get the second run's. */
  ok(Snpe_SNPE_ExecuteITensor(snpe, input, outputs));
  read_input(path, Snpe_ITensor_GetData(input), sizeof(float) * Snpe_ITensor_GetSize(input));
  ok(Snpe_SNPE_ExecuteITensors(snpe, inputs, outputs));

  Snpe_StringList_Handle_t names = Snpe_TensorMap_GetTensorNames(outputs);
  for (const char** name = Snpe_StringList_Begin(names); name != Snpe_StringList_End(names); ++name) {
    Snpe_ITensor_Handle_t output = Snpe_TensorMap_GetTensor_Ref(outputs, *name);
    write_output(*name, Snpe_ITensor_GetData(output), sizeof(float) * Snpe_ITensor_GetSize(output));
  }
  ok(Snpe_StringList_Delete(names));
  ok(Snpe_TensorMap_Delete(outputs));
  ok(Snpe_TensorMap_Delete(inputs));
  ok(Snpe_ITensor_Delete(input));
  ok(Snpe_TensorShape_Delete(shape));
}

typedef struct {
  Snpe_IUserBuffer_Handle_t buffer;
  void* memory;
} Port;

static Port add_buffer(Snpe_SNPE_Handle_t snpe, const char* name, int is_coded,
                       Snpe_UserBufferMap_Handle_t map) {
  Snpe_IBufferAttributes_Handle_t attributes = Snpe_SNPE_GetInputOutputBufferAttributes(snpe, name);
  Snpe_UserBufferEncoding_Handle_t own = Snpe_IBufferAttributes_GetEncoding_Ref(attributes);
  Snpe_UserBufferEncoding_Handle_t encoding =
      is_coded ? Snpe_UserBufferEncodingTfN_Create(Snpe_UserBufferEncodingTfN_GetStepExactly0(own),
                                                   Snpe_UserBufferEncodingTfN_GetQuantizedStepSize(own), 8)
               : Snpe_UserBufferEncodingFloat_Create();
  Snpe_TensorShape_Handle_t shape = Snpe_IBufferAttributes_GetDims(attributes);
  const size_t rank = Snpe_TensorShape_Rank(shape);
  check(rank <= kMostAxes);
  size_t steps[kMostAxes];
  size_t bytes = Snpe_UserBufferEncoding_GetElementSize(encoding);
  for (size_t axis = rank; axis-- > 0; bytes *= Snpe_TensorShape_At(shape, axis)) steps[axis] = bytes;
  Snpe_TensorShape_Handle_t strides = Snpe_TensorShape_CreateDimsSize(steps, rank);

  const Port port = {Snpe_Util_CreateUserBuffer(NULL, bytes, strides, encoding), calloc(bytes, 1)};
  ok(Snpe_UserBufferMap_Add(map, name, port.buffer));
  check(Snpe_IUserBuffer_SetBufferAddress(Snpe_UserBufferMap_GetUserBuffer_Ref(map, name), port.memory));
  ok(Snpe_TensorShape_Delete(strides));
  ok(Snpe_TensorShape_Delete(shape));
  ok(Snpe_UserBufferEncoding_Delete(encoding));
  ok(Snpe_IBufferAttributes_Delete(attributes));
  return port;
}

static void run_buffers(Snpe_SNPE_Handle_t snpe, const char* input_name, const char* path, int is_coded) {
  Snpe_UserBufferMap_Handle_t inputs = Snpe_UserBufferMap_Create();
  Snpe_UserBufferMap_Handle_t outputs = Snpe_UserBufferMap_Create();
  Snpe_StringList_Handle_t names = Snpe_SNPE_GetOutputTensorNames(snpe);
  const size_t count = 1 + Snpe_StringList_Size(names);
  check(count <= kMostPorts);
  Port ports[kMostPorts] = {add_buffer(snpe, input_name, is_coded, inputs)};
  for (size_t i = 1; i < count; ++i)
    ports[i] = add_buffer(snpe, Snpe_StringList_At(names, i - 1), is_coded, outputs);

  /* This one run is also the one that times the layers. */
  read_input(path, ports[0].memory, Snpe_IUserBuffer_GetSize(ports[0].buffer));
  ok(Snpe_SNPE_ExecuteUserBuffers(snpe, inputs, outputs));

  for (size_t i = 0; i < count; ++i) {
    Snpe_UserBufferEncoding_Handle_t encoding = Snpe_IUserBuffer_GetEncoding_Ref(ports[i].buffer);
    if (is_coded) {
      printf("%d %.9g\n", (int)Snpe_UserBufferEncodingTfN_GetStepExactly0(encoding),
             Snpe_UserBufferEncodingTfN_GetQuantizedStepSize(encoding));
    }
    if (i > 0) {
      write_output(Snpe_StringList_At(names, i - 1), ports[i].memory,
                   Snpe_IUserBuffer_GetOutputSize(ports[i].buffer));
    }
    ok(Snpe_IUserBuffer_Delete(ports[i].buffer));
    free(ports[i].memory);
  }
  ok(Snpe_StringList_Delete(names));
  ok(Snpe_UserBufferMap_Delete(outputs));
  ok(Snpe_UserBufferMap_Delete(inputs));
}

int main(int argc, char** argv) {
  const int uses_buffers = strcmp(argv[4], "tensors") != 0;
  check(Snpe_Util_InitializeLogging(SNPE_LOG_LEVEL_WARN));
  Snpe_SNPE_Handle_t snpe =
      build(argv[1], Snpe_RuntimeList_StringToRuntime(argv[2]), uses_buffers, argc > 5 ? argv[5] : "");
  start_log(snpe);
  Snpe_StringList_Handle_t inputs = Snpe_SNPE_GetInputTensorNames(snpe);
  if (uses_buffers) {
    run_buffers(snpe, Snpe_StringList_At(inputs, 0), argv[3], strcmp(argv[4], "tfn") == 0);
  } else {
    run_tensors(snpe, Snpe_StringList_At(inputs, 0), argv[3]);
  }
  ok(Snpe_StringList_Delete(inputs));
  ok(Snpe_SNPE_Delete(snpe));
  check(Snpe_Util_TerminateLogging());
  return 0;
}
