#include <string.h>

#include "udo_core.h"

enum { kMostTensors = 256, kMostThreads = 8 };

static const SnpeUdo_DspGlobalInfrastructure_t* host;

UdoStatus SnpeUdo_initImplLibrary(void* global_infrastructure) {
  host = global_infrastructure;
  return host != NULL && host->dspInfraVersion.major == API_VERSION_MAJOR ? SNPE_UDO_NO_ERROR
                                                                          : SNPE_UDO_UNSUPPORTED_FEATURE;
}

const SnpeUdo_HexNNv2GlobalInfra_t* udo_services(void) { return &host->hexNNv2Infra; }

/* Staffa sets `count` to the node's number of tensors. */
static SnpeUdo_QuantizationType_t* spell_out(const char* marks, uint32_t* count,
                                             SnpeUdo_QuantizationType_t* list) {
  const uint32_t listed = strlen(marks);
  if (*count == 0 || *count > kMostTensors) *count = listed;
  for (uint32_t i = 0; i < *count; ++i) {
    list[i] =
        marks[i < listed ? i : listed - 1] == 'q' ? SNPE_UDO_QUANTIZATION_TF : SNPE_UDO_QUANTIZATION_NONE;
  }
  return list;
}

UdoStatus SnpeUdo_queryOperation(SnpeUdo_String_t type, uint32_t parameter_count,
                                 const SnpeUdo_Param_t* parameters, uint32_t* input_count,
                                 SnpeUdo_QuantizationType_t** input_quantizations,
                                 SnpeUdo_HexNNTensorLayout_t** input_layouts, uint32_t* output_count,
                                 SnpeUdo_QuantizationType_t** output_quantizations,
                                 SnpeUdo_HexNNTensorLayout_t** output_layouts) {
  static SnpeUdo_QuantizationType_t lists[2][kMostTensors];
  (void)parameter_count;
  (void)parameters;
  const UdoKernel* kernel = udo_kernel_for(type);
  if (kernel == NULL) return SNPE_UDO_WRONG_OPERATION;
  *input_quantizations = spell_out(kernel->inputs, input_count, lists[0]);
  *output_quantizations = spell_out(kernel->outputs, output_count, lists[1]);
  *input_layouts = *output_layouts = NULL;
  return SNPE_UDO_NO_ERROR;
}

void* udo_data(const UdoNode* node, const UdoTensor* tensor) {
  (void)node;
  return tensor->tensorData;
}

typedef struct {
  UdoNode* node;
  uint32_t count;
  uint32_t piece;
  UdoWork work;
  uint32_t next;
} Job;

static void take_pieces(void* cookie, void* user) {
  (void)cookie;
  Job* job = user;
  while (true) {
    const uint32_t begin = __atomic_fetch_add(&job->next, job->piece, __ATOMIC_RELAXED);
    if (begin >= job->count) return;
    job->work(job->node, begin, job->count - begin < job->piece ? job->count : begin + job->piece);
  }
}

void udo_in_parallel(UdoNode* node, uint32_t count, uint32_t piece, UdoWork work) {
  Job job = {node, count, piece, work, 0};
  udo_services()->udoRunWorkerThreads(node->infrastructure, kMostThreads, take_pieces, &job);
}

UdoStatus udo_finish_run(UdoNode* node) {
  for (uint32_t i = 0; i < node->definition.numOfOutputs; ++i) {
    const UdoTensor* output = &node->definition.outputs[i];
    if (!udo_is_absent(output) &&
        udo_services()->udoSetOutputTensorSize(node->infrastructure, i,
                                               udo_count(output) * udo_element_bytes(output)) != 0) {
      return SNPE_UDO_WRONG_NUM_OF_DIMENSIONS;
    }
  }
  return SNPE_UDO_NO_ERROR;
}
