/* A tensor starts on a vector's boundary and has room up to the next, so there is no scalar tail. */
#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>

#include "channel_gain.h"

typedef HVX_Vector UnalignedVector __attribute__((aligned(2)));

/* For 64 codes, widened to 16 bits. */
static inline HVX_Vector rescaled(HVX_Vector codes, const int16_t* multipliers, HVX_Vector zero_in,
                                  HVX_Vector zero_out, int32_t shift) {
  const HVX_VectorPair products =
      Q6_Ww_vmpy_VhVh(Q6_Vh_vsub_VhVh(codes, zero_in), *(const UnalignedVector*)multipliers);
  return Q6_Vh_vadd_VhVh_sat(Q6_Vh_vasr_VwVwR_rnd_sat(Q6_V_hi_W(products), Q6_V_lo_W(products), shift),
                             zero_out);
}

static void work(UdoNode* node, uint32_t begin, uint32_t end) {
  const Rescale* rescale = node->state;
  const HVX_Vector* x = node->definition.inputs[0].tensorData;
  HVX_Vector* y = node->definition.outputs[0].tensorData;
  const HVX_Vector zero_in = Q6_Vh_vsplat_R(rescale->zero_in);
  const HVX_Vector zero_out = Q6_Vh_vsplat_R(rescale->zero_out);
  const int32_t shift = rescale->shift;
  const uint32_t channels = rescale->channels;
  const uint32_t advance = kVectorBytes % channels;
  uint32_t channel = begin * kVectorBytes % channels;
  for (uint32_t i = begin; i < end; ++i) {
    const HVX_VectorPair codes = Q6_Wuh_vunpack_Vub(x[i]);
    const int16_t* multipliers = rescale->multipliers + channel;
    y[i] = Q6_Vub_vpack_VhVh_sat(
        rescaled(Q6_V_hi_W(codes), multipliers + kVectorBytes / 2, zero_in, zero_out, shift),
        rescaled(Q6_V_lo_W(codes), multipliers, zero_in, zero_out, shift));
    channel += advance;
    if (channel >= channels) channel -= channels;
  }
}

static UdoStatus run(UdoNode* node) {
  udo_in_parallel(node, (udo_count(&node->definition.inputs[0]) + kVectorBytes - 1) / kVectorBytes, 128,
                  work);
  return SNPE_UDO_NO_ERROR;
}

const UdoKernel ChannelGain_kernel = {.prepare = prepare_rescale, .run = run, .inputs = "q", .outputs = "q"};
