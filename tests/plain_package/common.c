#include <string.h>

#include "plain.h"

#ifdef __hexagon__
void note(const char* event) { (void)event; }
#else
#include <stdio.h>
#include <stdlib.h>

void note(const char* event) {
  const char* path = getenv("PLAIN_LOG");
  FILE* file = path != NULL ? fopen(path, "a") : NULL;
  if (file == NULL) return;
  fprintf(file, "%s %s\n", PLAIN_ROLE, event);
  fclose(file);
}
#endif

bool is_initialized = false;

/* The tests find the API's version by the number before it, to change it in a copy of the library. */
EXPORT uint32_t SnpeUdo_getVersion(uint32_t** version) {
  static uint32_t numbers[] = {7, 7, 0x51A7F00D, 1, 5, 0};
  if (!is_initialized) __builtin_trap();
  note("getVersion");
  *version = numbers;
  return 0;
}

uint32_t setting(const Node* node, const char* name) {
  for (uint32_t i = 0; i < node->parameter_count; ++i) {
    if (strcmp(node->parameters[i].name, name) == 0) return node->parameters[i].scalar.bits;
  }
  return 0;
}

uint32_t bytes_in(const Tensor* tensor) {
  uint32_t bytes = tensor->type & 0x110C ? 1 : (tensor->type & 0x2211 ? 2 : 4);
  for (uint32_t d = 0; d < tensor->rank; ++d) bytes *= tensor->current[d];
  return tensor->layout == kAbsent ? 0 : bytes;
}
