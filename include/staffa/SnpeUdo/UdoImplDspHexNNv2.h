/* Hexagon NN's name for UdoImplDsp.h, by which its packages include it. */
#ifndef STAFFA_SNPE_UDO_IMPL_DSP_HEXNN_V2_H
#define STAFFA_SNPE_UDO_IMPL_DSP_HEXNN_V2_H

#include "UdoImplDsp.h"

#endif
