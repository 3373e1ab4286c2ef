/* The entry points, for the core PLAIN_CORE. */
#include <string.h>

#include "plain.h"

#if PLAIN_CORE == 2
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

static const struct {
  uint32_t version[3];
  uint32_t (*get_program)(void*, const char*, cl_program*);
  uint32_t (*store_program)(void*, const char*, cl_program);
}* host;

typedef struct {
  cl_context context;
  cl_command_queue queue;
  void* cache;
} Session;

/* It builds a program only to show the cache, and releases it even when it came from there. */
static void visit_cache(const Session* session) {
  const char* source = "kernel void plain(global int* x) { *x = 1; }";
  cl_program program = NULL;
  const uint32_t code = host->get_program(session->cache, "plain", &program);
  note(code == 0 ? "hit" : (code == 106 ? "miss" : "wrong code"));
  if (code != 0) {
    program = clCreateProgramWithSource(session->context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    host->store_program(session->cache, "plain", program);
  }
  if (clReleaseKernel(clCreateKernel(program, "plain", NULL)) != CL_SUCCESS) note("no kernel");
  clReleaseProgram(program);
}

uint32_t run_kernel(Operation* operation) {
  const Node* node = &operation->node;
  for (uint32_t i = 0; i < node->output_count && setting(node, "writes_nothing") == 0; ++i) {
    if (node->outputs[i].layout == kAbsent) continue;
    const cl_mem from = **(cl_mem**)operation->handles[i];
    const cl_mem to = **(cl_mem**)operation->handles[node->input_count + i];
    if (clEnqueueCopyBuffer(((Session*)operation->infrastructure)->queue, from, to, 0, 0,
                            bytes_in(&node->outputs[i]), 0, NULL, NULL) != CL_SUCCESS)
      return 2;
  }
  return 0;
}
#elif PLAIN_CORE == 4
static const struct {
  uint32_t version[3];
  uint8_t kind;
  DspServices services;
}* host;

static bool is_constructed = false;
__attribute__((constructor)) static void construct(void) { is_constructed = !is_initialized; }

/* A layout has one byte here. "coded" has a bit for each input, and from bit 8 on for each output. */
EXPORT uint32_t SnpeUdo_queryOperation(char* type, uint32_t parameter_count, Parameter* parameters,
                                       uint32_t* input_count, uint32_t** input_quantizations,
                                       uint8_t** input_layouts, uint32_t* output_count,
                                       uint32_t** output_quantizations, uint8_t** output_layouts) {
  static uint32_t quantizations[16];
  static uint8_t tiled[] = {1};
  const Node node = {.parameter_count = parameter_count, .parameters = parameters};
  for (uint32_t i = 0; i < 16; ++i)
    quantizations[i] = strcmp(type, "Qmn") == 0 ? 2 : setting(&node, "coded") >> i & 1;
  *input_quantizations = quantizations;
  *output_quantizations = quantizations + 8;
  *input_layouts = *output_layouts = strcmp(type, "Shift") == 0 ? tiled : NULL;
  if (strcmp(type, "Pair") == 0) *input_count = *output_count = 2;
  return 0;
}

EXPORT uint32_t SnpeUdo_validateOperation(char* type, uint32_t parameter_count, Parameter* parameters) {
  (void)type;
  const Node node = {.parameter_count = parameter_count, .parameters = parameters};
  return setting(&node, "dsp_verdict");
}
#else
static const void* host;
#endif

#if PLAIN_CORE == 4
#define ALLOCATE host->services.allocate_zeroed
#define RELEASE host->services.release
#else
#include <stdlib.h>
#define ALLOCATE calloc
#define RELEASE free
#endif

EXPORT uint32_t SnpeUdo_initImplLibrary(void* infrastructure) {
  host = infrastructure;
  if (is_initialized || (PLAIN_CORE != kCpu && host == NULL)) return 2;
#if PLAIN_CORE == 4
  if (!is_constructed || host->version[0] != 1 || host->version[1] != 5 || host->version[2] != 0 ||
      host->kind != 0)
    return 3;
#endif
  note("init");
  is_initialized = true;
  return 0;
}

EXPORT uint32_t SnpeUdo_getImpInfo(void** info) {
  static struct {
    uint32_t core;
    char *package, *operators;
    uint32_t count;
  } own = {PLAIN_CORE, "Plain", "Describe Copy Softmax ", 3};
  note("getImpInfo");
  *info = &own;
  return 0;
}

/* It keeps the host's pointers. */
EXPORT uint32_t SnpeUdo_createOpFactory(uint32_t core, void* infrastructure, char* type,
                                        uint32_t parameter_count, Parameter* parameters,
                                        Operation** factory) {
  const Node node = {core, type, parameter_count, parameters};
  note("createOpFactory");
  if (core != PLAIN_CORE) return 1;
  if (setting(&node, "factory_code") != 0) return setting(&node, "factory_code");
  *factory = ALLOCATE(1, sizeof(Operation));
  **factory = (Operation){node, infrastructure};
  return 0;
}

EXPORT uint32_t SnpeUdo_createOperation(Operation* factory, void* cookie, uint32_t input_count,
                                        Tensor* inputs, uint32_t output_count, Tensor* outputs,
                                        Operation** operation) {
  note("createOperation");
  if (setting(&factory->node, "operation_code") != 0) return setting(&factory->node, "operation_code");
  Operation* made = *operation = ALLOCATE(1, sizeof(Operation));
  *made = *factory;
  made->node.input_count = input_count;
  made->node.inputs = inputs;
  made->node.output_count = output_count;
  made->node.outputs = outputs;
  for (uint32_t i = 0; i < input_count + output_count; ++i)
    made->handles[i] = i < input_count ? inputs[i].data : outputs[i - input_count].data;
#if PLAIN_CORE == 2
  visit_cache(made->infrastructure);
#elif PLAIN_CORE == 4
  made->infrastructure = cookie;
  made->services = &host->services;
#endif
  (void)cookie;
  return 0;
}

EXPORT uint32_t SnpeUdo_executeOp(Operation* operation, bool blocking, uint32_t id, void* notify) {
  note("execute");
  if (!blocking || id != 0 || notify != NULL) return 3;
  return setting(&operation->node, "execute_code") != 0 ? setting(&operation->node, "execute_code")
                                                        : run_kernel(operation);
}

/* A generated one aborts later, once this has been called. */
EXPORT uint32_t SnpeUdo_setOpIO(void) { __builtin_trap(); }

EXPORT uint32_t SnpeUdo_releaseOp(Operation* operation) {
  note("releaseOp");
  RELEASE(operation);
  return 0;
}

EXPORT uint32_t SnpeUdo_releaseOpFactory(Operation* factory) {
  note("releaseOpFactory");
  /* They must still be there. */
  if (setting(&factory->node, "no such name") != 0 || strlen(factory->node.type) == 0) __builtin_trap();
  RELEASE(factory);
  return 0;
}

EXPORT uint32_t SnpeUdo_terminateImplLibrary(void) {
  note("terminate");
  is_initialized = false;
  return 0;
}
