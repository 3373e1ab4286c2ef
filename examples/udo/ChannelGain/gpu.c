#include "channel_gain.h"

static const char source[] =
    "kernel void channel_gain(global const half* x, global const float* gain, global half* y) {\n"
    "  const size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);\n"
    "  vstore_half(vload_half(i, x) * gain[get_global_id(0)], i, y);\n"
    "}\n";

static UdoStatus prepare(UdoNode* node) {
  const UdoTensor* gain = gain_of(&node->definition);
  const cl_mem buffers[] = {udo_buffer(&node->definition.inputs[0]),
                            udo_constant_buffer(node, gain->tensorData, udo_count(gain) * sizeof(float)),
                            udo_buffer(&node->definition.outputs[0])};
  UdoStatus status =
      buffers[1] != NULL ? udo_make_kernel(node, "channel_gain", source) : SNPE_UDO_MEM_ALLOC_ERROR;
  for (cl_uint i = 0; i < 3 && status == SNPE_UDO_NO_ERROR; ++i) {
    if (clSetKernelArg(node->kernel, i, sizeof(cl_mem), (const void*)&buffers[i]) != CL_SUCCESS)
      status = SNPE_UDO_UNKNOWN_ERROR;
  }
  return status;
}

static UdoStatus run(UdoNode* node) {
  const uint32_t channels = udo_count(gain_of(&node->definition));
  const size_t items[] = {channels, udo_count(&node->definition.inputs[0]) / channels};
  return clEnqueueNDRangeKernel(udo_queue(node), node->kernel, 2, NULL, items, NULL, 0, NULL, NULL) ==
                 CL_SUCCESS
             ? SNPE_UDO_NO_ERROR
             : SNPE_UDO_UNKNOWN_ERROR;
}

const UdoKernel ChannelGain_kernel = {.prepare = prepare, .run = run};
