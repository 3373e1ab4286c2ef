/* A package in plain C that includes none of Staffa's headers: it spells out the binary interface itself, and
 * has the habits of the packages that SNPE generates. */
#ifndef PLAIN_H
#define PLAIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#define HOST_LIBRARY(name) name ".dll"
#else
#define EXPORT __attribute__((visibility("default")))
#define HOST_LIBRARY(name) "lib" name ".so"
#endif

enum { kCpu = 1, kGpu = 2, kDsp = 4, kScalar = 0, kString = 1, kTensor = 2, kAbsent = 0x13 };

typedef struct {
  uint32_t *largest, *current;
  uint32_t quantization;
  float low, high;
  uint32_t rank, type, layout;
  void* data;
} Tensor;

typedef struct {
  uint32_t kind;
  char* name;
  union {
    struct {
      uint32_t type, bits;
    } scalar;
    Tensor tensor;
    char* text;
  };
} Parameter;

/* As the registration library gets it. */
typedef struct {
  uint32_t core;
  char* type;
  uint32_t parameter_count;
  Parameter* parameters;
  uint32_t input_count;
  Tensor* inputs;
  uint32_t output_count;
  Tensor* outputs;
} Node;

typedef struct {
  int (*set_output_size)(void*, uint32_t, uint32_t);
  int (*get_paddings)(void*, uint32_t, uint32_t*, uint32_t*, uint32_t*, uint32_t*, uint32_t*, uint32_t*);
  int (*set_paddings)(void*, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t,
                      uint32_t, uint32_t, uint32_t, uint32_t);
  void* (*allocate_aligned)(size_t, size_t);
  void* (*allocate)(size_t);
  void* (*allocate_zeroed)(size_t, size_t);
  void (*release)(void*);
  uint32_t (*vtcm_size)(void*);
  void* (*vtcm)(void*);
  uint32_t (*vtcm_is_real)(void*);
  void (*run_workers)(void*, uint32_t, void (*)(void*, void*), void*);
} DspServices;

typedef struct {
  Node node;
  void* infrastructure; /* The factory's on the host, and the operation's on the DSP. */
  const DspServices* services;
  void* handles[8]; /* The tensors' data, as it was at creation. */
} Operation;

/* On the host, a line in the file that PLAIN_LOG names. */
void note(const char* event);
/* The value of a scalar parameter, or 0. */
uint32_t setting(const Node* node, const char* name);
uint32_t bytes_in(const Tensor* tensor);
uint32_t run_kernel(Operation* operation);

extern bool is_initialized;

#endif
