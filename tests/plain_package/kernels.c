/* The operators on the CPU and the DSP. Each shows the tests one side of the host. */
#include <string.h>

#include "plain.h"

static void* data_of(const Operation* operation, uint32_t tensor) {
  if (operation->services != NULL || operation->handles[tensor] == NULL) return operation->handles[tensor];
  return (*(float* (**)(void*))operation->infrastructure)(operation->handles[tensor]);
}

static uint8_t* put(uint8_t* to, const void* bytes, uint32_t count) {
  memcpy(to, &count, 4);
  if (count > 0) memcpy(to + 4, bytes, count);
  return to + 4 + count;
}

static uint8_t* put_tensor(uint8_t* to, const Tensor* tensor, const void* data) {
  to = put(to, &tensor->quantization, 24);
  to = put(to, tensor->largest, 4 * tensor->rank);
  to = put(to, tensor->current, 4 * tensor->rank);
  return put(to, data, bytes_in(tensor));
}

/* Writes all that it was given into its first output, as pieces of bytes with their lengths. */
static void describe(const Operation* operation) {
  const Node* node = &operation->node;
  const uint32_t counts[] = {node->core, node->parameter_count, node->input_count, node->output_count};
  uint8_t* to = put(data_of(operation, node->input_count), counts, sizeof(counts));
  for (const Parameter* parameter = node->parameters; parameter != node->parameters + node->parameter_count;
       ++parameter) {
    to = put(put(to, parameter->name, strlen(parameter->name)), &parameter->kind, 4);
    if (parameter->kind == kScalar) to = put(to, &parameter->scalar, 8);
    if (parameter->kind == kString) to = put(to, parameter->text, strlen(parameter->text));
    if (parameter->kind == kTensor) to = put_tensor(to, &parameter->tensor, parameter->tensor.data);
  }
  for (uint32_t i = 0; i < node->input_count; ++i)
    to = put_tensor(to, &node->inputs[i], data_of(operation, i));
}

/* Each output gets the bytes of the input in its place. */
static void copy(const Operation* operation) {
  const Node* node = &operation->node;
  for (uint32_t i = 0; i < node->output_count; ++i) {
    Tensor* output = &node->outputs[i];
    if (output->layout == kAbsent) continue;
    if (setting(node, "writes_nothing") == 0)
      memcpy(data_of(operation, node->input_count + i), data_of(operation, i), bytes_in(output));
    if (setting(node, "moves_range") != 0) output->high += 1;
    if (setting(node, "grows") != 0) ++output->current[0];
    /* The number of positive elements decides how many rows stay. */
    if (setting(node, "shrinks") == 0) continue;
    uint32_t rows = 0;
    for (uint32_t k = 0; k < bytes_in(&node->inputs[i]) / 4; ++k)
      rows += ((const float*)data_of(operation, i))[k] > 0;
    uint32_t* size = &output->current[output->rank - setting(node, "shrinks")];
    *size = rows < *size ? rows : *size;
  }
}

#ifdef __hexagon__
/* Both tensors are in D32, with unlike padding. Each pixel comes from the one above it and to its left. */
static uint32_t shift(const Operation* operation) {
  uint32_t pad[6];
  const uint32_t* size = operation->node.inputs[0].current;
  if (operation->services->get_paddings(operation->infrastructure, 0, pad, pad + 1, pad + 2, pad + 3, pad + 4,
                                        pad + 5) != 0)
    return 2;
  const uint32_t own[] = {2, 1, 3, -(size[2] + 3) % 4, 5, -(size[3] + 5) % 32};
  const uint32_t* pads[] = {pad, own};
  for (uint32_t i = 0; i < bytes_in(&operation->node.inputs[0]); ++i) {
    uint32_t places[2];
    for (uint32_t side = 0; side < 2; ++side) {
      const uint32_t* p = pads[side];
      const uint32_t height = size[1] + p[0] + p[1], width = size[2] + p[2] + p[3],
                     depth = size[3] + p[4] + p[5];
      const uint32_t d = i % size[3] + p[4], x = i / size[3] % size[2] + p[2] + side - 1,
                     y = i / size[3] / size[2] % size[1] + p[0] + side - 1;
      places[side] = (i / size[3] / size[2] / size[1] * height + y) * width * depth + d / 32 * width * 32 +
                     x * 32 + d % 32;
    }
    ((uint8_t*)data_of(operation, 1))[places[1]] = ((const uint8_t*)data_of(operation, 0))[places[0]];
  }
  if (setting(&operation->node, "writes_nothing") != 0) return 0;
  return operation->services->set_paddings(operation->infrastructure, 0, size[0], size[1], own[0], own[1],
                                           size[2], own[2], own[3], size[3], own[4], own[5], 8) != 0
             ? 2
             : 0;
}

/* The quotient, and for integers the remainder too. */
static void divide(const Operation* operation) {
  for (uint32_t i = 0; i < bytes_in(&operation->node.inputs[0]) / 4; ++i) {
    if (operation->node.inputs[0].type == 2) {
      ((float*)data_of(operation, 2))[i] =
          ((const float*)data_of(operation, 0))[i] / ((const float*)data_of(operation, 1))[i];
    } else {
      const volatile int32_t a = ((const int32_t*)data_of(operation, 0))[i],
                             b = ((const int32_t*)data_of(operation, 1))[i];
      ((int32_t*)data_of(operation, 2))[i] = a / b;
      ((int32_t*)data_of(operation, 3))[i] = a % b;
    }
  }
}

static void count_worker(void* cookie, void* counter) {
  (void)cookie;
  __atomic_add_fetch((uint32_t*)counter, 1, __ATOMIC_SEQ_CST);
}

static void try_services(const Operation* operation) {
  const DspServices* services = operation->services;
  void* cookie = operation->infrastructure;
  uint32_t* answers = data_of(operation, 1);
  services->run_workers(cookie, 2, count_worker, &answers[0]);
  services->run_workers(cookie, 100, count_worker, &answers[1]);
  answers[2] = services->vtcm_size(cookie);
  answers[3] = services->vtcm_is_real(cookie);
  answers[4] = services->vtcm(cookie) != NULL;
  if (answers[4] != 0) memset(services->vtcm(cookie), 1, answers[2]);
  void* block = services->allocate_aligned(4096, 100);
  answers[5] = block != NULL && (uintptr_t)memset(block, 1, 100) % 4096 == 0;
  services->release(block);
  answers[6] =
      services->set_output_size(cookie, 0, 1 << 20) != 0 && services->set_output_size(cookie, 1, 4) != 0;
  answers[7] = ((uintptr_t)data_of(operation, 0) | (uintptr_t)answers) % 128 == 0;
}
#endif

uint32_t run_kernel(Operation* operation) {
  const Node* node = &operation->node;
  if (strcmp(node->type, "Describe") == 0) describe(operation);
  if (strcmp(node->type, "Copy") == 0 || strcmp(node->type, "Softmax") == 0) copy(operation);
#ifdef __hexagon__
  if (strcmp(node->type, "Shift") == 0) return shift(operation);
  if (strcmp(node->type, "Divide") == 0) divide(operation);
  if (strcmp(node->type, "Services") == 0) try_services(operation);
  for (uint32_t i = 0; i < node->output_count; ++i) {
    operation->services->set_output_size(operation->infrastructure, i,
                                         bytes_in(&node->outputs[i]) - setting(node, "bytes_short"));
  }
#endif
  return 0;
}
