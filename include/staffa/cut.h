/* Running a model from the middle. The rules at the top of staffa.h hold here too. */
#ifndef STAFFA_CUT_H
#define STAFFA_CUT_H

#include "staffa/staffa.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Makes a model that takes the named tensors as inputs, of any shape, and does not compute them. It has the
 * same outputs, and only the layers and the inputs that those still need. It shares the model's weights. */
STAFFA_API staffa_status staffa_model_cut(const staffa_model* model, const char* const* tensors, size_t count,
                                          staffa_model** rest);

#ifdef __cplusplus
}
#endif

#endif
