/* A node as the kernels of this package see it, and helpers for them. */
#ifndef UDO_NODE_H
#define UDO_NODE_H

#if defined(UDO_ON_GPU)
#include <SnpeUdo/UdoImplGpu.h>
#elif defined(UDO_ON_DSP)
#include <SnpeUdo/UdoImplDsp.h>
#else
#include <SnpeUdo/UdoImplCpu.h>
#endif

typedef SnpeUdo_ErrorType_t UdoStatus;
typedef SnpeUdo_TensorParam_t UdoTensor;

typedef struct {
  SnpeUdo_OpDefinition_t definition; /* Its parameters, inputs and outputs. */
  void* infrastructure;              /* As the core's header describes it. */
  void* state;                       /* From udo_allocate_state. */
#ifdef UDO_ON_GPU
  cl_kernel kernel;
  cl_mem constants[8];
#endif
} UdoNode;

/* What each operator's file for a core defines. */
typedef struct {
  UdoStatus (*prepare)(UdoNode* node); /* Once for a set of shapes. It may be null. */
  UdoStatus (*run)(UdoNode* node);
  /* On the DSP: 'q' for each input and output that is codes, and '-' for each other. Any more are as the
   * last. */
  const char* inputs;
  const char* outputs;
} UdoKernel;

/* What each operator's rules.c defines. */
typedef struct {
  UdoStatus (*validate)(const SnpeUdo_OpDefinition_t* node);
  UdoStatus (*infer_shapes)(SnpeUdo_OpDefinition_t* node);
} UdoRules;

/* Null when the node has none of that name. */
const SnpeUdo_Param_t* udo_parameter(const SnpeUdo_OpDefinition_t* node, const char* name);

static inline bool udo_is_absent(const UdoTensor* tensor) { return tensor->layout == SNPE_UDO_LAYOUT_NULL; }
uint32_t udo_count(const UdoTensor* tensor);
uint32_t udo_element_bytes(const UdoTensor* tensor);
void udo_copy_shape(const UdoTensor* from, UdoTensor* to);

/* The elements of a tensor of any type, as real numbers: real = step * (element - zero). */
typedef struct {
  SnpeUdo_DataType_t type;
  void* data;
  float step;
  float zero;
  float highest_code; /* 0 unless it holds codes. */
} UdoView;

UdoView udo_view(const UdoTensor* tensor, void* data);
float udo_read(const UdoView* view, uint32_t index);
void udo_write(const UdoView* view, uint32_t index, float real);

/* The rest is for a core's library. */

/* Zeroed and aligned to 128 bytes. It is freed with the node. */
void* udo_allocate_state(UdoNode* node, size_t bytes);

#ifdef UDO_ON_GPU
cl_mem udo_buffer(const UdoTensor* tensor);
cl_command_queue udo_queue(const UdoNode* node);
/* A copy on the device, which is released with the node. Null on failure, and after the eighth. */
cl_mem udo_constant_buffer(UdoNode* node, void* data, size_t bytes);
/* Sets `node->kernel` to the kernel `name`. The source is compiled only if Staffa's cache lacks that name. */
UdoStatus udo_make_kernel(UdoNode* node, const char* name, const char* source);
#else
/* Of an input or output. Ask anew in each run. */
void* udo_data(const UdoNode* node, const UdoTensor* tensor);
#endif

#ifdef UDO_ON_DSP
/* Calls `work` on the threads that may use HVX, for pieces of `piece` items until all `count` are done. */
typedef void (*UdoWork)(UdoNode* node, uint32_t begin, uint32_t end);
void udo_in_parallel(UdoNode* node, uint32_t count, uint32_t piece, UdoWork work);
/* VTCM and the rest. The cookie for these is `node->infrastructure`. */
const SnpeUdo_HexNNv2GlobalInfra_t* udo_services(void);
#endif

#endif
