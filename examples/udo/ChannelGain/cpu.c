/* It gets codes from a quantised model, and floats from any other and during calibration. */
#include "channel_gain.h"

static UdoStatus prepare(UdoNode* node) {
  return node->definition.inputs[0].dataType == SNPE_UDO_DATATYPE_FIXED_8 ? prepare_rescale(node)
                                                                          : SNPE_UDO_NO_ERROR;
}

static void run_on_codes(const Rescale* rescale, const uint8_t* x, uint8_t* y) {
  for (uint32_t c = 0; c < rescale->channels; ++c) {
    const int32_t product = (x[c] - rescale->zero_in) * rescale->multipliers[c];
    const int32_t code = rescale->zero_out + ((product + (1 << (rescale->shift - 1))) >> rescale->shift);
    y[c] = (uint8_t)(code < 0 ? 0 : (code > UINT8_MAX ? UINT8_MAX : code));
  }
}

static UdoStatus run(UdoNode* node) {
  const void* x = udo_data(node, &node->definition.inputs[0]);
  void* y = udo_data(node, &node->definition.outputs[0]);
  const float* gain = gain_of(&node->definition)->tensorData;
  const uint32_t channels = udo_count(gain_of(&node->definition));
  const uint32_t count = udo_count(&node->definition.inputs[0]);
  for (uint32_t at = 0; at < count; at += channels) {
    if (node->state != NULL) {
      run_on_codes(node->state, (const uint8_t*)x + at, (uint8_t*)y + at);
    } else {
      for (uint32_t c = 0; c < channels; ++c) ((float*)y)[at + c] = ((const float*)x)[at + c] * gain[c];
    }
  }
  return SNPE_UDO_NO_ERROR;
}

const UdoKernel ChannelGain_kernel = {.prepare = prepare, .run = run};
