/* Parameters, shapes and elements. It needs no maths library, which the DSP's lacks. */
#include <string.h>

#include "udo_node.h"

const SnpeUdo_Param_t* udo_parameter(const SnpeUdo_OpDefinition_t* node, const char* name) {
  for (uint32_t i = 0; i < node->numOfStaticParams; ++i) {
    if (strcmp(node->staticParams[i].paramName, name) == 0) return &node->staticParams[i];
  }
  return NULL;
}

uint32_t udo_count(const UdoTensor* tensor) {
  uint32_t count = udo_is_absent(tensor) ? 0 : 1;
  for (uint32_t d = 0; d < tensor->tensorRank; ++d) count *= tensor->currDimensions[d];
  return count;
}

static uint32_t bytes_of(SnpeUdo_DataType_t type) {
  if (type & (SNPE_UDO_DATATYPE_FIXED_4 | SNPE_UDO_DATATYPE_FIXED_8 | SNPE_UDO_DATATYPE_UINT_8 |
              SNPE_UDO_DATATYPE_INT_8))
    return 1;
  return type & (SNPE_UDO_DATATYPE_FLOAT_16 | SNPE_UDO_DATATYPE_FIXED_16 | SNPE_UDO_DATATYPE_UINT_16 |
                 SNPE_UDO_DATATYPE_INT_16)
             ? 2
             : 4;
}

uint32_t udo_element_bytes(const UdoTensor* tensor) { return bytes_of(tensor->dataType); }

void udo_copy_shape(const UdoTensor* from, UdoTensor* to) {
  to->tensorRank = from->tensorRank;
  for (uint32_t d = 0; d < from->tensorRank; ++d) to->maxDimensions[d] = from->currDimensions[d];
}

/* Half to even, for a number that is not negative. From 2^23 on, every float is whole. */
static float rounded(float x) { return x < 0x1p23F ? (x + 0x1p23F) - 0x1p23F : x; }

typedef union {
  float real;
  uint32_t bits;
} FloatBits;

static float from_half(uint32_t half) {
  FloatBits size = {.bits = (half & 0x7FFF) << 13};
  size.real *= 0x1p112F;
  if ((half & 0x7C00) == 0x7C00) size.bits |= 0x7F800000;
  return half & 0x8000 ? -size.real : size.real;
}

static uint32_t to_half(float real) {
  const FloatBits given = {real};
  FloatBits size = {.bits = given.bits & 0x7FFFFFFF};
  const uint32_t sign = given.bits >> 16 & 0x8000;
  if (!(size.real < 65520)) return sign | (size.bits > 0x7F800000 ? 0x7E00 : 0x7C00);
  if (size.real < 0x1p-14F) return sign | (uint32_t)rounded(size.real * 0x1p24F);
  size.real *= 0x1p-112F;
  return sign | (size.bits + 0xFFF + (size.bits >> 13 & 1)) >> 13;
}

UdoView udo_view(const UdoTensor* tensor, void* data) {
  UdoView view = {tensor->dataType, data, 1, 0, 0};
  if (tensor->quantizeParams.quantizeType != SNPE_UDO_QUANTIZATION_TF) return view;
  const SnpeUdo_TFQuantize_t range = tensor->quantizeParams.TFParams;
  view.highest_code =
      view.type == SNPE_UDO_DATATYPE_FIXED_4 ? 15 : (float)(UINT32_MAX >> (32 - 8 * bytes_of(view.type)));
  view.step = (range.maxValue - range.minValue) / view.highest_code;
  view.zero = rounded(-range.minValue / view.step);
  return view;
}

static float element_at(const UdoView* view, uint32_t index) {
  switch (view->type) {
    case SNPE_UDO_DATATYPE_FLOAT_32:
      return ((const float*)view->data)[index];
    case SNPE_UDO_DATATYPE_FLOAT_16:
      return from_half(((const uint16_t*)view->data)[index]);
    case SNPE_UDO_DATATYPE_INT_8:
      return ((const int8_t*)view->data)[index];
    case SNPE_UDO_DATATYPE_INT_16:
      return ((const int16_t*)view->data)[index];
    case SNPE_UDO_DATATYPE_INT_32:
      return (float)((const int32_t*)view->data)[index];
    default:
      break;
  }
  if (bytes_of(view->type) == 1) return ((const uint8_t*)view->data)[index];
  return (float)(bytes_of(view->type) == 2 ? ((const uint16_t*)view->data)[index]
                                           : ((const uint32_t*)view->data)[index]);
}

float udo_read(const UdoView* view, uint32_t index) {
  return view->step * (element_at(view, index) - view->zero);
}

static uint32_t bits_for(const UdoView* view, float real) {
  if (view->type == SNPE_UDO_DATATYPE_FLOAT_16) return to_half(real);
  if (view->highest_code == 0 && real < 0) return (uint32_t)(int32_t)real;
  const float code = view->highest_code > 0 ? real / view->step + view->zero : real;
  if (!(code > 0)) return 0;
  const float limited =
      view->highest_code > 0 ? rounded(code < view->highest_code ? code : view->highest_code) : code;
  return limited < 0x1p32F ? (uint32_t)limited : UINT32_MAX;
}

void udo_write(const UdoView* view, uint32_t index, float real) {
  if (view->type == SNPE_UDO_DATATYPE_FLOAT_32) {
    ((float*)view->data)[index] = real;
  } else if (bytes_of(view->type) == 1) {
    ((uint8_t*)view->data)[index] = (uint8_t)bits_for(view, real);
  } else if (bytes_of(view->type) == 2) {
    ((uint16_t*)view->data)[index] = (uint16_t)bits_for(view, real);
  } else {
    ((uint32_t*)view->data)[index] = bits_for(view, real);
  }
}
