#include "channel_gain.h"

static UdoStatus validate(const SnpeUdo_OpDefinition_t* node) {
  if (node->numOfInputs != 1) return SNPE_UDO_WRONG_NUM_OF_INPUTS;
  if (node->numOfOutputs != 1) return SNPE_UDO_WRONG_NUM_OF_OUTPUTS;
  if (udo_parameter(node, "gain") == NULL) return SNPE_UDO_WRONG_NUM_OF_PARAMS;
  const UdoTensor* x = &node->inputs[0];
  const uint32_t channels = x->currDimensions[x->tensorRank - 1];
  if (channels == 0 || channels != udo_count(gain_of(node))) return SNPE_UDO_WRONG_NUM_OF_DIMENSIONS;
  return x->dataType == node->outputs[0].dataType ? SNPE_UDO_NO_ERROR : SNPE_UDO_UNSUPPORTED_FEATURE;
}

static UdoStatus infer_shapes(SnpeUdo_OpDefinition_t* node) {
  udo_copy_shape(&node->inputs[0], &node->outputs[0]);
  return SNPE_UDO_NO_ERROR;
}

const UdoRules ChannelGain_rules = {validate, infer_shapes};
