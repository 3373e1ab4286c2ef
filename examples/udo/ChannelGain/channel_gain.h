/* y = x * gain[channel], with channels last. On codes, the CPU and the DSP share one formula:
 *   y = zero_out + ((x - zero_in) * multiplier[channel] + half) >> shift */
#ifndef CHANNEL_GAIN_H
#define CHANNEL_GAIN_H

#include "udo_node.h"

enum { kVectorBytes = 128 };

typedef struct {
  int32_t zero_in;
  int32_t zero_out;
  int32_t shift;
  uint32_t channels;
  /* The channels over and over, so that a vector's worth can be read from any one of them. */
  int16_t multipliers[];
} Rescale;

static inline const UdoTensor* gain_of(const SnpeUdo_OpDefinition_t* node) {
  return &udo_parameter(node, "gain")->tensorParam;
}

static inline UdoStatus prepare_rescale(UdoNode* node) {
  const UdoView x = udo_view(&node->definition.inputs[0], NULL);
  const UdoView y = udo_view(&node->definition.outputs[0], NULL);
  const float* gain = gain_of(&node->definition)->tensorData;
  const uint32_t channels = udo_count(gain_of(&node->definition));
  Rescale* rescale = udo_allocate_state(node, sizeof(Rescale) + (channels + kVectorBytes) * sizeof(int16_t));
  if (rescale == NULL) return SNPE_UDO_MEM_ALLOC_ERROR;
  *rescale = (Rescale){(int32_t)x.zero, (int32_t)y.zero, 15, channels};
  const float ratio = x.step / y.step;
  for (uint32_t c = 0; c < channels; ++c) {
    while (rescale->shift > 1 && __builtin_fabsf(gain[c] * ratio) * (float)(1 << rescale->shift) > INT16_MAX)
      --rescale->shift;
  }
  for (uint32_t i = 0; i < channels + kVectorBytes; ++i) {
    /* A factor that even the least shift cannot hold saturates every code but zero. */
    const float exact = gain[i % channels] * ratio * (float)(1 << rescale->shift);
    const float size = __builtin_fabsf(exact) < INT16_MAX ? __builtin_fabsf(exact) + 0.5F : INT16_MAX;
    rescale->multipliers[i] = (int16_t)(exact < 0 ? -size : size);
  }
  return SNPE_UDO_NO_ERROR;
}

#endif
