#include <string.h>

#include "plain.h"

typedef struct {
  char* type;
  uint32_t cores, parameter_count;
  void* parameters;
  uint32_t input_count;
  void* input_names;
  uint32_t output_count;
  void* output_names;
  uint32_t core_count;
  void *core_infos, *input_infos, *output_infos;
} Listing;

typedef struct {
  uint32_t core;
  char* name;
} Library;

typedef struct {
  char* package;
  uint32_t cores, library_count;
  Library* libraries;
  char* operator_names;
  uint32_t operator_count;
  Listing* operators;
} Registration;

enum { kOperatorCount = 8 };
static Listing listings[kOperatorCount];

EXPORT uint32_t SnpeUdo_initRegLibrary(void) {
  static const Listing kOffered[kOperatorCount] = {
      {"Describe", kCpu | kDsp}, {"Copy", kCpu | kGpu | kDsp}, {"Softmax", kCpu}, {"Shift", kDsp},
      {"Divide", kDsp},          {"Services", kDsp},           {"Qmn", kDsp},     {"Pair", kDsp}};
  if (is_initialized) return 2;
  note("init");
  is_initialized = true;
  memset(listings, 0xA5, sizeof(listings));
  for (int i = 0; i < kOperatorCount; ++i) {
    listings[i].type = kOffered[i].type;
    listings[i].cores = kOffered[i].cores;
  }
  return 0;
}

EXPORT uint32_t SnpeUdo_getRegInfo(Registration** info) {
  static Library libraries[] = {{kCpu, HOST_LIBRARY("UdoPlainImplCpu")},
                                {kGpu, HOST_LIBRARY("UdoPlainImplGpu")},
                                {kDsp, "libUdoPlainImplDsp.so"}};
  static Registration own = {
      "Plain",        7,       3, libraries, "Describe Copy Softmax Shift Divide Services Qmn Pair ",
      kOperatorCount, listings};
  note("getRegInfo");
  *info = &own;
  return 0;
}

/* The parameter "refused_on" has the bits of the cores on which it gives the code in "verdict". */
EXPORT uint32_t SnpeUdo_validateOperation(Node* node) {
  note("validate");
  return setting(node, "refused_on") & node->core ? setting(node, "verdict") : 0;
}

EXPORT uint32_t SnpeUdo_terminateRegLibrary(void) {
  note("terminate");
  is_initialized = false;
  return 0;
}
